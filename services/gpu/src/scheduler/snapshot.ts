import { GpuClaim, GpuQueue, oncePerObject, PodDisruptionBudget, queueFor } from "@remuda/core/resources";
import type { NodeInfo, UnbookedAssignment } from "../ledger/node-info.ts";
import type { Cluster } from "../placement/peers/rule.ts";
import { inQueueOrder } from "./order/index.ts";
import type { Quota } from "./quota.ts";
import { charge, quotaOf } from "./quota.ts";
import type { Referents, WorkloadInfo } from "./workload-info.ts";
import { workloadInfo } from "./workload-info.ts";

/** All that a scheduling cycle decides from. */
export interface Snapshot extends Pick<Cluster, "nodes" | "namespaceLabels">, Referents {
  claims: readonly GpuClaim[];
  queues: readonly GpuQueue[];
  budgetsIn: (namespace: string) => readonly PodDisruptionBudget[];
  /** Changes whenever an empty cluster would look different. */
  epoch: number;
  /** Changes whenever anything else here does. */
  version: number;
  now: number;
}

export interface QueueUsage {
  quotas: Map<string | undefined, Quota>;
  workloads: WorkloadInfo[];
  /** Those that ask for more than they have, in queue order. */
  pending: WorkloadInfo[];
  /** The pods that no claim lists, each with the queue that is charged for it. */
  unbooked: { quota: Quota; assignment: UnbookedAssignment }[];
}

/** Who holds what, and who is next. An admitted claim stays with the queue that admitted it while that queue exists. */
export function queueUsage(snapshot: Snapshot): QueueUsage {
  const { nodes, claims, queues } = snapshot;
  const none = quotaOf(undefined);
  const quotas = new Map<string | undefined, Quota>([[undefined, none]]);
  for (const { metadata, spec } of queues) quotas.set(metadata.name, quotaOf(metadata.name, spec));
  const homes = new Map<string, Quota>();
  const quotaFor = (namespace = "", charged?: string): Quota => {
    if (!homes.has(namespace)) homes.set(namespace, quotas.get(queueFor(namespace, queues)?.metadata.name) ?? none);
    return (charged === undefined ? undefined : quotas.get(charged)) ?? homes.get(namespace) ?? none;
  };

  const workloads = claims.map((claim) => {
    const { members, lifecycle } = claim.status ?? {};
    const quota = quotaFor(claim.metadata.namespace, members?.length ? lifecycle?.queue : undefined);
    const workload = workloadInfo(claim, quota, snapshot);
    charge(quota, workload.held);
    return workload;
  });

  const unbooked = nodes
    .flatMap((node) => node.unbooked)
    .map((assignment) => ({ quota: quotaFor(assignment.pod.metadata.namespace), assignment }));
  for (const { quota, assignment } of unbooked) charge(quota, assignment.gpus);

  const pending = workloads.filter(({ wantsMore }) => wantsMore).sort(inQueueOrder);
  return { quotas, workloads, pending, unbooked };
}

const hasRepellingPod = oncePerObject(({ assignments }: NodeInfo) =>
  [...assignments].some(({ traits }) => traits?.constraints.podAntiAffinity),
);

/** Call it before anything is assumed on the snapshot's nodes. */
export function clusterOf({ nodes, namespaceLabels }: Snapshot, { pending }: QueueUsage): Cluster {
  const hasAntiAffinity =
    nodes.some(hasRepellingPod) ||
    pending.some(({ selectsPods, podSets }) => selectsPods && podSets.some(({ shape }) => shape.podAntiAffinity));
  return { nodes, namespaceLabels, hasAntiAffinity };
}
