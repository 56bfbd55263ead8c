// Which models of card a pod is charged for.

import { oncePerObject } from "@remuda/core/resources";
import type { Assignment, NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "../placement/demand.ts";

/** A pod that is booked by count has no cards of its own, and has those of its node. */
export function modelsOn({ node, portions }: Assignment): string[] {
  const cards = portions.length > 0 ? portions.map(({ card }) => card) : node.cards.slice(0, 1);
  return [...new Set(cards.map(({ model }) => model))];
}

/** While its pool has no node, the values that a pod selects by are all that tells its model. */
function namedBy({ shape: { nodeSelector = {}, nodeAffinity = [] } }: Demand): string[] {
  const wanted = nodeAffinity.flatMap(({ matchExpressions = [] }) =>
    matchExpressions.filter(({ operator }) => operator === "In"),
  );
  const values = [...Object.values(nodeSelector), ...wanted.flatMap(({ values = [] }) => values)];
  return values.length > 0 ? [values.join(" ")] : [];
}

const possibleModels = oncePerObject((nodes: readonly NodeInfo[]) =>
  oncePerObject((demand: Demand) => {
    const offers = (node: NodeInfo): boolean =>
      demand.mayUse(node) && demand.requests.every(([name]) => node.capacity[name]);
    const cards = nodes.filter(offers).flatMap((node) => node.cards);
    const suited = demand.cardRequests.length > 0 ? cards.filter((card) => demand.accepts(card)) : cards;
    return suited.length > 0 ? [...new Set(suited.map(({ model }) => model))] : namedBy(demand);
  }),
);

/** Every model that a pod with no node yet could be given. */
export function modelsFor(demand: Demand, nodes: readonly NodeInfo[]): string[] {
  return possibleModels(nodes)(demand);
}
