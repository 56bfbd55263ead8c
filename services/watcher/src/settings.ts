import { durationSetting, integerSetting, type SettingsOf, token } from "@remuda/core/service";

export const settings = {
  EVENTS_MAX_AGE: durationSetting
    .prefault("30d")
    .describe("How long events are kept. 0 keeps them until the size limit."),
  EVENTS_MAX_MIB: integerSetting(1, 2 ** 30)
    .default(512)
    .describe("How much history is kept; the oldest goes first."),
  STREAM_REPLICAS: integerSetting(1, 5).default(1).describe("Copies of each stream in a NATS cluster."),
  TOMBSTONE_SECONDS: integerSetting(10, 86_400).default(600).describe("How long the mirror remembers a deletion."),
  WATCH_TIMEOUT_SECONDS: integerSetting(1, 3600)
    .default(30)
    .describe("How long one watch lasts, and so how long a silent connection goes unnoticed."),
};

export type WatcherSettings = SettingsOf<typeof settings>;
export const watcherSettings = token<WatcherSettings>("watcherSettings");
