import type { ClaimStatus, Labels, PodShape } from "@remuda/core/resources";
import { matches, Pod, sameJson } from "@remuda/core/resources";
import { shapeOfPod } from "@remuda/core/workload";

// Admission may change a pod in ways that no dry run showed, so each gated pod is compared with its booking.

export type ObservedPod = NonNullable<ClaimStatus["observed"]>[string];

/** What a member was booked as. */
export interface Booked {
  shape: PodShape;
  labels: Labels | undefined;
}

/** Whether a pod may take a member on `node`. `mayUse` says whether a shape's own constraints allow a node. */
export function isAsBooked(
  pod: Pod,
  booked: Booked,
  node: string | undefined,
  mayUse: (shape: PodShape, node: string) => boolean,
): boolean {
  const real = shapeOfPod(pod, booked.shape);
  if (!sameJson(real.gpus, booked.shape.gpus)) return false;
  // kube-scheduler goes by the real pod.
  if (!node) return true;

  const fits = Object.entries(real.requests ?? {}).every(
    ([name, amount]) => amount <= (booked.shape.requests?.[name] ?? 0),
  );
  const allowsNode = sameJson(nodeRules(real), nodeRules(booked.shape)) || mayUse(real, node);
  return fits && allowsNode && sameJson(otherRules(real, pod.metadata.labels), otherRules(booked.shape, booked.labels));
}

/** Whether a pod asks its node for the very cards of a shape. */
export function hasCardsOf(pod: Pod, shape: PodShape): boolean {
  return sameJson(shapeOfPod(pod, shape).gpus, shape.gpus);
}

/** What to book a pod's group as from now on. Requests only rise, so that pods that differ end up all fitting. */
export function observe(pod: Pod, booked: PodShape, earlier: ObservedPod | undefined): ObservedPod {
  const shape = shapeOfPod(pod, booked);
  const requests = { ...earlier?.shape.requests };
  for (const [name, amount] of Object.entries(shape.requests ?? {}))
    requests[name] = Math.max(requests[name] ?? 0, amount);
  return { shape: { ...shape, requests }, labels: pod.metadata.labels };
}

function nodeRules({ nodeSelector, nodeAffinity, tolerations }: PodShape): unknown {
  return [nodeSelector, nodeAffinity, tolerations];
}

/** Those that cannot be checked on one node alone, with whether each selects the pod itself. */
function otherRules(shape: PodShape, labels: Labels | undefined): unknown {
  const { cards, hostPorts, volumeClaims, ephemeralVolumes, resourceClaims, podAffinity, podAntiAffinity, spread } =
    shape;
  const terms = [...(podAffinity ?? []), ...(podAntiAffinity ?? []), ...(spread ?? [])];
  const selectsItself = terms.map(({ labelSelector }) => labelSelector && matches(labels, labelSelector));
  return [
    cards,
    hostPorts,
    volumeClaims,
    ephemeralVolumes,
    resourceClaims,
    podAffinity,
    podAntiAffinity,
    spread,
    selectsItself,
  ];
}
