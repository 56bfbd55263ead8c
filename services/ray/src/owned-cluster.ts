import type { Controller, Problem } from "@remuda/core/controller";
import {
  controllerOf,
  isKind,
  type KubeObject,
  type Lifecycle,
  type LifecycleUpdate,
  type Manifest,
  nameSuffix,
  type Pod,
  type RayCluster,
  type RayClusterSpec,
  type RayClusterStatus,
  type Ref,
} from "@remuda/core/resources";
import { CLUSTER, inherited, originLabels } from "./names.ts";

// What RayJob and RayService have in common: each runs on clusters that it makes.

/** A name that none of the owner's clusters has had. It goes into status before the cluster is created. */
export function newClusterName({ metadata }: KubeObject): string {
  return `${metadata.name}-${nameSuffix(metadata.uid, metadata.resourceVersion)}`;
}

export function ownedCluster(
  owner: KubeObject,
  name: string,
  spec: RayClusterSpec,
  marks: { labels?: Record<string, string>; annotations?: Record<string, string> },
): Manifest {
  return {
    metadata: {
      name,
      labels: { ...inherited(owner.metadata.labels), ...originLabels(owner), ...marks.labels },
      annotations: { ...inherited(owner.metadata.annotations), ...marks.annotations },
    },
    // The autoscaler replaces `scaleStrategy`, for which it has to be there.
    spec: { ...spec, workerGroupSpecs: spec.workerGroupSpecs?.map((group) => ({ scaleStrategy: {}, ...group })) ?? [] },
  };
}

/** What the cluster says is wrong with it, beyond being on its way. */
export function clusterProblem(cluster: RayCluster | undefined): Problem | undefined {
  const { reason: message, lifecycle } = cluster?.status ?? {};
  return message ? { reason: lifecycle?.reason ?? "ClusterNotReady", message } : undefined;
}

export function isQueued(cluster: RayCluster | undefined): boolean {
  return cluster?.status?.lifecycle?.phase === "Queued";
}

export function countOf(lifecycle: Lifecycle | undefined, type: string): number {
  return lifecycle?.counts?.[type] ?? 0;
}

/** The cluster's place in its GpuQueue, as its owner's. `copy` is the cluster's status as the owner last recorded it. */
export function queuePlaceOf(
  cluster: RayCluster | undefined,
  copy: RayClusterStatus | undefined,
): Partial<LifecycleUpdate> {
  const lifecycle = cluster?.status?.lifecycle;
  return {
    queue: lifecycle?.queue,
    gpus: lifecycle?.gpus,
    admitted: countOf(lifecycle, "admitted") > 0 && !isQueued(cluster),
    ...(countOf(lifecycle, "preempted") > countOf(copy?.lifecycle, "preempted") && { happened: "preempted" }),
  };
}

/** The object of the controller's kind whose cluster this pod belongs to. */
export function ownerOfPod<T extends KubeObject>(
  owners: Controller<T>,
  clusters: Controller<RayCluster>,
  pod: Pod,
): Ref[] {
  const { namespace, labels } = pod.metadata;
  const cluster = labels?.[CLUSTER] && clusters.cache.get({ namespace, name: labels[CLUSTER] });
  const owner = cluster && controllerOf(cluster);
  return owner && isKind(owners.kind, owner) ? [{ namespace, name: owner.name }] : [];
}
