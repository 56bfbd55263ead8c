import { sumBy } from "@remuda/core/resources";
import { countedGpusIn, gpusIn, roundGpus, shareOf } from "@remuda/core/workload";
import { type Assignment, forget, type NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "../placement/demand.ts";
import type { Score } from "../placement/fit.ts";
import { giveBack, type PodSetRequest, type Room } from "../placement/gang.ts";
import { placeInTopology } from "../placement/topology/place.ts";
import { modelsFor, modelsOn } from "./models.ts";
import { type Account, accountsOf, type Cards, exceededBy, hasRoomFor, type Quota } from "./quota.ts";

/** One new member. It has no assignment where kube-scheduler chooses. */
export interface Grant extends Cards {
  podSet: PodSetRequest;
  assignment: Assignment | undefined;
}

export type NoFit = { by: "quota"; account: Account } | { by: "room"; unplaced: PodSetRequest };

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

/** Grants with no node, if they are within the limits of every model that kube-scheduler might choose. */
export function grantOnQuota(
  podSets: readonly PodSetRequest[],
  quota: Quota,
  nodes: readonly NodeInfo[],
): Grant[] | NoFit {
  const grants = podSets.flatMap((podSet) => {
    const models = quota.countsModels ? modelsFor(podSet.demand, nodes) : undefined;
    const grant = { podSet, assignment: undefined, gpus: gpusOfDemand(podSet.demand), models };
    return Array.from({ length: podSet.count }, () => grant);
  });
  const account = exceededBy(quota, grants);
  return account ? { by: "quota", account } : grants;
}

/** Assumes assignments for all of the pods if they fit both the nodes and the limits. The quota is left for the caller to charge. */
export function grantPlaces(
  podSets: readonly PodSetRequest[],
  quota: Quota,
  room: Room,
  score: Score,
): Grant[] | NoFit {
  const first = place(podSets, quota, room, score);
  if (Array.isArray(first) || first.by === "room" || !first.account.model) return first;

  // It took a model of which too little is left. Try those with enough for all of it, and then those with any.
  const all = sumBy(podSets, ({ demand, count }) => count * gpusOfDemand(demand));
  for (const gpus of [all, 0.001]) {
    const isLeft = (model: string): boolean => accountsOf(quota, [model]).every((account) => hasRoomFor(account, gpus));
    const retry = place(podSets, quota, withModels(room, isLeft), score);
    if (Array.isArray(retry)) return retry;
  }
  return first;
}

function place(podSets: readonly PodSetRequest[], quota: Quota, room: Room, score: Score): Grant[] | NoFit {
  const { placed, unplaced } = placeInTopology(room, podSets, score);
  if (!placed) return { by: "room", unplaced };
  const grants = placed.map(({ podSet, assignment }) => {
    const models = quota.countsModels ? modelsOn(assignment) : undefined;
    return { podSet, assignment, gpus: gpusOn(podSet.demand, assignment), models };
  });
  const account = exceededBy(quota, grants);
  if (!account) return grants;
  giveBack(placed);
  return { by: "quota", account };
}

/** The room with its accelerator pods kept to nodes whose cards are all of allowed models. */
export function withModels(room: Room, isAllowed: (model: string) => boolean): Room {
  const verdicts = new Map<string, boolean>();
  const allows = ({ model }: { model: string }): boolean => {
    if (!verdicts.has(model)) verdicts.set(model, isAllowed(model));
    return verdicts.get(model) === true;
  };
  const nodesFor = (podSet: PodSetRequest): readonly NodeInfo[] =>
    room.nodesFor(podSet).filter(({ cards }) => gpusOfDemand(podSet.demand) === 0 || cards.every(allows));
  return { ...room, nodesFor };
}

export function revoke(grants: readonly Grant[]): void {
  for (const { assignment } of grants) if (assignment) forget(assignment);
}
