import type { ClaimMember, ClaimStatus } from "@remuda/core/resources";
import { isDeleting, Pod } from "@remuda/core/resources";
import { phaseOf } from "./claim-status.ts";

// How long the pods of an evicted member may take to stop.

export const MAX_GRACE_SECONDS = 300;
/** How long a workload's controller has to delete a pod, before the GPU service does. */
export const OWNER_MS = 30_000;
/** How long a kubelet may take to report a pod gone once its grace period is over. */
const REPORT_MS = 10_000;

export interface MemberEviction {
  /** In epoch milliseconds. */
  at: number;
  graceSeconds: number;
}

/** When and how a member was evicted, by itself or with its gang. */
export function evictionOf(status: ClaimStatus, { evicted }: ClaimMember): MemberEviction | undefined {
  const ofGang = phaseOf(status) === "Evicting" ? { ...status.eviction, at: status.lifecycle?.since ?? "" } : undefined;
  const eviction = evicted ?? ofGang;
  return eviction && { at: Date.parse(eviction.at), graceSeconds: eviction.graceSeconds ?? MAX_GRACE_SECONDS };
}

/** When a pod counts as stuck, in epoch milliseconds. Infinity if it is neither evicted nor being deleted. */
export function stuckAt(pod: Pod | undefined, eviction?: MemberEviction): number {
  const { deletionTimestamp = "", deletionGracePeriodSeconds = 0 } = pod?.metadata ?? {};
  const graceEnds = Date.parse(deletionTimestamp) || Infinity;
  if (!eviction) return graceEnds + REPORT_MS;
  // `graceEnds` is by the API server's clock. Were ours ahead of that, one victim after another would be stuck at once.
  const earliest = eviction.at + 1000 * deletionGracePeriodSeconds;
  const latest = eviction.at + OWNER_MS + 1000 * eviction.graceSeconds;
  return Math.min(Math.max(graceEnds, earliest), latest) + REPORT_MS;
}

/** The grace period to delete a pod with, or undefined if it is already stopping within the limit. */
export function graceFor(pod: Pod, limitSeconds: number): number | undefined {
  const { deletionGracePeriodSeconds: given = 0 } = pod.metadata;
  if (isDeleting(pod)) return given > limitSeconds ? limitSeconds : undefined;
  return Math.min(ownGraceSeconds(pod), limitSeconds);
}

function ownGraceSeconds({ spec }: Pod): number {
  return spec.terminationGracePeriodSeconds ?? 30;
}

/** Tells the victims' owner which of their pods to delete with less than their own grace period. */
export function withCappedGrace(status: ClaimStatus, victims: readonly Pod[], limitSeconds: number): ClaimStatus {
  const slow = new Set(
    victims.filter((pod) => ownGraceSeconds(pod) > limitSeconds).map(({ metadata }) => metadata.uid),
  );
  const members = status.members?.map((member) =>
    member.pod && slow.has(member.pod.uid) ? { ...member, cappedGraceSeconds: limitSeconds } : member,
  );
  return { ...status, members };
}
