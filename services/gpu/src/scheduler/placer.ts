import { oncePerObject } from "@remuda/core/resources";
import type { NodeInfo } from "../ledger/node-info.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** Who chooses a workload's nodes: the GPU service, or else kube-scheduler after an admission on quota alone. */
export interface Placer {
  places: boolean;
  /** Why it is left to kube-scheduler, unless its queue says so. */
  why?: string | undefined;
}

const US: Placer = { places: true };

/** `neverFits` says whether the workload would fit on no node that can be booked. */
export function placerOf(workload: WorkloadInfo, nodes: readonly NodeInfo[], neverFits: () => boolean): Placer {
  const { quota, claim, podSets, state } = workload;
  if (quota.name !== undefined && !quota.places) return { places: false };
  // kube-scheduler can give neither a share nor a chosen model or card.
  if (needsChosenCards(workload)) return US;

  const why = claim.status?.leftToScheduler ?? podSets.find(({ unknown }) => unknown)?.unknown;
  if (why) return { places: false, why };
  if (state !== "waiting")
    return { places: quota.name !== undefined || claim.status?.members?.[0]?.node !== undefined };
  if (!neverFits()) return US;

  // A claim whose queue is gone, and that fits no present node, is like any other pod.
  if (quota.name === undefined) return { places: false };
  const isSliced = slicedAmong(nodes).some((node) =>
    podSets.some(({ demand }) => demand.cardRequests.length > 0 && demand.mayUse(node)),
  );
  return isSliced ? { places: false, why: "only time-sliced cards can serve it" } : US;
}

const slicedAmong = oncePerObject((nodes: readonly NodeInfo[]) => nodes.filter(({ timeSliced }) => timeSliced));

export function needsChosenCards({ podSets }: WorkloadInfo): boolean {
  return podSets.some(({ shape, demand }) => shape.cards !== undefined || demand.needsChoice);
}
