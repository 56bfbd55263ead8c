// What the queue needs to know of a plain Job, and the one change that it makes to one.

import { controllerOf, type GpuClaim, isDeleting, isTrue, type Job, sumBy } from "@remuda/core/resources";
import { TIME_LIMIT_EXCEEDED } from "@remuda/core/workload";
import { phaseOf } from "../ledger/claim-status.ts";
import { PODS_MISSING } from "../scheduler/reasons.ts";

/** An annotation on a Job that the queue has suspended. A Job without it is never resumed. */
export const SUSPENDED_BY_QUEUE = "remuda.dev/suspended-while-queued";

const ENDINGS = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];

function isMarked({ metadata }: Job): boolean {
  return metadata.annotations?.[SUSPENDED_BY_QUEUE] !== undefined;
}

export function isSuspendedByQueue(job: Job): boolean {
  return job.spec.suspend === true && isMarked(job);
}

/** How many pods a Job wants to run at once from now on. Its status may not count all of `succeededPods` yet. */
export function podsWantedBy(job: Job, succeededPods = 0): number {
  const { suspend, parallelism = 1, completions } = job.spec;
  const { failedIndexes, conditions } = job.status ?? {};
  const succeeded = Math.max(job.status?.succeeded ?? 0, succeededPods);
  if (isDeleting(job) || (suspend && !isMarked(job)) || ENDINGS.some((type) => isTrue(conditions, type))) return 0;
  // Without completions, a Job makes no more pods once one has succeeded.
  if (completions === undefined) return succeeded > 0 ? 0 : parallelism;
  return Math.max(Math.min(parallelism, completions - succeeded - countIndexes(failedIndexes)), 0);
}

/** The patch that fails a Job, if its queue has stopped it at a time limit. A Job can be failed only through its deadline. */
export function failurePatch(job: Job, claim: GpuClaim | undefined): object | undefined {
  const isDue = claim?.status?.eviction?.reason === TIME_LIMIT_EXCEEDED && job.spec.activeDeadlineSeconds !== 1;
  return isDue ? { spec: { activeDeadlineSeconds: 1 } } : undefined;
}

/** `1,3-5` is four. */
function countIndexes(ranges = ""): number {
  return sumBy(ranges.split(",").filter(Boolean), (range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return last - first + 1;
  });
}

/**
 * The patch, if one is due, that keeps `activeDeadlineSeconds` from running down while a Job waits. The gates do the
 * holding back, so a Job whose suspension someone has reverted is left as it is, as is one that an operator manages.
 */
export function suspensionPatch(job: Job, claim: GpuClaim | undefined): object | undefined {
  const phase = claim && phaseOf(claim.status);
  const reason = claim?.status?.lifecycle?.reason;
  if (isMarked(job) && (phase === undefined || phase === "Admitted"))
    return { metadata: { annotations: { [SUSPENDED_BY_QUEUE]: null } }, spec: { suspend: false } };

  const mustWait =
    phase === "Queued" && reason !== undefined && reason !== PODS_MISSING && reason !== TIME_LIMIT_EXCEEDED;
  const isOwnMaster = (controllerOf(job)?.kind ?? "CronJob") === "CronJob";
  if (!mustWait || !isOwnMaster || isMarked(job) || !job.spec.activeDeadlineSeconds || podsWantedBy(job) === 0)
    return undefined;
  return { metadata: { annotations: { [SUSPENDED_BY_QUEUE]: "true" } }, spec: { suspend: true } };
}
