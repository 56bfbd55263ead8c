import {
  findCondition,
  isTrue,
  type LifecycleUpdate,
  type TrainJob,
  type TrainJobStatus,
  timestamp,
} from "@remuda/core/resources";
import type { StatusUpdate } from "@remuda/core/workload";
import { type Group, isInitializer, type Outline } from "../template/outline.ts";
import { applyPolicies } from "./policies.ts";
import { isOver, type Progress } from "./progress.ts";
import { type Ending, ended, statusUpdate } from "./status.ts";

export const SUSPENDED: LifecycleUpdate = { phase: "Suspended", reason: "Suspended", message: "spec.suspend is true" };

/**
 * The status to write if the job ends now or its Jobs must be replaced. Nothing is done to a Job in that reconcile: the next
 * one acts on what was recorded, so a crash can neither lose the decision nor make it twice.
 */
export function endOrReplace(
  job: TrainJob,
  outline: Outline | undefined,
  progress: Progress,
  now: Date,
): StatusUpdate<TrainJob> | undefined {
  const { spec, status } = job;
  const end = (ending: Ending): StatusUpdate<TrainJob> =>
    ended(withCounts(status, progress), ending, outline?.spec.ttlSecondsAfterFinished, now);
  const decision = outline && applyPolicies(outline.spec, progress, status);
  if (decision?.action === "succeed") {
    return end({ phase: "Succeeded", reason: "AllJobsCompleted", message: "its Jobs have completed" });
  }
  if (decision?.action === "fail") return end({ phase: "Failed", reason: decision.reason, message: decision.message });

  const wasSuspended = isTrue(status?.conditions, "Suspended");
  if (!wasSuspended && (deadlineOf(job) ?? Infinity) <= now.getTime()) {
    const message = `it did not finish within activeDeadlineSeconds (${spec.activeDeadlineSeconds})`;
    return end({ phase: "Failed", reason: "DeadlineExceeded", message });
  }
  if (decision) return restarted(job, progress, decision, now);

  const stillRuns = progress.jobs.some((each) => !each.spec.suspend && !isOver(each));
  if (spec.suspend && (!wasSuspended || stillRuns)) return statusUpdate(interrupted(job, progress), SUSPENDED, now);
  if (!spec.suspend && wasSuspended) {
    const resumed: LifecycleUpdate = { phase: "Pending", reason: "Resumed", message: "starting all ranks again" };
    return statusUpdate({ ...interrupted(job, progress), resumeTime: timestamp(now) }, resumed, now);
  }
  return undefined;
}

/** When `activeDeadlineSeconds` runs out, in epoch milliseconds. It follows from the object, so a new leader agrees. */
export function deadlineOf(job: TrainJob): number | undefined {
  const { activeDeadlineSeconds, suspend } = job.spec;
  if (activeDeadlineSeconds === undefined || suspend) return undefined;
  return Date.parse(resumeTimeOf(job) ?? job.metadata.creationTimestamp) + activeDeadlineSeconds * 1000;
}

/** When the job was last resumed. Trainer kept that in the `Suspended` condition, which an adopted job may still have. */
export function resumeTimeOf({ status }: TrainJob): string | undefined {
  const suspended = findCondition(status?.conditions, "Suspended");
  return suspended?.status === "False" ? suspended.lastTransitionTime : status?.resumeTime;
}

/** The status with `jobsStatus` brought up to date. */
export function withCounts(status: TrainJobStatus | undefined, { groups }: Progress): TrainJobStatus {
  return { ...status, jobsStatus: groups.length > 0 ? groups.map(({ counts }) => counts) : status?.jobsStatus };
}

/**
 * Begins a new attempt at no cost to the restart budget. A finished step, such as an initializer, stays finished. A
 * rank that finished before its peers runs again, because they could not do without it.
 */
export function interrupted(job: TrainJob, progress: Progress): TrainJobStatus {
  const isStep = (group: Group): boolean =>
    isInitializer(group) ||
    progress.groups.some((other) =>
      other.group.dependsOn.some((on) => on.name === group.name && on.status === "Complete"),
    );
  return nextAttempt(job, progress, isStep);
}

function restarted(
  job: TrainJob,
  progress: Progress,
  cause: { counted: boolean; message: string },
  now: Date,
): StatusUpdate<TrainJob> {
  const { restarts = 0, restartsCountTowardsMax = 0 } = job.status ?? {};
  const status = {
    ...nextAttempt(job, progress, () => false),
    restarts: restarts + 1,
    restartsCountTowardsMax: restartsCountTowardsMax + (cause.counted ? 1 : 0),
  };
  const restarting: LifecycleUpdate = { phase: "Pending", reason: "Restarting", message: cause.message };
  return statusUpdate(status, { ...(job.spec.suspend ? SUSPENDED : restarting), happened: "restarted" }, now);
}

function nextAttempt({ status }: TrainJob, progress: Progress, keeps: (group: Group) => boolean): TrainJobStatus {
  const groups = progress.groups.map((each) =>
    each.complete && keeps(each.group)
      ? each
      : { ...each, counts: { ...each.counts, ready: 0, succeeded: 0, failed: 0, suspended: 0 } },
  );
  return { ...withCounts(status, { ...progress, groups }), attempt: (status?.attempt ?? 0) + 1, lastCrash: undefined };
}
