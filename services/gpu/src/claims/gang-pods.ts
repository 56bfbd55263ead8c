import { type ClaimMember, GANG_MEMBER, type GpuClaim, groupBy, isDeleting, type Pod } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { isAccepted, isGated, replicaOf } from "../ledger/pods.ts";

const byNumber = new Intl.Collator("en", { numeric: true });

/** A gang's pods, found by the members of its claim. A member is the booking for one pod. */
export class GangPods {
  private readonly byUid: Map<string, Pod>;
  private waiting: Pod[] | undefined;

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

  /** Gated pods that have no member yet, oldest first, with those of one replica together. */
  unassigned(): Pod[] {
    if (this.waiting) return this.waiting;
    const assigned = new Set(this.claim.status?.members?.map(({ pod }) => pod?.uid));
    const age = ({ metadata }: Pod): string => metadata.creationTimestamp + metadata.name;
    const oldestFirst = this.pods
      .filter((pod) => isGated(pod) && !isDeleting(pod) && !isPodFinished(pod) && !assigned.has(pod.metadata.uid))
      .sort((a, b) => byNumber.compare(age(a), age(b)));
    return (this.waiting = [...groupBy(oldestFirst, replicaOf).values()].flat());
  }

  /** How many pods of these members a kubelet has accepted, finished ones included. */
  countAccepted(members: readonly ClaimMember[]): number {
    const ids = new Set<string | undefined>(members.map(({ id }) => id));
    return this.pods.filter((pod) => ids.has(pod.metadata.annotations?.[GANG_MEMBER]) && isAccepted(pod)).length;
  }
}
