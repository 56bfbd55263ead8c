// Which models of card a pod is charged for.

import { oncePerObject } from "@remuda/core/resources";
import type { Assignment, NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "../placement/demand.ts";

/** A pod that is booked by count has no cards of its own, and has those of its node. */
export function modelsOn({ node, portions }: Assignment): string[] {
  const cards = portions.length > 0 ? portions.map(({ card }) => card) : node.cards.slice(0, 1);
  return [...new Set(cards.map(({ model }) => model))];
}

const possibleModels = oncePerObject((nodes: readonly NodeInfo[]) =>
  oncePerObject((demand: Demand) => {
    const offers = (node: NodeInfo): boolean =>
      demand.mayUse(node) && demand.requests.every(([name]) => node.capacity[name]);
    const cards = nodes.filter(offers).flatMap((node) => node.cards);
    const suited = demand.cardRequests.length > 0 ? cards.filter((card) => demand.accepts(card)) : cards;
    return [...new Set(suited.map(({ model }) => model))];
  }),
);

/** Every model that a pod with no node yet could be given. */
export function modelsFor(demand: Demand, nodes: readonly NodeInfo[]): string[] {
  return possibleModels(nodes)(demand);
}
