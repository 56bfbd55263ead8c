import type { NodeSelectorTerm, PodShape } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";

/** A shape, with what follows from the objects that it refers to. */
export interface ResolvedShape extends PodShape {
  /** For each of its volumes, the terms of which a node must match one. */
  volumeAffinity?: NodeSelectorTerm[][];
  requestedAs?: "DRA" | "TimeSlices";
  /** The cards that its DRA selectors leave out. */
  unselected?: string[];
  /** The least that it is charged beside its `gpus`. */
  countedGpus?: number;
}

/** The ways in which a pod asks for NVIDIA cards. A node serves one of them. */
export type CardApi = "DevicePlugin" | "TimeSlices" | "Volcano" | "DRA";

/** What filters may ask of a pod. */
export interface PodNeeds {
  shape: ResolvedShape;
  /** Whether only a plugin that takes a chosen card can deliver it. */
  needsChoice: boolean;
  /** How it asks for NVIDIA cards, if it does. */
  requestedAs: CardApi | undefined;
}

/** One reason why a pod may not run on a node at all, however much is free there. */
export interface NodeFilter {
  passes(node: NodeInfo, pod: PodNeeds): boolean;
  /** What a user is told if no node is left after this filter. `nodes` is "node" or "node with GPUs". */
  rejection(podSet: string, nodes: string): string;
}
