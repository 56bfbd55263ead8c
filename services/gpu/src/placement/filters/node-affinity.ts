import { meets, type NodeSelectorTerm } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import type { NodeFilter } from "./filter.ts";

export const nodeAffinity: NodeFilter = {
  passes(node, { shape: { nodeSelector, nodeAffinity: terms } }) {
    for (const key in nodeSelector) if (node.labels[key] !== nodeSelector[key]) return false;
    return terms?.some((term) => matchesTerm(node, term)) ?? true;
  },
  rejection: (podSet, nodes) => `no ${nodes} matches the node selector and affinity of ${podSet}`,
};

export function matchesTerm(node: NodeInfo, { matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(node.labels, requirement)) &&
    matchFields.every((requirement) => meets({ "metadata.name": node.name }, requirement))
  );
}
