import type { PodShape } from "@remuda/core/resources";
import { GpuClaim, isDeleting, oncePerObject, Pod } from "@remuda/core/resources";
import { constraintsOf } from "@remuda/core/workload";
import type { PodTraits } from "./node-info.ts";

export const traitsOfPod = oncePerObject(
  (pod: Pod): PodTraits => ({
    namespace: pod.metadata.namespace ?? "",
    labels: pod.metadata.labels ?? {},
    constraints: constraintsOf(pod.spec, pod.metadata.labels),
    terminating: isDeleting(pod),
  }),
);

/** The traits of a group's pods that do not exist yet. `digest` is the one that they are made with. */
export function traitsOfGroup(claim: GpuClaim, group: string, digest: string, shape: PodShape): PodTraits {
  const { metadata, spec, status } = claim;
  const labels = status?.observed?.[digest]?.labels ?? spec.groups.find(({ name }) => name === group)?.labels ?? {};
  // Release 0.1.0 wrote only this flag. A port that the group alone uses has the same effect.
  const isFlagOnly = shape.onePerNode && !shape.hostPorts && !shape.podAntiAffinity;
  const constraints = isFlagOnly ? { hostPorts: [{ port: 0, protocol: `${metadata.uid}/${group}` }] } : shape;
  return { namespace: metadata.namespace ?? "", labels, constraints };
}
