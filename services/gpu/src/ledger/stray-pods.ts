import { type Client, inParallel } from "@remuda/core/kube";
import { type GpuClaim, isDeleting, type Pod } from "@remuda/core/resources";
import type { ClaimCache } from "./claim-cache.ts";
import { phaseOf } from "./claim-status.ts";
import { gangOfPod, isGated, isPlainPod } from "./pods.ts";

/**
 * Deletes those of these pods that are gated and have no claim. They would never run, unless a process
 * that has not heard of the claim's deletion let them through to cards that are now another's.
 */
export async function deleteStrayPods(pods: readonly Pod[], claims: ClaimCache, client: Client<Pod>): Promise<void> {
  // A claim that has been made anew waits, and its owner deletes the pods of the last one.
  const mayHavePods = (claim: GpuClaim): boolean =>
    !claims.isTombstone(claim) && (claim.spec.partial === true || phaseOf(claim.status) !== "Queued");
  const hasBooking = (pod: Pod): boolean => claims.ofGang(gangOfPod(pod)).some(mayHavePods);
  const strays = pods.filter((pod) => isGated(pod) && !isDeleting(pod) && !hasBooking(pod) && !isPlainPod(pod));
  await inParallel(strays, 16, ({ metadata }) => client.deleteIfUnchanged(metadata));
}
