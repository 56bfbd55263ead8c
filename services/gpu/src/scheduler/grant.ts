import { sumBy } from "@remuda/core/resources";
import { gpusIn, roundGpus, shareOf } from "@remuda/core/workload";
import { type Assignment, forget } from "../ledger/node-info.ts";
import type { Demand } from "../placement/demand.ts";
import type { Score } from "../placement/fit.ts";
import type { Room } from "../placement/gang.ts";
import { giveBack, type PodSetRequest, placeGang } from "../placement/gang.ts";
import { type Quota, withinLimit } from "./quota.ts";

/** One new member. It has no assignment where kube-scheduler chooses. */
export interface Grant {
  podSet: PodSetRequest;
  assignment: Assignment | undefined;
  gpus: number;
}

export type NoFit = { by: "quota" } | { by: "room"; unplaced: PodSetRequest };

function cardShares(demand: Demand, assignment: Assignment): number[] {
  return demand.cardRequests.map((request, i) => shareOf(request, assignment.portions[i]?.card.memoryMiB));
}

export function totalOf(grants: readonly { gpus: number }[]): number {
  return roundGpus(sumBy(grants, ({ gpus }) => gpus));
}

/** Assumes assignments for all of the pods if they fit both the nodes and the limit. The quota is left for the caller to charge. */
export function tryGrant(
  podSets: readonly PodSetRequest[],
  quota: Quota,
  room: Room | undefined,
  score: Score,
): Grant[] | NoFit {
  if (!room) {
    const grants = podSets.flatMap((podSet) => {
      const grant = { podSet, assignment: undefined, gpus: gpusIn(podSet.demand.shape.gpus) };
      return Array.from({ length: podSet.count }, () => grant);
    });
    return withinLimit(quota, totalOf(grants)) ? grants : { by: "quota" };
  }
  const { placed, unplaced } = placeGang(room, podSets, score);
  if (!placed) return { by: "room", unplaced };
  const grants = placed.map(({ podSet, assignment }) => {
    return { podSet, assignment, gpus: totalOf(cardShares(podSet.demand, assignment).map((gpus) => ({ gpus }))) };
  });
  if (withinLimit(quota, totalOf(grants))) return grants;
  giveBack(placed);
  return { by: "quota" };
}

export function revoke(grants: readonly Grant[]): void {
  for (const { assignment } of grants) if (assignment) forget(assignment);
}
