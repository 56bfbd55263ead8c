import { sumBy } from "@remuda/core/resources";
import { countedGpusIn, gpusIn, roundGpus, shareOf } from "@remuda/core/workload";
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

/** The least that one pod counts as. A share in MiB is a whole card, unless the size of one is given. */
export function gpusOfDemand({ shape, countedGpus }: Demand, cardMiB?: number): number {
  return roundGpus(gpusIn(shape.gpus, cardMiB) + countedGpus);
}

function gpusOn({ cardRequests, countedGpus, shape }: Demand, { node, portions }: Assignment): number {
  const shares = cardRequests.map((request, i) => shareOf(request, portions[i]?.card.memoryMiB));
  const counted = countedGpus > 0 ? countedGpusIn(shape.requests, node.gpusPerUnit) : 0;
  return roundGpus(sumBy(shares, (share) => share) + counted);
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
      const grant = { podSet, assignment: undefined, gpus: gpusOfDemand(podSet.demand) };
      return Array.from({ length: podSet.count }, () => grant);
    });
    return withinLimit(quota, totalOf(grants)) ? grants : { by: "quota" };
  }
  const { placed, unplaced } = placeGang(room, podSets, score);
  if (!placed) return { by: "room", unplaced };
  const grants = placed.map(({ podSet, assignment }) => ({
    podSet,
    assignment,
    gpus: gpusOn(podSet.demand, assignment),
  }));
  if (withinLimit(quota, totalOf(grants))) return grants;
  giveBack(placed);
  return { by: "quota" };
}

export function revoke(grants: readonly Grant[]): void {
  for (const { assignment } of grants) if (assignment) forget(assignment);
}
