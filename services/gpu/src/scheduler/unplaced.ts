import { membersOf } from "../ledger/claim-status.ts";
import type { NodeInfo } from "../ledger/node-info.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import { requestFor } from "./pod-sets.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** Pods that were admitted on quota alone, and for which kube-scheduler has yet to find nodes. */
export interface Unplaced {
  workload: WorkloadInfo;
  podSets: PodSetRequest[];
}

/** Those of the gangs that are starting in queues with a guarantee and `placement: Scheduler`. */
export function unplacedAmong(workloads: readonly WorkloadInfo[], nodes: readonly NodeInfo[]): Unplaced[] {
  // With a constraint that cannot be evaluated, an eviction might free the wrong cards.
  const starting = workloads.filter(
    ({ quota, state, podSets }) =>
      !quota.places && quota.guaranteed > 0 && state === "admitted" && podSets.every(({ unknown }) => !unknown),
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
