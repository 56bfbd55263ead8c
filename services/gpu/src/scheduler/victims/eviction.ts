import { type ClaimStatus, controllerOf, type Pod, timestamp } from "@remuda/core/resources";
import { type EvictionCause, evicting, shrinking } from "../../ledger/claim-status.ts";
import { timeLimitReached } from "../time-limits.ts";
import type { WorkloadInfo } from "../workload-info.ts";

/** A cycle's decision to take cards from a workload. */
export interface Eviction {
  victim: WorkloadInfo;
  /** Whom they go to. Undefined if the victim has reached its time limit. */
  preemptor: WorkloadInfo | undefined;
  /** Whether the victim only makes way, and there is room for it elsewhere. */
  moved?: boolean | undefined;
  /** If the gang only shrinks, the ids of the members that it loses. */
  members?: string[] | undefined;
  /** If the gang has no claim, its pods. */
  orphans?: Pod[] | undefined;
}

/** What a victim's status and its pods say of an eviction. */
export function causeOf({ victim, preemptor, moved }: Eviction): EvictionCause & { graceSeconds: number } {
  if (!preemptor) return { ...timeLimitReached(victim), graceSeconds: victim.quota.maxGraceSeconds };

  const ground = moved
    ? "which needs the free GPUs to be together; there is room for it elsewhere"
    : groundOf(victim, preemptor);
  const message = `${moved ? "moved for" : "preempted by"} ${nameFor(victim, preemptor)}, ${ground}`;
  const graceSeconds = Math.min(victim.quota.maxGraceSeconds, preemptor.quota.maxGraceSeconds);
  return { reason: "Preempted", message, for: preemptor.waitId, graceSeconds, moved };
}

/** The victim's namespace may not learn the names of another's workloads. An administrator can look the UID up. */
function nameFor(victim: WorkloadInfo, { claim }: WorkloadInfo): string {
  const { namespace, name, uid } = claim.metadata;
  if (namespace !== victim.claim.metadata.namespace) return `a workload of another namespace (GpuClaim UID ${uid})`;
  const owner = claim.spec.workload ?? controllerOf(claim) ?? { kind: "GpuClaim", name };
  return `${owner.kind} ${namespace}/${owner.name}`;
}

function groundOf(victim: WorkloadInfo, preemptor: WorkloadInfo): string {
  if (victim.quota === preemptor.quota) return "which has a higher priority";
  return `as queue ${preemptor.quota.name} takes back GPUs that queue ${victim.quota.name} had borrowed`;
}

/** The victim's status once the eviction is carried out. One that has had its time goes to the back of its queue. */
export function statusAfterEviction(eviction: Eviction, now: Date): ClaimStatus {
  const { status = {} } = eviction.victim.claim;
  const cause = causeOf(eviction);
  if (eviction.members) return shrinking(status, new Set(eviction.members), cause, now);
  return evicting(eviction.preemptor ? status : { ...status, requeuedAt: timestamp(now) }, cause, now);
}
