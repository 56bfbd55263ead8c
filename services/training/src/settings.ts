import { booleanSetting, durationSetting, integerSetting, type SettingsOf, token } from "@remuda/core/service";
import { z } from "zod";
import type { ProgressEndpoint } from "./progress/endpoint.ts";

export const settings = {
  AITJ_NODE_GRACE_SECONDS: durationSetting
    .default(30)
    .describe("How long a node may be NotReady before an AITrainingJob takes it as failed."),
  AITJ_GROW_INTERVAL_SECONDS: durationSetting
    .default(300)
    .describe("The least time between a change of size and the next growth under `edlPolicy: Auto`."),
  AITJ_CREATING_RESTART_SECONDS: durationSetting
    .default(0)
    .describe("For how long an AITrainingJob that is Creating restarts pods with an image or configuration error."),
  AITJ_CREATING_POD_SECONDS: durationSetting.default(900).describe("How old such a pod must be to be restarted."),
  AITJ_CREATING_FAILS: booleanSetting.default(false).describe("Whether such a pod counts as failed after that period."),
  TRAINJOB_PROGRESS_URL: z
    .url({ protocol: /^https$/, error: "must be an https URL" })
    .optional()
    .describe("Switches the progress server on: where TrainJobs' pods reach it."),
  TRAINJOB_PROGRESS_PORT: integerSetting(1, 65_535).default(10_443).describe("The port that it listens on."),
  TRAINJOB_PROGRESS_TLS_DIR: z
    .string()
    .default("/etc/remuda-progress")
    .describe("A folder with its `tls.crt` and `tls.key`, and the `ca.crt` that pods are to trust."),
};

export type Settings = SettingsOf<typeof settings>;
/** Registered only if the progress server is on. */
export const progressEndpointToken = token<ProgressEndpoint>("progressEndpoint");

export type ElasticSettings = SettingsOf<typeof settings>;
export const elasticSettingsToken = token<ElasticSettings>("elasticSettings");
