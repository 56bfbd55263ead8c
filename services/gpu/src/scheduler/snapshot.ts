import type { ClaimMember } from "@remuda/core/resources";
import { GpuClaim, GpuQueue, oncePerObject, PodDisruptionBudget, queueFor } from "@remuda/core/resources";
import type { Assignment, NodeInfo, UnbookedAssignment } from "../ledger/node-info.ts";
import type { Cluster } from "../placement/peers/rule.ts";
import { modelsFor, modelsOn } from "./models.ts";
import { inQueueOrder } from "./order/index.ts";
import { type QueueTree, queueTree } from "./queue-tree.ts";
import { add, type Cards, type Quota } from "./quota.ts";
import type { Referents, WorkloadInfo } from "./workload-info.ts";
import { workloadInfo } from "./workload-info.ts";

/** All that a scheduling cycle decides from. */
export interface Snapshot extends Pick<Cluster, "nodes" | "namespaceLabels" | "levels">, Referents {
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
  tree: QueueTree;
  /** The models that a member is charged for. Undefined if no queue counts any. */
  modelsOf: (workload: WorkloadInfo, member: ClaimMember) => string[] | undefined;
  workloads: WorkloadInfo[];
  /** Those that ask for more than they have, in queue order. */
  pending: WorkloadInfo[];
  /** The pods that no claim lists, each with the queue that is charged for it. */
  unbooked: { quota: Quota; assignment: UnbookedAssignment }[];
}

/** Who holds what, and who is next. An admitted claim stays with the queue that admitted it while that queue exists. */
export function queueUsage(snapshot: Snapshot): QueueUsage {
  const { nodes, claims, queues } = snapshot;
  const tree = queueTree(queues);
  const { quotas, none } = tree;
  const modelsOf = queues.some(({ spec }) => spec.models?.length) ? memberModels(nodes) : () => undefined;
  const homes = new Map<string, Quota>();
  const quotaFor = (namespace = "", charged?: string): Quota => {
    if (!homes.has(namespace)) homes.set(namespace, quotas.get(queueFor(namespace, queues)?.metadata.name) ?? none);
    return (charged === undefined ? undefined : quotas.get(charged)) ?? homes.get(namespace) ?? none;
  };

  const workloads = claims.map((claim) => {
    const { members, lifecycle } = claim.status ?? {};
    const quota = quotaFor(claim.metadata.namespace, members?.length ? lifecycle?.queue : undefined);
    const workload = workloadInfo(claim, quota, snapshot);
    const byMember = (member: ClaimMember): Cards => ({ gpus: member.gpus ?? 0, models: modelsOf(workload, member) });
    add(quota, "used", quota.countsModels ? (members ?? []).map(byMember) : [{ gpus: workload.held }]);
    return workload;
  });

  const unbooked = nodes
    .flatMap((node) => node.unbooked)
    .map((assignment) => ({ quota: quotaFor(assignment.pod.metadata.namespace), assignment }));
  for (const { quota, assignment } of unbooked)
    add(quota, "used", [{ gpus: assignment.gpus, models: modelsOn(assignment) }]);

  const pending = workloads.filter(({ wantsMore }) => wantsMore).sort(inQueueOrder);
  return { tree, modelsOf, workloads, pending, unbooked };
}

function memberModels(nodes: readonly NodeInfo[]): QueueUsage["modelsOf"] {
  let booked: Map<string, Assignment> | undefined;
  return ({ podSets }, { id, group }) => {
    booked ??= new Map(nodes.flatMap((node) => node.booked).map((assignment) => [assignment.member, assignment]));
    const [assignment, podSet] = [booked.get(id), podSets.find((each) => each.group.name === group)];
    return assignment ? modelsOn(assignment) : podSet && modelsFor(podSet.demand, nodes);
  };
}

const hasRepellingPod = oncePerObject(({ assignments }: NodeInfo) =>
  [...assignments].some(({ traits }) => traits?.constraints.podAntiAffinity),
);

/** Call it before anything is assumed on the snapshot's nodes. */
export function clusterOf({ nodes, namespaceLabels, levels }: Snapshot, { pending }: QueueUsage): Cluster {
  const hasAntiAffinity =
    nodes.some(hasRepellingPod) ||
    pending.some(({ selectsPods, podSets }) => selectsPods && podSets.some(({ shape }) => shape.podAntiAffinity));
  return { nodes, namespaceLabels, levels, hasAntiAffinity };
}
