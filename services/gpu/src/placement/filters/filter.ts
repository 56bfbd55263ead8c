import type { NodeSelectorTerm, PodShape } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";

/** A shape, and for each of its volumes the terms of which a node must match one. */
export type ResolvedShape = PodShape & { volumeAffinity?: NodeSelectorTerm[][] };

/** What filters may ask of a pod. */
export interface PodNeeds {
  shape: ResolvedShape;
  /** Whether only a plugin that takes a chosen card can deliver it. */
  needsChoice: boolean;
}

/** One reason why a pod may not run on a node at all, however much is free there. */
export interface NodeFilter {
  passes(node: NodeInfo, pod: PodNeeds): boolean;
  /** What a user is told if no node is left after this filter. `nodes` is "node" or "node with GPUs". */
  rejection(podSet: string, nodes: string): string;
}
