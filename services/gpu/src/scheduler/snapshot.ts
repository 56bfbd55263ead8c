import type { ClaimMember } from "@remuda/core/resources";
import { GpuClaim, GpuQueue, oncePerObject, PodDisruptionBudget, queueFor } from "@remuda/core/resources";
import type { Assignment, NodeInfo, PodTraits, UnbookedAssignment } from "../ledger/node-info.ts";
import type { Cluster } from "../placement/peers/rule.ts";
import { modelsFor, modelsOn } from "./models.ts";
import { inQueueOrder } from "./order/index.ts";
import { type QueueTree, queueTree } from "./queue-tree.ts";
import { add, type Cards, type Quota } from "./quota.ts";
import type { Referents, WorkloadInfo } from "./workload-info.ts";
import { claimReader, workloadInfo } from "./workload-info.ts";

/** All that a scheduling cycle decides from. */
export interface Snapshot extends Pick<Cluster, "nodes" | "namespaceLabels" | "levels">, Referents {
  claims: readonly GpuClaim[];
  /** By a waiting claim's UID, how many later ones like it were left out of `claims`. See `Backlog`. */
  behind?: ReadonlyMap<string, number>;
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

  const infoOf = claimReader(snapshot);
  const workloads = claims.map((claim) => {
    const info = infoOf(claim);
    return workloadInfo(info, quotaFor(info.namespace, info.chargedTo), snapshot.classes);
  });
  for (const workload of workloads) {
    const { quota, claim, held } = workload;
    if (held === 0) continue;
    const byMember = (member: ClaimMember): Cards => ({ gpus: member.gpus ?? 0, models: modelsOf(workload, member) });
    add(quota, "used", quota.countsModels ? (claim.status?.members ?? []).map(byMember) : [{ gpus: held }]);
  }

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

const repellingPodsOn = oncePerObject(({ assignments }: NodeInfo) =>
  [...assignments].flatMap(({ traits }) => (traits?.constraints.podAntiAffinity ? [traits] : [])),
);

/** The pods, running or waiting, that have a required anti-affinity. */
function repellingPods(nodes: readonly NodeInfo[], pending: readonly WorkloadInfo[]): PodTraits[] {
  const waiting = pending.filter(({ selectsPods }) => selectsPods).flatMap(({ podSets }) => podSets);
  const traits = waiting.map((podSet) => podSet.traits).filter(({ constraints }) => constraints.podAntiAffinity);
  return [...nodes.flatMap(repellingPodsOn), ...traits];
}

/** Tells whether some pod's anti-affinity may select pods of a namespace. Call it before anything is assumed. */
export function reachOfAntiAffinity({ nodes }: Snapshot, { pending }: QueueUsage): (namespace: string) => boolean {
  const reached = new Set<string>();
  for (const { namespace, constraints } of repellingPods(nodes, pending)) {
    for (const term of constraints.podAntiAffinity ?? []) {
      if (term.namespaceSelector) return () => true;
      for (const name of [namespace, ...(term.namespaces ?? [])]) reached.add(name);
    }
  }
  return (namespace) => reached.has(namespace);
}

/** Call it before anything is assumed on the snapshot's nodes. */
export function clusterOf({ nodes, namespaceLabels, levels }: Snapshot, { pending }: QueueUsage): Cluster {
  return { nodes, namespaceLabels, levels, hasAntiAffinity: repellingPods(nodes, pending).length > 0 };
}
