import {
  type ClaimMember,
  GANG_GROUP,
  GANG_MEMBER,
  GANG_SHAPE,
  GPU_GATE,
  type GpuClaim,
  isDeleting,
  type Pod,
  type PodShape,
  sameJson,
} from "@remuda/core/resources";
import { isPodFinished, NVIDIA } from "@remuda/core/workload";

/** When the gate was lifted. It is set by the write that lifts it. */
export const UNGATED_AT = "remuda.dev/ungated-at";

export function isGated({ spec }: Pod): boolean {
  return spec.schedulingGates?.some(({ name }) => name === GPU_GATE) ?? false;
}

/** The kubelet turned it away, as when another pod took the CPU first. */
export function isRejected({ status }: Pod): boolean {
  return (
    status?.phase === "Failed" && /^(OutOf|UnexpectedAdmissionError|NodeAffinity|NodePorts)/.test(status.reason ?? "")
  );
}

/** A kubelet has accepted it, and so has given it its cards. */
export function hasArrived(pod: Pod): boolean {
  return Boolean(pod.status?.startTime ?? pod.status?.containerStatuses) && !isRejected(pod);
}

export function groupOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.[GANG_GROUP];
}

export function digestOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.[GANG_SHAPE];
}

/** Whether the pod asks its node for the very cards of a shape, whatever its annotations say. */
export function asksAsBooked(pod: Pod, shape: PodShape | undefined): boolean {
  const containers = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
  const asked = containers.map(({ name, resources }) => [name, Number(resources?.limits?.[NVIDIA.count] ?? 0)]);
  const booked = (shape?.gpus ?? []).map(({ container, count }) => [container, count]);
  return sameJson(
    asked.filter(([, count]) => count !== 0),
    booked,
  );
}

/** A claim's members beside its gang's pods. */
export class Roster {
  private readonly byUid: Map<string, Pod>;

  constructor(
    private readonly claim: GpuClaim,
    private readonly pods: readonly Pod[],
  ) {
    this.byUid = new Map(pods.map((pod) => [pod.metadata.uid, pod]));
  }

  podOf({ pod }: ClaimMember): Pod | undefined {
    return pod && this.byUid.get(pod.uid);
  }

  /** The pod that may be using a member's cards. One that is terminating still is. */
  occupantOf(member: ClaimMember): Pod | undefined {
    const pod = this.podOf(member);
    return pod && !isPodFinished(pod) ? pod : undefined;
  }

  /** Gated pods that have no member yet, oldest first. */
  unseated(): Pod[] {
    const seated = new Set(this.claim.status?.members?.map(({ pod }) => pod?.uid));
    const age = ({ metadata }: Pod): string => metadata.creationTimestamp + metadata.name;
    return this.pods
      .filter((pod) => isGated(pod) && !isDeleting(pod) && !isPodFinished(pod) && !seated.has(pod.metadata.uid))
      .sort((a, b) => age(a).localeCompare(age(b), "en", { numeric: true }));
  }

  /** How many pods have reached their nodes through these members, finished ones included. */
  arrivals(members: readonly ClaimMember[]): number {
    const ids = new Set<string | undefined>(members.map(({ id }) => id));
    return this.pods.filter((pod) => ids.has(pod.metadata.annotations?.[GANG_MEMBER]) && hasArrived(pod)).length;
  }
}
