import type { Controller, Problem } from "@remuda/core/controller";
import {
  controllerOf,
  isKind,
  type Kind,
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

/** The cluster gets its owner's labels and annotations, and then those of `own`. */
export function ownedCluster(owner: KubeObject, spec: RayClusterSpec, own: Manifest["metadata"]): Manifest {
  const labels = { ...inherited(owner.metadata.labels), ...originLabels(owner), ...own.labels };
  const annotations = { ...inherited(owner.metadata.annotations), ...own.annotations };
  // The autoscaler's JSON patch replaces `scaleStrategy`, and fails if the field is absent.
  const workerGroupSpecs = spec.workerGroupSpecs?.map((group) => ({ scaleStrategy: {}, ...group })) ?? [];
  return { metadata: { name: own.name, labels, annotations }, spec: { ...spec, workerGroupSpecs } };
}

/** The problem in a cluster's status. One that is only starting has none. */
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

/** An owner shows its cluster's place in the GpuQueue. `copy` is the cluster's status as the owner last recorded it. */
export function queuePlaceOf(cluster: RayCluster, copy: RayClusterStatus | undefined): Partial<LifecycleUpdate> {
  const lifecycle = cluster.status?.lifecycle;
  return {
    queue: lifecycle?.queue,
    gpus: lifecycle?.gpus,
    admitted: countOf(lifecycle, "admitted") > 0 && !isQueued(cluster),
    ...(countOf(lifecycle, "preempted") > countOf(copy?.lifecycle, "preempted") && { happened: "preempted" }),
  };
}

/** For `watches`: the object that controls `child`, if it is of this kind. */
export function ownerOf(kind: Kind, child: KubeObject | undefined): Ref[] {
  const owner = child && controllerOf(child);
  return owner && isKind(kind, owner) ? [{ namespace: child.metadata.namespace, name: owner.name }] : [];
}

export function clusterOfPod(clusters: Controller<RayCluster>, { metadata }: Pod): RayCluster | undefined {
  return clusters.cache.get({ namespace: metadata.namespace, name: metadata.labels?.[CLUSTER] ?? "" });
}
