import type { LabelSelector, Labels, NodeSelectorTerm } from "@remuda/core/resources";
import { matches } from "@remuda/core/resources";
import { ifAny, NVIDIA } from "@remuda/core/workload";
import type { PodSetRequest } from "../placement/gang.ts";

/** A label on a stand-in pod: which of its gang's pod sets it is of. */
export const POD_SET = "remuda.dev/placeholder-pod-set";

/**
 * The spec of a pod that does nothing, and needs the same nodes as a pod of this set. It must not have the real pods'
 * labels, by which Services and controllers would select it, so their rules about each other are restated in `labels`.
 */
export function standInSpec({ demand, traits }: PodSetRequest, labels: Labels, image: string): object {
  const { shape, cardRequests, requestedAs } = demand;
  const amounts = Object.entries(shape.requests ?? {}).map(([name, n]) => [name, name === "cpu" ? `${n}m` : String(n)]);
  if (requestedAs === "DevicePlugin") amounts.push([NVIDIA.count, String(cardRequests.length)]);
  const limits = Object.fromEntries(amounts);

  const restated = <T extends { labelSelector?: LabelSelector | undefined }>(
    terms: readonly T[] = [],
  ): T[] | undefined =>
    ifAny(
      terms.map((term) => {
        const isAboutItself = term.labelSelector && matches(traits?.labels, term.labelSelector);
        return isAboutItself ? { ...term, labelSelector: { matchLabels: labels } } : term;
      }),
    );
  const required = (terms: unknown): object | undefined =>
    terms ? { requiredDuringSchedulingIgnoredDuringExecution: terms } : undefined;
  const nodeSelectorTerms = allOf([shape.nodeAffinity, ...(shape.volumeAffinity ?? [])]);

  const topologyKey = shape.topology?.required;
  const inOneDomain = topologyKey ? [{ topologyKey, labelSelector: { matchLabels: labels } }] : [];

  const container = {
    name: "placeholder",
    image,
    resources: { limits, claims: shape.resourceClaims?.map(({ name }) => ({ name })) },
    ports: shape.hostPorts?.map(({ port, protocol, ip }) => ({
      containerPort: port,
      hostPort: port,
      hostIP: ip,
      protocol,
    })),
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  };
  return {
    containers: [container],
    nodeSelector: shape.nodeSelector,
    tolerations: shape.tolerations,
    affinity: {
      nodeAffinity: required(nodeSelectorTerms && { nodeSelectorTerms }),
      podAffinity: required(ifAny([...(restated(shape.podAffinity) ?? []), ...inOneDomain])),
      podAntiAffinity: required(restated(shape.podAntiAffinity)),
    },
    topologySpreadConstraints: restated(shape.spread),
    resourceClaims: shape.resourceClaims,
    terminationGracePeriodSeconds: 0,
    automountServiceAccountToken: false,
    securityContext: { runAsNonRoot: true, runAsUser: 65_535, seccompProfile: { type: "RuntimeDefault" } },
  };
}

/** The terms of which a node matches one, if it matches one of each of these lists. */
function allOf(lists: readonly (readonly NodeSelectorTerm[] | undefined)[]): readonly NodeSelectorTerm[] | undefined {
  const both = (a: NodeSelectorTerm, b: NodeSelectorTerm): NodeSelectorTerm => ({
    matchExpressions: ifAny([...(a.matchExpressions ?? []), ...(b.matchExpressions ?? [])]),
    matchFields: ifAny([...(a.matchFields ?? []), ...(b.matchFields ?? [])]),
  });
  let terms: readonly NodeSelectorTerm[] | undefined;
  for (const list of lists) if (list) terms = terms?.flatMap((a) => list.map((b) => both(a, b))) ?? list;
  return terms;
}
