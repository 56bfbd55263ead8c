// Keeps a pod on a node, or off some, through its required node affinity.

import type { NodeSelectorTerm, PodTemplate } from "../resources/index.ts";

type Requirement = NonNullable<NodeSelectorTerm["matchFields"]>[number];

/**
 * A pod with a gate cannot have a `nodeName`, so it requires that node instead. A named node
 * takes a pod in spite of a cordon or a NoSchedule taint, and this one tolerates those.
 */
export function withoutNodeName(template: PodTemplate): PodTemplate {
  const { nodeName, ...spec } = template.spec;
  if (!nodeName) return template;
  const { nodeAffinity } = spec.affinity ?? {};
  const terms = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const required = { nodeSelectorTerms: withFields(terms, [nodeIs("In", nodeName)]) };
  const affinity = {
    ...spec.affinity,
    nodeAffinity: { ...nodeAffinity, requiredDuringSchedulingIgnoredDuringExecution: required },
  };
  const tolerations = [...(spec.tolerations ?? []), { operator: "Exists", effect: "NoSchedule" }];
  return { ...template, spec: { ...spec, affinity, tolerations } };
}

/** A requirement on a field takes one value only. */
export function nodeIs(operator: "In" | "NotIn", node: string): Requirement {
  return { key: "metadata.name", operator, values: [node] };
}

/** Terms are alternatives, so each of them gets the requirements. */
export function withFields(
  terms: readonly NodeSelectorTerm[] = [],
  fields: readonly Requirement[],
): NodeSelectorTerm[] {
  return (terms.length > 0 ? terms : [{}]).map((term) => ({
    ...term,
    matchFields: [...(term.matchFields ?? []), ...fields],
  }));
}

/** The template with a strong preference against some nodes, which it still takes if no other has room. */
export function preferringOthers(template: PodTemplate, nodes: readonly string[]): PodTemplate {
  if (nodes.length === 0) return template;
  const { spec } = template;
  const { nodeAffinity } = spec.affinity ?? {};
  const own = nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const others = { weight: 100, preference: { matchFields: nodes.map((node) => nodeIs("NotIn", node)) } };
  const preferred = { ...nodeAffinity, preferredDuringSchedulingIgnoredDuringExecution: [own, others].flat() };
  return { ...template, spec: { ...spec, affinity: { ...spec.affinity, nodeAffinity: preferred } } };
}
