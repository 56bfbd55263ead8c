import type { NodeFilter } from "./filter.ts";
import { matchesTerm } from "./node-affinity.ts";

export const volumeTopology: NodeFilter = {
  passes: (node, { shape }) =>
    shape.volumeAffinity?.every((terms) => terms.some((term) => matchesTerm(node, term))) ?? true,
  rejection: (podSet, nodes) => `no ${nodes} that suits ${podSet} can reach its volumes`,
};
