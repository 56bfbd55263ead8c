import { type Assignment, assume, forget, type NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "./demand.ts";
import { anywhere, bestOn, bestOnEach, cheapest, type Score } from "./fit.ts";

/** Some pods of one group. */
export interface PodSetRequest {
  group: string;
  demand: Demand;
  count: number;
  /** Nodes that already have a pod of the group. */
  beside?: ReadonlySet<string> | undefined;
}

export interface Placed {
  podSet: PodSetRequest;
  assignment: Assignment;
}

/** Assumes assignments for as many of the pods as fit, best first. */
export function placeSome(nodes: readonly NodeInfo[], podSet: PodSetRequest, score: Score): Placed[] {
  const { demand, count, beside } = podSet;
  const apart = demand.shape.onePerNode;
  const open = apart ? nodes.filter(({ name }) => !beside?.has(name)) : nodes;
  if (score === anywhere) return firstFit(open, podSet);
  const offers = bestOnEach(open, demand, score);
  const placed: Placed[] = [];
  while (placed.length < count) {
    const best = cheapest(offers);
    if (!best) break;
    assume(best.assignment);
    placed.push({ podSet, assignment: best.assignment });
    const next = apart ? undefined : bestOn(best.assignment.node, demand, score);
    offers.splice(offers.indexOf(best), 1, ...(next ? [next] : []));
  }
  return placed;
}

function firstFit(nodes: readonly NodeInfo[], podSet: PodSetRequest): Placed[] {
  const placed: Placed[] = [];
  for (const node of nodes) {
    do {
      if (placed.length === podSet.count) return placed;
      const offer = bestOn(node, podSet.demand, anywhere);
      if (!offer) break;
      assume(offer.assignment);
      placed.push({ podSet, assignment: offer.assignment });
    } while (!podSet.demand.shape.onePerNode);
  }
  return placed;
}

export function giveBack(placed: readonly Placed[]): void {
  for (const { assignment } of placed) forget(assignment);
}

/** Either every pod has an assignment, which is assumed, or `unplaced` is a group that has none and the nodes are unchanged. */
export type Placement = { placed: Placed[]; unplaced?: undefined } | { placed?: undefined; unplaced: PodSetRequest };

/** Larger pods go first. A group that the others crowd out gets one try at the front. */
export function placeGang(
  nodesFor: (demand: Demand) => readonly NodeInfo[],
  podSets: readonly PodSetRequest[],
  score: Score,
): Placement {
  let order = podSets.toSorted((a, b) => b.demand.cardRequests.length - a.demand.cardRequests.length);
  for (const promoted = new Set<PodSetRequest>(); ; ) {
    const placed: Placed[] = [];
    const unplaced = order.find((podSet) => {
      const some = placeSome(nodesFor(podSet.demand), podSet, score);
      placed.push(...some);
      return some.length < podSet.count;
    });
    if (!unplaced) return { placed };
    giveBack(placed);
    if (unplaced === order[0] || promoted.has(unplaced)) return { unplaced };
    promoted.add(unplaced);
    order = [unplaced, ...order.filter((podSet) => podSet !== unplaced)];
  }
}
