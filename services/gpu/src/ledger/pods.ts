import { GANG, GANG_GROUP, GANG_MEMBER, GANG_SHAPE, GPU_GATE, isDeleting, type Pod } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";

/** When the gate was lifted. It is set by the write that lifts it. */
export const UNGATED_AT = "remuda.dev/ungated-at";

export function isGated({ spec }: Pod): boolean {
  return spec.schedulingGates?.some(({ name }) => name === GPU_GATE) ?? false;
}

/** Whether the kubelet turned it away, as when another pod took the CPU first. */
export function isRejected({ status }: Pod): boolean {
  return (
    status?.phase === "Failed" && /^(OutOf|UnexpectedAdmissionError|NodeAffinity|NodePorts)/.test(status.reason ?? "")
  );
}

/** Whether a kubelet has accepted it, and so has given it its cards. */
export function isAccepted(pod: Pod): boolean {
  return Boolean(pod.status?.startTime ?? pod.status?.containerStatuses) && !isRejected(pod);
}

/** Changes as a pod is accepted, finishes or is deleted, for predicates. */
export function stagesOf(pod: Pod): boolean[] {
  return [isAccepted(pod), isPodFinished(pod), isDeleting(pod)];
}

export function groupOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.[GANG_GROUP];
}

/** The digest of the shape that it was made with. */
export function digestOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.[GANG_SHAPE];
}

/** Whether the GPU service lifted its gate, whatever has become of its claim. */
export function wasBooked({ metadata }: Pod): boolean {
  return metadata.annotations?.[GANG_MEMBER] !== undefined;
}

/** The node that a pod is bound to, or that it was pinned to as its gate was lifted. */
export function nodeOfPod(pod: Pod): string | undefined {
  const { nodeName, affinity } = pod.spec;
  if (nodeName || isGated(pod) || !pod.metadata.annotations?.[UNGATED_AT]) return nodeName;
  const [term] = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return term?.matchFields?.findLast(({ operator }) => operator === "In")?.values?.[0];
}

/** A gang's name means something only in its namespace. */
export function gangKey(namespace: string | undefined, gang: string | undefined): string | undefined {
  return gang && `${namespace}/${gang}`;
}

export function gangOfPod({ metadata }: Pod): string | undefined {
  return gangKey(metadata.namespace, metadata.labels?.[GANG]);
}

/** Equal for the pods of one multi-host Ray replica, which are of use only together. */
export function replicaOf({ metadata }: Pod): string {
  return metadata.labels?.["ray.io/worker-group-replica-name"] ?? metadata.uid;
}

/** The group of a pod that the webhook has made a gang of one. */
export const BARE_POD_GROUP = "remuda.dev/pod";

export function isBarePod(pod: Pod): boolean {
  return groupOf(pod) === BARE_POD_GROUP;
}
