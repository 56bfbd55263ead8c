import {
  type Container,
  container,
  InvalidSpec,
  type PodSpec,
  type RayCluster,
  type RayClusterSpec,
  readField,
  refuseIf,
  withoutNulls,
} from "@remuda/core/resources";
import { COLLECTOR, ORIGIN_KIND, ORIGIN_NAME } from "../names.ts";
import { dashboardPort, envOf, type Group, type Groups } from "./groups.ts";
import { fromField, variables, withEnv, withFirstContainer, withLogReader } from "./pod/edit.ts";
import { checkContainer, checkNames } from "./pod/reserved.ts";

const EVENTS_PORT = "8084";
const EVENT_TYPES = [
  ...["TASK", "DRIVER_JOB", "ACTOR", "NODE"].flatMap((of) => [`${of}_DEFINITION_EVENT`, `${of}_LIFECYCLE_EVENT`]),
  "ACTOR_TASK_DEFINITION_EVENT",
  "TASK_PROFILE_EVENT",
].join();

/** These have Ray send its events to the collector. */
const EXPORT_EVENTS = variables({
  RAY_enable_ray_event: "true",
  RAY_enable_core_worker_ray_event_to_aggregator: "true",
  RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR: `http://localhost:${EVENTS_PORT}/v1/events`,
  RAY_DASHBOARD_AGGREGATOR_AGENT_EXPOSABLE_EVENT_TYPES: EVENT_TYPES,
  RAY_DASHBOARD_AGGREGATOR_AGENT_PUBLISHER_HTTP_ENDPOINT_EXPOSABLE_EVENT_TYPES: EVENT_TYPES,
});

const RESERVED = [
  "POD_IP",
  "FQ_RAY_IP",
  "RAY_CLUSTER_NAME",
  "RAY_CLUSTER_NAMESPACE",
  "RAY_ROLE",
  "OWNER_KIND",
  "OWNER_NAME",
  "EVENTS_PORT",
];

function optionsOf({ historyServerOptions }: RayClusterSpec, at: string): Container | undefined {
  const options = historyServerOptions?.collectorOptions;
  return (
    options &&
    readField(container, withoutNulls({ ...options, name: COLLECTOR }), `${at}.historyServerOptions.collectorOptions`)
  );
}

export function checkCollector(spec: RayClusterSpec, { head, workers }: Groups, at: string): void {
  const options = optionsOf(spec, at);
  if (!options) return;
  const by = `${at}.historyServerOptions`;
  const field = `${by}.collectorOptions`;
  refuseIf(!options.image, `${field}.image`, "is required");
  checkContainer(options, field, { by: "Remuda", env: RESERVED });
  for (const group of [head, ...workers])
    checkNames(group.template.spec, `${group.field}.template.spec`, by, [COLLECTOR]);

  const backend = envOf(options, "STORAGE_BACKEND")?.value;
  if (!backend) throw new InvalidSpec(`${field}.env`, "needs STORAGE_BACKEND with a value, such as s3 or gcs");
  const isSet = (name: string): boolean => Boolean(envOf(options, name)?.value || envOf(options, name)?.valueFrom);
  for (const choices of storageVariables(backend, envOf(options, "AZURE_STORAGE_AUTH_MODE")?.value))
    refuseIf(
      !choices.some(isSet),
      `${field}.env`,
      `needs ${choices.join(" or ")}, since STORAGE_BACKEND is ${backend}`,
    );
}

/** What a storage backend cannot do without. One variable of each list will do. */
function storageVariables(backend: string, azureMode = ""): string[][] {
  switch (backend.toLowerCase()) {
    case "gcs":
      return [["GCS_BUCKET"]];
    case "s3":
      return [["S3_REGION"]];
    case "aliyunoss":
      return [["OSS_BUCKET"], ["OSS_ENDPOINT"], ["OSS_REGION"]];
    case "azureblob": {
      const [text, url, mode] = [
        "AZURE_STORAGE_CONNECTION_STRING",
        "AZURE_STORAGE_ACCOUNT_URL",
        azureMode.trim().toLowerCase(),
      ];
      if (mode === "connection_string") return [[text]];
      return mode === "workload_identity" || mode === "default" ? [[url]] : [[text, url]];
    }
    default:
      return [];
  }
}

/** Adds the sidecar that stores a node's logs and events for the history server. */
export function withCollector(pod: PodSpec, { metadata, spec }: RayCluster, group: Group, headHost: string): PodSpec {
  const options = optionsOf(spec, "spec");
  if (!options) return pod;
  const defaults = {
    imagePullPolicy: "IfNotPresent",
    resources: { requests: { cpu: "50m", memory: "64Mi" }, limits: { cpu: "200m", memory: "256Mi" } },
  };
  // The user's variables come last, so that they can refer to these.
  const env = [
    fromField("POD_IP", "status.podIP"),
    ...variables({
      RAY_CLUSTER_NAME: metadata.name,
      RAY_CLUSTER_NAMESPACE: metadata.namespace,
      RAY_ROLE: group.worker ? "Worker" : "Head",
      EVENTS_PORT,
      FQ_RAY_IP: headHost,
      OWNER_KIND: metadata.labels?.[ORIGIN_KIND],
      OWNER_NAME: metadata.labels?.[ORIGIN_NAME],
    }),
    ...(options.env ?? []),
  ];
  const dashboard = variables({
    RAY_DASHBOARD_ADDRESS: group.worker ? undefined : `http://localhost:${dashboardPort(group)}`,
  });
  const exporting = withFirstContainer(pod, (ray) => withEnv(ray, EXPORT_EVENTS));
  return withLogReader(exporting, withEnv({ ...defaults, ...options, env }, dashboard));
}
