import type { Labels, PodAffinityTerm } from "@remuda/core/resources";
import { matches } from "@remuda/core/resources";
import type { NodeInfo, PodTraits } from "../../ledger/node-info.ts";
import { Demand } from "../demand.ts";

/** What a pod's place can depend on beyond its own node. */
export interface Cluster {
  /** The node labels of the network's levels, widest first, if not the usual ones. */
  levels?: readonly string[] | undefined;
  nodes: readonly NodeInfo[];
  namespaceLabels(name: string): Labels | undefined;
  /** False if no pod that runs or waits has a required anti-affinity, which spares a look at every pod. */
  hasAntiAffinity: boolean;
}

/** A pod to place. */
export interface PodToPlace {
  traits: PodTraits;
  demand: Demand;
}

/** One way in which other pods bear on where a pod set's pods go. It is made for the cluster as it is, and used once. */
export interface PeerRule {
  allows(node: NodeInfo): boolean;
  /** Of a preference, in the unit of a `Score`. */
  cost?(node: NodeInfo): number;
  /** Hears that one of the pod set's pods has been given this node. */
  add(node: NodeInfo): void;
  /** What a user is told is in the way, such as "its host ports". */
  obstacle: string;
}

/** Calls `visit` for every pod that is on these nodes or is booked there. */
export function eachPod(nodes: readonly NodeInfo[], visit: (pod: PodTraits, node: NodeInfo) => void): void {
  for (const node of nodes) for (const { traits } of node.assignments) if (traits) visit(traits, node);
}

/** Whether a term of `owner` selects `pod`. */
export function selects(term: PodAffinityTerm, owner: PodTraits, pod: PodTraits, cluster: Cluster): boolean {
  const { labelSelector, namespaces = [], namespaceSelector } = term;
  if (!labelSelector || !matches(pod.labels, labelSelector)) return false;
  if (namespaces.length === 0 && !namespaceSelector) return pod.namespace === owner.namespace;
  if (namespaces.includes(pod.namespace)) return true;
  return namespaceSelector !== undefined && matches(cluster.namespaceLabels(pod.namespace), namespaceSelector);
}

/** Counts pods by topology domain: the nodes that have one value for a label. */
export class Domains {
  readonly counts = new Map<string, number>();

  constructor(readonly key: string) {}

  /** A node without the label is in no domain. */
  has(node: NodeInfo): boolean {
    return Object.hasOwn(node.labels, this.key);
  }

  countAt(node: NodeInfo): number {
    return this.has(node) ? (this.counts.get(node.labels[this.key] ?? "") ?? 0) : 0;
  }

  add(node: NodeInfo, pods = 1): void {
    if (this.has(node)) this.counts.set(node.labels[this.key] ?? "", this.countAt(node) + pods);
  }
}
