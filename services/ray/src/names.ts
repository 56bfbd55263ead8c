import { APPLIED_HASH, isRecord, type KubeObject, OWNER, OWNER_UID, type RayCluster } from "@remuda/core/resources";

// KubeRay's names. Ray's autoscaler, Kueue, dashboards and users' selectors all depend on them.

export const CLUSTER = "ray.io/cluster";
export const NODE_TYPE = "ray.io/node-type";
export const GROUP = "ray.io/group";
export const IDENTIFIER = "ray.io/identifier";
export const SERVE = "ray.io/serve";
export const REPLICA_INDEX = "ray.io/worker-group-replica-index";
export const REPLICA_NAME = "ray.io/worker-group-replica-name";
export const HOST_INDEX = "ray.io/replica-host-index";
export const ORIGIN_NAME = "ray.io/originated-from-cr-name";
export const ORIGIN_KIND = "ray.io/originated-from-crd";
export const SUBMISSION_MODE = "ray.io/job-submission-mode";
/** On a cluster that a Gateway sends requests to, and which therefore has a serve Service of its own. */
export const GATEWAY_BACKEND = "remuda.dev/gateway-backend";
export const APP_NAME = "app.kubernetes.io/name";
export const CREATED_BY = "app.kubernetes.io/created-by";

export const HEAD_GROUP = "headgroup";
export const SUBMITTER = "ray-job-submitter";
export const COLLECTOR = "ray-history-collector";

export const APP_LABELS = { [APP_NAME]: "kuberay", [CREATED_BY]: "kuberay-operator" };

export function originLabels({ kind, metadata }: KubeObject): Record<string, string> {
  return { [ORIGIN_NAME]: metadata.name, [ORIGIN_KIND]: kind };
}

/** These record who applied or owns the owner itself, which would be untrue of a child. */
const NOT_INHERITED = new Set(["kubectl.kubernetes.io/last-applied-configuration", APPLIED_HASH, OWNER, OWNER_UID]);

/** The labels or annotations that a child inherits from its owner. */
export function inherited(marks: Readonly<Record<string, string>> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(marks).filter(([key]) => !NOT_INHERITED.has(key)));
}

/** The end of a name that is too long, starting with a letter. */
export function shortened(name: string, length = 50): string {
  return name.slice(-length).replace(/^[^a-z]/, "r");
}

export function podNameStem(cluster: string, group: string): string {
  const isHead = group === HEAD_GROUP;
  const start = (isHead ? cluster : `${cluster}-${group}`).toLowerCase().slice(0, 50);
  // A group's name may hold what a label allows and a pod's name does not.
  return `${start.replace(/_|\.(?![a-z0-9])|(?<![a-z0-9])\./g, "-")}-${isHead ? "head" : "worker"}`;
}

export function headServiceName({ metadata, spec }: RayCluster): string {
  const given = spec.headGroupSpec.headService?.metadata;
  return isRecord(given) && typeof given.name === "string" && given.name ? given.name : `${metadata.name}-head-svc`;
}

export function serveServiceName({ metadata }: RayCluster): string {
  return `${metadata.name}-serve-svc`;
}

export function headHost(cluster: RayCluster, domain: string): string {
  return `${headServiceName(cluster)}.${cluster.metadata.namespace}.svc.${domain}`;
}
