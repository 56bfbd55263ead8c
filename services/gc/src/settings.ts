import {
  booleanSetting,
  durationSetting,
  integerSetting,
  listSetting,
  numberSetting,
  type SettingsOf,
  token,
} from "@remuda/core/service";
import { z } from "zod";

const resourcePath = z
  .string()
  .regex(
    /^([a-z0-9][a-z0-9.-]*\/)?v\w+\/[a-z0-9]+$/,
    "must list kinds as <apiVersion>/<plural>, such as v1/configmaps",
  );

export const settings = {
  GC_INTERVAL_SECONDS: numberSetting(0.1, 86_400).default(60).describe("The time between sweeps."),
  GC_MAX_DELETIONS: integerSetting(1, 1_000_000)
    .default(500)
    .describe("The most deletions from one timed sweep to the next. The rest wait."),
  GC_DRY_RUN: booleanSetting.default(false).describe("Report what would be deleted, and delete nothing."),
  GC_DEFAULT_TTL: durationSetting
    .optional()
    .describe(
      "The time to live of a finished workload that has no annotation for it. Without it, such workloads stay.",
    ),
  GC_STUCK_SECONDS: durationSetting
    .default(30)
    .describe("How long past its grace period a Terminating pod counts as stuck."),
  GC_FORCE_UNREACHABLE: booleanSetting
    .default(false)
    .describe("Also force stuck pods off nodes that are only unreachable, where their processes may still run."),
  GC_LABELLED_KINDS: listSetting(z.array(resourcePath)).describe(
    "More kinds to search for the owner-UID label, comma-separated, each like `v1/configmaps`.",
  ),
  GC_RECORD_SECONDS: numberSetting(0.1, 3600)
    .default(2)
    .describe("The least time between writes of [event logs, usage records and queue views](access.md#records)."),
};

export type GcSettings = SettingsOf<typeof settings>;
export const gcSettings = token<GcSettings>("gcSettings");
