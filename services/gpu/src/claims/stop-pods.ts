import type { ClaimStatus } from "@remuda/core/resources";
import { controllerOf, GpuClaim, isDeleting, Pod } from "@remuda/core/resources";
import { phaseOf } from "../ledger/claim-status.ts";
import { isPlainPod } from "../ledger/pods.ts";
import { evictionOf, graceFor, OWNER_MS, stuckAt } from "../ledger/stopping.ts";
import { GangPods } from "./gang-pods.ts";

/** How long an owner that has stored its eviction has to delete the pods itself. */
const ACKNOWLEDGED_MS = 5000;

export interface PodStop {
  pod: Pod;
  graceSeconds: number;
}

export interface Stopping {
  /** Pods to delete, or to give a shorter grace period. */
  stops: PodStop[];
  /** Whether a pod is still there that should have gone. */
  anyStuck: boolean;
  /** When to look again, in epoch milliseconds. */
  deadline: number;
}

/**
 * Sees to it that the pods of evicted members stop. Their owner comes first, since it must not take their end for a
 * failure. A pod that has been orphaned or relabelled has nobody to wait for.
 */
export function stopEvicted(claim: GpuClaim, status: ClaimStatus, gangPods: GangPods, now: number): Stopping {
  const acknowledged = phaseOf(status) === "Evicting" && claim.spec.evictionsSeen === status.eviction?.count;
  const stopping: Stopping = { stops: [], anyStuck: false, deadline: Infinity };
  const hasCome = (time: number): boolean => {
    if (time > now) stopping.deadline = Math.min(stopping.deadline, time);
    return time <= now;
  };

  for (const member of status.members ?? []) {
    const [eviction, pod] = [evictionOf(status, member), gangPods.occupantOf(member)];
    if (!eviction || !pod) continue;
    const hasOwner = controllerOf(pod) && controllerOf(claim) && !isPlainPod(pod) && !isDeleting(pod);
    const ownersTime = hasOwner ? (acknowledged ? ACKNOWLEDGED_MS : OWNER_MS) : 0;
    const graceSeconds = graceFor(pod, eviction.graceSeconds);
    // An eviction that lies in the future is from before the clock was set back.
    const isDue = eviction.at > now || hasCome(eviction.at + ownersTime);
    if (graceSeconds !== undefined && isDue) stopping.stops.push({ pod, graceSeconds });
    if (hasCome(stuckAt(pod, eviction))) stopping.anyStuck = true;
  }
  return stopping;
}
