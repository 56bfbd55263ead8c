import type { SpreadConstraint } from "@remuda/core/resources";
import { matches } from "@remuda/core/resources";
import type { NodeInfo, PodTraits } from "../../ledger/node-info.ts";
import { nodeAffinity } from "../filters/node-affinity.ts";
import { taintToleration } from "../filters/taint-toleration.ts";
import { PREFERENCE } from "../scores/preferences.ts";
import type { Cluster, PeerRule, PodToPlace } from "./rule.ts";
import { Domains, eachPod } from "./rule.ts";

/** What one more pod in a domain costs under `ScheduleAnyway`, as the weight of a preference. */
const SOFT_WEIGHT = 50;

/**
 * Topology spread constraints. kube-scheduler cannot enforce them on a pod that is pinned to one node, because it then
 * compares that node's domain with no other.
 */
export function topologySpread(pod: PodToPlace, cluster: Cluster): PeerRule[] {
  const constraints = pod.traits.constraints.spread ?? [];
  return constraints.map((constraint) => {
    const alike = constraints.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === constraint.whenUnsatisfiable);
    const labelled = cluster.nodes.filter(({ labels }) =>
      alike.every(({ topologyKey }) => Object.hasOwn(labels, topologyKey)),
    );
    return spreadRule(constraint, pod, labelled);
  });
}

function spreadRule(
  constraint: SpreadConstraint,
  { traits, demand }: PodToPlace,
  nodes: readonly NodeInfo[],
): PeerRule {
  const { topologyKey, labelSelector: selector, maxSkew, minDomains = 1 } = constraint;
  const eligible = nodes.filter(
    (node) =>
      (constraint.nodeAffinityPolicy === "Ignore" || nodeAffinity.passes(node, demand)) &&
      (constraint.nodeTaintsPolicy !== "Honor" || taintToleration.passes(node, demand)),
  );

  // As in kube-scheduler, a selector with no requirement counts no pod.
  const selectsAny = Object.keys(selector?.matchLabels ?? {}).length + (selector?.matchExpressions?.length ?? 0) > 0;
  const isCounted = ({ namespace, labels, terminating }: PodTraits): boolean =>
    selectsAny && namespace === traits.namespace && !terminating && matches(labels, selector ?? {});
  const domains = new Domains(topologyKey);
  for (const node of eligible) domains.add(node, 0);
  eachPod(eligible, (pod, node) => domains.add(node, Number(isCounted(pod))));

  // A pod is pinned to its node, so kube-scheduler sees one domain unless told to ignore that, and refuses accordingly.
  const isTooFew = (constraint.nodeAffinityPolicy === "Ignore" ? domains.counts.size : 1) < minDomains;
  const emptiest = (): number => (isTooFew ? 0 : Math.min(...domains.counts.values()));
  let least = emptiest();
  const add = (node: NodeInfo): void => {
    domains.add(node, Number(isCounted(traits)));
    least = emptiest();
  };
  const needsPolicy = minDomains > 1 && constraint.nodeAffinityPolicy !== "Ignore";
  const hint = needsPolicy ? ", whose minDomains needs nodeAffinityPolicy: Ignore here" : "";
  const obstacle = `its topology spread over ${topologyKey}${hint}`;
  if (constraint.whenUnsatisfiable !== "DoNotSchedule")
    return { allows: () => true, cost: (node) => PREFERENCE * SOFT_WEIGHT * domains.countAt(node), add, obstacle };

  const itself = Number(selector !== undefined && matches(traits.labels, selector));
  return { allows: (node) => domains.has(node) && domains.countAt(node) + itself - least <= maxSkew, add, obstacle };
}
