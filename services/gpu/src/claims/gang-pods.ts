import {
  type ClaimMember,
  GANG_MEMBER,
  type GpuClaim,
  isDeleting,
  type Pod,
  type PodShape,
  sameJson,
} from "@remuda/core/resources";
import { isPodFinished, NVIDIA } from "@remuda/core/workload";
import { isAccepted, isGated } from "../ledger/pods.ts";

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

/** A gang's pods, found by the members of its claim. A member is the booking for one pod. */
export class GangPods {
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
  unassigned(): Pod[] {
    const assigned = new Set(this.claim.status?.members?.map(({ pod }) => pod?.uid));
    const age = ({ metadata }: Pod): string => metadata.creationTimestamp + metadata.name;
    return this.pods
      .filter((pod) => isGated(pod) && !isDeleting(pod) && !isPodFinished(pod) && !assigned.has(pod.metadata.uid))
      .sort((a, b) => age(a).localeCompare(age(b), "en", { numeric: true }));
  }

  /** How many pods of these members a kubelet has accepted, finished ones included. */
  countAccepted(members: readonly ClaimMember[]): number {
    const ids = new Set<string | undefined>(members.map(({ id }) => id));
    return this.pods.filter((pod) => ids.has(pod.metadata.annotations?.[GANG_MEMBER]) && isAccepted(pod)).length;
  }
}
