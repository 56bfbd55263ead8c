import { matchesTerm } from "../filters/node-affinity.ts";
import { tolerates } from "../filters/taint-toleration.ts";
import type { Score } from "../fit.ts";

/** The cost of one point of a preference's weight. It outweighs any gain in packing, which is in thousandths of a card. */
export const PREFERENCE = 100_000;

/** kube-scheduler counts such a taint for half as much again as the strongest affinity. */
const TAINT_WEIGHT = 150;

/** Adds what the pod says of nodes to a score: its preferred node affinity, and `PreferNoSchedule` taints. */
export function withPreferences(score: Score): Score {
  return (assignment, demand) => {
    const { node } = assignment;
    let weight = 0;
    for (const term of demand.shape.preferredNodes ?? []) if (matchesTerm(node, term.preference)) weight += term.weight;
    for (const taint of node.taints) if (!tolerates(demand.shape, taint)) weight -= TAINT_WEIGHT;
    return score(assignment, demand) - PREFERENCE * weight;
  };
}
