import type { NodeInfo } from "../ledger/node-info.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** Who chooses a workload's nodes: the GPU service, or else kube-scheduler after an admission on quota alone. */
export interface Placer {
  places: boolean;
  /** Why it is left to kube-scheduler, unless its queue says so. */
  why?: string | undefined;
}

const REMUDA: Placer = { places: true };

/** `neverFits` says whether the workload would fit on no node that can be booked. */
export function placerOf(workload: WorkloadInfo, nodes: readonly NodeInfo[], neverFits: () => boolean): Placer {
  const { quota, claim, podSets, state } = workload;
  if (quota.name !== undefined && !quota.places) return { places: false };
  if (needsPlacing(workload)) return REMUDA;

  const unknown = podSets.find((podSet) => podSet.unknown)?.unknown;
  const why = claim.status?.leftToScheduler ?? (unknown && !needsHami(workload, nodes) ? unknown : undefined);
  if (why) return { places: false, why };
  if (state !== "waiting")
    return { places: quota.name !== undefined || claim.status?.members?.[0]?.node !== undefined };
  // A claim whose queue is gone, and that fits no present node, is like any other pod.
  return quota.name === undefined && neverFits() ? { places: false } : REMUDA;
}

/** Whether only HAMi's nodes could take some of its pods. A pod gets a card there only if Remuda has chosen one. */
function needsHami({ podSets }: WorkloadInfo, nodes: readonly NodeInfo[]): boolean {
  return podSets.some(({ demand }) => {
    const cards = demand.cardRequests.length;
    const suits = (node: NodeInfo): boolean => (node.timeSliced || node.cards.length >= cards) && demand.mayUse(node);
    return cards > 0 && !nodes.some((node) => !node.shares && suits(node)) && nodes.some(suits);
  });
}

/** kube-scheduler can give neither a share nor a chosen model or card, and knows nothing of a required topology. */
export function needsPlacing(workload: WorkloadInfo): boolean {
  return needsChosenCards(workload) || workload.podSets.some(({ shape }) => shape.topology?.required);
}

export function needsChosenCards({ podSets }: WorkloadInfo): boolean {
  return podSets.some(({ shape, demand }) => shape.cards !== undefined || demand.needsChoice);
}
