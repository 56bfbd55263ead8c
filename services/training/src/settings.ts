import { booleanSetting, durationSetting, type SettingsOf, token } from "@remuda/core/service";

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
};

export type ElasticSettings = SettingsOf<typeof settings>;
export const elasticSettingsToken = token<ElasticSettings>("elasticSettings");
