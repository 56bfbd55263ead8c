import { type ClaimStatus, controllerOf, type Pod } from "@remuda/core/resources";
import { type EvictionCause, evicting, shrinking } from "../../ledger/claim-status.ts";
import type { WorkloadInfo } from "../workload-info.ts";

/** A cycle's decision to take cards from one workload for another. */
export interface Eviction {
  victim: WorkloadInfo;
  preemptor: WorkloadInfo;
  /** If the gang only shrinks, the ids of the members that it loses. */
  members?: string[] | undefined;
  /** If the gang has no claim, its pods. */
  orphans?: Pod[] | undefined;
}

/** What a victim's status and its pods say of an eviction. */
export function causeOf({ victim, preemptor }: Eviction): EvictionCause & { graceSeconds: number } {
  const { namespace, name } = preemptor.claim.metadata;
  const owner = preemptor.claim.spec.workload ?? controllerOf(preemptor.claim) ?? { kind: "GpuClaim", name };
  const ground =
    victim.quota === preemptor.quota
      ? "which has a higher priority"
      : `as queue ${preemptor.quota.name} takes back GPUs that queue ${victim.quota.name} had borrowed`;
  const message = `preempted by ${owner.kind} ${namespace}/${owner.name}, ${ground}`;
  const graceSeconds = Math.min(victim.quota.maxGraceSeconds, preemptor.quota.maxGraceSeconds);
  return { reason: "Preempted", message, for: preemptor.waitId, graceSeconds };
}

/** The victim's status once the eviction is carried out. */
export function statusAfterEviction(eviction: Eviction, now: Date): ClaimStatus {
  const { status = {} } = eviction.victim.claim;
  const cause = causeOf(eviction);
  return eviction.members ? shrinking(status, new Set(eviction.members), cause, now) : evicting(status, cause, now);
}
