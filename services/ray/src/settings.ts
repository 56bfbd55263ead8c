import { container, envVar, parseJson, stringMap } from "@remuda/core/resources";
import { booleanSetting, durationSetting, type SettingsOf, token } from "@remuda/core/service";
import { z } from "zod";

const on = booleanSetting.default(true);
const off = booleanSetting.default(false);

const interval = durationSetting.refine((seconds) => seconds >= 0.05, "must be 50ms or more");

const podDefaults = z.strictObject({
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  env: z.array(envVar).optional(),
  headSidecars: z.array(container).optional(),
  workerSidecars: z.array(container).optional(),
});

const json = z
  .string()
  .transform((text) => parseJson(z.unknown(), text))
  .refine((value) => value !== undefined, "must be JSON");

/** Those without a `RAY_` prefix have the names and meanings that they have in KubeRay. */
export const settings = {
  RAY_DASHBOARD_ROUTE: z
    .enum(["service", "pod", "apiserver"], { error: "must be service, pod or apiserver" })
    .default("service")
    .describe("How to reach Ray: by `service` name, at the head `pod`'s address, or through the `apiserver`."),
  RAY_JOB_POLL_INTERVAL: interval.prefault("500ms").describe("How often Ray is asked about each running job."),
  RAY_SERVE_POLL_INTERVAL: interval.prefault("2s").describe("How often Ray is asked about Serve applications."),
  RAY_JOB_STATUS_TIMEOUT: durationSetting
    .prefault("5m")
    .describe("How long Ray may fail to answer before its job is failed."),
  RAY_SUBMITTER_TIMEOUT: durationSetting
    .prefault("5m")
    .describe("How long a submitter may outlive its job before the RayJob ends without it."),
  RAY_STUCK_SECONDS: durationSetting
    .prefault("30")
    .describe("How long past its grace period a Terminating Ray pod is waited for before it is replaced."),
  RAY_POD_DEFAULTS: json
    .pipe(podDefaults)
    .optional()
    .describe("JSON with `labels`, `annotations`, `env`, `headSidecars` and `workerSidecars` for every Ray pod."),
  RAY_BATCH_SCHEDULER: z
    .enum(["volcano", "yunikorn", "kai-scheduler", "scheduler-plugins"], {
      error: "must be volcano, yunikorn, kai-scheduler or scheduler-plugins",
    })
    .optional()
    .describe("Hands every Ray pod to `volcano`, `yunikorn`, `kai-scheduler` or `scheduler-plugins`."),
  CLUSTER_DOMAIN: z
    .string()
    .regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, "must be a DNS name such as cluster.local")
    .default("cluster.local")
    .describe("The DNS domain of Services."),
  ENABLE_INIT_CONTAINER_INJECTION: on.describe("Whether workers wait for the head in an init container."),
  ENABLE_PROBES_INJECTION: on.describe("Whether Ray containers without probes are given them."),
  ENABLE_GCS_FT_REDIS_CLEANUP: on.describe("Whether a deleted cluster's keys are removed from Redis."),
  ENABLE_ZERO_DOWNTIME: on.describe("Whether a RayService with no `upgradeStrategy` upgrades through a new cluster."),
  ENABLE_RANDOM_POD_DELETE: off.describe("Whether lowering `replicas` removes workers under the autoscaler too."),
  ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE: off.describe("Whether head Services get a cluster IP instead of being headless."),
  ENABLE_LOGIN_SHELL: off.describe("Whether generated commands run in a login shell."),
  ENABLE_DETERMINISTIC_HEAD_POD_NAME: off.describe("Whether head pods are named `<cluster>-head`, with no suffix."),
  USE_INGRESS_ON_OPENSHIFT: off.describe("Whether `enableIngress` makes an Ingress on OpenShift, instead of a Route."),
  DELETE_RAYJOB_CR_AFTER_JOB_FINISHES: off.describe("Whether `shutdownAfterJobFinishes` deletes the RayJob too."),
};

export type RaySettings = SettingsOf<typeof settings>;
export const raySettings = token<RaySettings>("raySettings");
