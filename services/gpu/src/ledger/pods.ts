import { GANG_GROUP, GANG_SHAPE, GPU_GATE, isDeleting, type Pod } from "@remuda/core/resources";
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
