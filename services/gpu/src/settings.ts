import { durationSetting, type SettingsOf, token } from "@remuda/core/service";

export const settings = {
  GPU_BACKFILL_SECONDS: durationSetting
    .default(600)
    .describe("How long later workloads may go ahead of one that waits for more cards than are free."),
};

export type Settings = SettingsOf<typeof settings>;
export const settingsToken = token<Settings>("GPU settings");
