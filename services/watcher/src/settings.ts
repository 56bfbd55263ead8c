import { bareKind, envelope, type Kind, lifecycle, mirroredKinds } from "@remuda/core/resources";
import { durationSetting, integerSetting, listSetting, type SettingsOf, token } from "@remuda/core/service";
import { z } from "zod";

const KIND = /^([a-z0-9][a-z0-9.-]*\/v\w+)\/([a-z0-9]+)\/([A-Z][A-Za-z0-9]*)$/;
const withLifecycle = z.object({
  ...envelope,
  status: z.object({ lifecycle: lifecycle.optional() }).optional().catch(undefined),
});

const workloadKind = z
  .string()
  .regex(KIND, "must list kinds as <apiVersion>/<plural>/<Kind>, such as example.com/v1/ensembles/Ensemble")
  .transform((text): Kind => {
    const [, apiVersion = "", plural = "", kind = ""] = KIND.exec(text) ?? [];
    return { ...bareKind(apiVersion, kind, plural, "trimmed"), schema: withLifecycle };
  });

/** A kind's name and plural are tokens of its subjects, which do not hold its API group. */
function areDistinct(kinds: readonly Kind[]): boolean {
  const names = [...mirroredKinds, ...kinds].flatMap(({ kind, plural }) => [`kind ${kind.toLowerCase()}`, plural]);
  return new Set(names).size === names.length;
}

const workloadKinds = z
  .array(workloadKind)
  .refine(areDistinct, "must not repeat the name of a kind, or use that of one of Remuda's");

export const settings = {
  WORKLOAD_KINDS: listSetting(workloadKinds).describe(
    "Namespaced [kinds of your own](writing-controllers.md#workloads) to publish events for, comma-separated.",
  ),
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
