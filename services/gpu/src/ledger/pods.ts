import type { Pod, PodShape } from "@remuda/core/resources";
import { GANG, GANG_GROUP, GANG_MEMBER, GANG_SHAPE, GPU_GATE, isDeleting, oncePerObject } from "@remuda/core/resources";
import { gpuRequestsOf, isPodFinished, shapeDigest, shapeOfPod } from "@remuda/core/workload";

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

/** The digest of the shape that it was made with. A plain pod has no template here, so it has its own shape. */
export function digestOf(pod: Pod): string | undefined {
  return isPlainPod(pod) ? ownDigestOf(pod) : pod.metadata.annotations?.[GANG_SHAPE];
}

/** The shape of a gated pod as it is stored. */
export function ownShapeOf(pod: Pod): PodShape {
  return shapeOfPod(pod, { gpus: gpuRequestsOf(pod), priorityClassName: pod.spec.priorityClassName });
}

const ownDigestOf = oncePerObject((pod: Pod) => shapeDigest(ownShapeOf(pod)));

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

/** Stands for the group of a pod that the webhook gated. Its group in the claim is the one with its shape. */
export const PLAIN_GROUP = "remuda.dev/plain";
/** The same, for a pod that is never preempted: one outside the queues, or one that release 0.1.0 gated. */
export const EXEMPT_GROUP = "remuda.dev/pod";

/** Whether the webhook gated it, and not a controller of ours. */
export function isPlainPod(pod: Pod): boolean {
  return groupOf(pod) === PLAIN_GROUP || isExemptPod(pod);
}

export function isExemptPod(pod: Pod): boolean {
  return groupOf(pod) === EXEMPT_GROUP;
}

/** A pod's place among the `count` pods of its pod set, if its Job or StatefulSet numbers them. */
export function rankOf({ metadata: { labels = {} } }: Pod, count: number): number | undefined {
  const index = labels["batch.kubernetes.io/job-completion-index"] ?? labels["apps.kubernetes.io/pod-index"];
  const podsPerJob = count / Number(labels["jobset.sigs.k8s.io/replicatedjob-replicas"] ?? 1);
  return index === undefined
    ? undefined
    : Number(index) + podsPerJob * Number(labels["jobset.sigs.k8s.io/job-index"] ?? 0);
}
