import { membersOf } from "../ledger/claim-status.ts";
import type { NodeInfo } from "../ledger/node-info.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import { gpusOfDemand } from "./grant.ts";
import { modelsFor } from "./models.ts";
import { requestFor } from "./pod-sets.ts";
import { add, entitlementsOf } from "./quota.ts";
import type { Preemption } from "./victims/preemption.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** Pods that were admitted on quota alone, and for which kube-scheduler has yet to find nodes. */
export interface Unplaced {
  workload: WorkloadInfo;
  podSets: PodSetRequest[];
}

/** Those of the gangs that are starting in queues with `placement: Scheduler`. */
export function unplacedAmong(workloads: readonly WorkloadInfo[], nodes: readonly NodeInfo[]): Unplaced[] {
  // With a constraint that cannot be evaluated, an eviction might free the wrong cards.
  const starting = workloads.filter(
    ({ quota, state, podSets }) => !quota.places && state === "admitted" && podSets.every(({ unknown }) => !unknown),
  );
  if (starting.length === 0) return [];
  const bound = new Set(nodes.flatMap(({ booked }) => booked.map(({ member }) => member)));

  return starting.flatMap((workload) => {
    const { status } = workload.claim;
    const unboundIn = (group: string): number =>
      status?.started?.includes(group) ? 0 : membersOf(status, group).filter(({ id }) => !bound.has(id)).length;
    const podSets = workload.podSets
      .map((podSet) => requestFor(podSet, unboundIn(podSet.group.name)))
      .filter(({ count }) => count > 0);
    return podSets.length > 0 ? { workload, podSets } : [];
  });
}

/** Takes cards back from borrowers for such pods, and keeps others off those cards meanwhile. */
export function reclaimFor({ workload, podSets }: Unplaced, preemption: Preemption, nodes: readonly NodeInfo[]): void {
  const { quota } = workload;
  if (entitlementsOf(quota, 0).length === 0 || preemption.isVictim(workload)) return;
  const charged = podSets.map(({ demand, count }) => ({
    gpus: count * gpusOfDemand(demand),
    models: quota.countsModels ? modelsFor(demand, nodes) : undefined,
  }));

  // These pods are charged already, and preemption is for pods that are not. So it must reserve no quota for them either.
  const accounts = quota.path.flatMap((each) => [each, ...each.models]);
  const before = accounts.map(({ reserved, promised }) => ({ reserved, promised }));
  add(quota, "used", charged, -1);
  preemption.makeRoomFor(workload, podSets, true);
  add(quota, "used", charged);
  for (const [i, account] of accounts.entries()) Object.assign(account, before[i]);
}
