import type { PodAffinityTerm } from "@remuda/core/resources";
import type { NodeInfo, PodTraits } from "../../ledger/node-info.ts";
import { PREFERENCE } from "../scores/preferences.ts";
import type { Cluster, PeerRule, PodToPlace } from "./rule.ts";
import { Domains, eachPod, selects } from "./rule.ts";

/** A pod must share each term's domain with a pod that all of its terms select. The first of such pods may go anywhere. */
export function podAffinity({ traits }: PodToPlace, cluster: Cluster): PeerRule[] {
  const terms = traits.constraints.podAffinity;
  if (!terms) return [];

  const isSelected = (pod: PodTraits): boolean => terms.every((term) => selects(term, traits, pod, cluster));
  const all = terms.map(({ topologyKey }) => new Domains(topologyKey));
  const count = (pod: PodTraits, node: NodeInfo): void => {
    if (isSelected(pod)) for (const domains of all) domains.add(node);
  };
  eachPod(cluster.nodes, count);

  const selectsItself = isSelected(traits);
  const isFirst = (): boolean => selectsItself && all.every(({ counts }) => counts.size === 0);
  const allows = (node: NodeInfo): boolean =>
    all.every((domains) => domains.has(node) && (domains.countAt(node) > 0 || isFirst()));
  return [{ allows, add: (node) => count(traits, node), obstacle: "its pod affinity" }];
}

/** A pod stays out of the domains of the pods that it selects. */
export function podAntiAffinity({ traits }: PodToPlace, cluster: Cluster): PeerRule[] {
  return (traits.constraints.podAntiAffinity ?? []).map((term) => {
    const { domains, add } = counted(term, traits, cluster);
    return { allows: (node) => domains.countAt(node) === 0, add, obstacle: "its pod anti-affinity" };
  });
}

/** It also stays out of the domains of the pods that select it. */
export function othersAntiAffinity({ traits }: PodToPlace, cluster: Cluster): PeerRule[] {
  const closed = new Map<string, Domains>();
  eachPod(cluster.hasAntiAffinity ? cluster.nodes : [], (pod, node) => {
    for (const term of pod.constraints.podAntiAffinity ?? []) {
      if (!selects(term, pod, traits, cluster)) continue;
      const domains = closed.get(term.topologyKey) ?? new Domains(term.topologyKey);
      closed.set(term.topologyKey, domains);
      domains.add(node);
    }
  });
  return [...closed.values()].map((domains) => ({
    allows: (node) => domains.countAt(node) === 0,
    add: () => undefined,
    obstacle: "another pod's anti-affinity",
  }));
}

export function preferredPods({ traits }: PodToPlace, cluster: Cluster): PeerRule[] {
  return (traits.constraints.preferredPods ?? []).map((term) => {
    const { domains, add } = counted(term, traits, cluster);
    // One selected pod is as attractive as many, and each one repels.
    const pods = (node: NodeInfo): number => Math.min(domains.countAt(node), term.weight > 0 ? 1 : Infinity);
    return { allows: () => true, cost: (node) => -PREFERENCE * term.weight * pods(node), add, obstacle: "" };
  });
}

function counted(
  term: PodAffinityTerm,
  owner: PodTraits,
  cluster: Cluster,
): { domains: Domains; add: PeerRule["add"] } {
  const domains = new Domains(term.topologyKey);
  const count = (pod: PodTraits, node: NodeInfo): void => {
    if (selects(term, owner, pod, cluster)) domains.add(node);
  };
  eachPod(cluster.nodes, count);
  return { domains, add: (node) => count(owner, node) };
}
