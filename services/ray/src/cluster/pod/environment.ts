import type { EnvVar, RayCluster } from "@remuda/core/resources";
import { CLUSTER, GROUP, headServiceName, ORIGIN_KIND } from "../../names.ts";
import type { Group } from "../groups.ts";
import { HASH_VERSION } from "../spec-hash.ts";
import { fromField, variables } from "./edit.ts";

/** Where the head's GCS listens. */
export interface Gcs {
  host: string;
  port: string;
}

export const CLUSTER_IDENTITY = [
  fromField("RAY_CLUSTER_NAME", `metadata.labels['${CLUSTER}']`),
  fromField("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
];

/** Serve should give up on a dead node or head quickly, and go on with the replicas that it has. */
const SERVE_TIMEOUTS = variables({
  RAY_timeout_ms_task_wait_for_death_info: "0",
  RAY_gcs_server_request_timeout_seconds: "5",
  RAY_SERVE_KV_TIMEOUT_S: "5",
});

export function headAddressEnv(cluster: RayCluster, { host }: Gcs): EnvVar[] {
  return variables({ FQ_RAY_IP: host, RAY_IP: headServiceName(cluster) });
}

export function rayEnv(cluster: RayCluster, { worker }: Group, gcs: Gcs): EnvVar[] {
  const origin = cluster.metadata.labels?.[ORIGIN_KIND] ?? "RayCluster";
  return [
    ...(worker ? headAddressEnv(cluster, gcs) : []),
    ...CLUSTER_IDENTITY,
    fromField("RAY_CLOUD_INSTANCE_ID", "metadata.name"),
    fromField("RAY_NODE_TYPE_NAME", `metadata.labels['${GROUP}']`),
    ...(origin === "RayService" ? SERVE_TIMEOUTS : []),
    ...variables({
      RAY_PORT: gcs.port,
      RAY_ADDRESS: `${worker ? gcs.host : "127.0.0.1"}:${gcs.port}`,
      RAY_USAGE_STATS_KUBERAY_IN_USE: "1",
      RAY_USAGE_STATS_EXTRA_TAGS: worker ? undefined : `kuberay_version=${HASH_VERSION};kuberay_crd=${origin}`,
      RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE: "1",
    }),
  ];
}
