import {
  type FirstFailure,
  findCondition,
  isTrue,
  type Job,
  type LifecycleUpdate,
  timestamp,
} from "@remuda/core/resources";
import { afterInterruption, timeLimitFailure } from "@remuda/core/workload";
import { type Group, isInitializer, type Layout } from "../template/outline.ts";
import { interruptionsAfterStop, overspent, restartsInPlace } from "./in-place.ts";
import { cardFailure, type Interruption, withoutFalseSuccess } from "./interruptions.ts";
import { applyPolicies, type Restart } from "./policies.ts";
import { type GroupProgress, groupOf, indexOf, isRunning, type Progress } from "./progress.ts";
import { type Change, keepsProgress, type Run, type RunState } from "./run.ts";

export const SUSPENDED: LifecycleUpdate = { phase: "Suspended", reason: "Suspended", message: "spec.suspend is true" };

/** What is known of why pods have ended, beside what their Jobs say. */
export interface Causes {
  interruption?: Interruption | undefined;
  failure?: FirstFailure | undefined;
}

/**
 * The change to store if the run ends now or Jobs must be replaced. Nothing is done to a Job in that reconcile: the next
 * one acts on what was recorded, so a crash can neither lose the decision nor make it twice.
 */
export function endOrReplace(
  run: Run,
  layout: Layout | undefined,
  progress: Progress,
  now: Date,
  causes: Causes = {},
): Change | undefined {
  const { spec, status } = run;
  const state = withCounts(status, progress);
  const fail = (reason: string, message: string): Change => ({ state, phase: "Failed", reason, message });
  const interruption = causes.interruption ?? cardFailure(progress, causes.failure);
  if (interruption && !timeLimitFailure(status?.lifecycle)) return restartedAfter(interruption, run, progress);

  const decision = layout && applyPolicies(layout.spec, progress, status, causes.failure);
  if (decision?.action === "succeed") {
    return { state, phase: "Succeeded", reason: "AllJobsCompleted", message: "its Jobs have completed" };
  }
  if (decision?.action === "fail") return fail(decision.reason, decision.message);
  const excess = layout && restartsInPlace(layout) && overspent(layout, status, progress);
  if (excess) return fail("ReachedMaxRestarts", excess);

  const wasSuspended = isTrue(status?.conditions, "Suspended");
  if (!wasSuspended && (deadlineOf(run) ?? Infinity) <= now.getTime()) {
    return fail("DeadlineExceeded", `it did not finish within activeDeadlineSeconds (${spec.activeDeadlineSeconds})`);
  }
  const overrun = timeLimitFailure(status?.lifecycle);
  if (overrun) return fail(overrun.reason, overrun.message);
  if (decision)
    return decision.only ? jobRestarted(run, progress, decision, decision.only) : restarted(run, progress, decision);

  const resumed = { phase: "Pending", reason: "Resumed" } as const;
  if (keepsProgress(run)) {
    if (Boolean(spec.suspend) === wasSuspended) return undefined;
    if (wasSuspended) return { state, ...resumed, message: "resuming its Jobs" };
    return { state: { ...state, inPlaceInterruptions: interruptionsAfterStop(status, progress) }, ...SUSPENDED };
  }
  if (spec.suspend && (!wasSuspended || progress.jobs.some(isRunning))) {
    return { state: interrupted(run, progress), ...SUSPENDED };
  }
  if (!spec.suspend && wasSuspended) {
    const next = { ...interrupted(run, progress), resumeTime: timestamp(now) };
    return { state: next, ...resumed, message: "starting all ranks again" };
  }
  return undefined;
}

/** When `activeDeadlineSeconds` runs out, in epoch milliseconds. It follows from the object, so a new leader agrees. */
export function deadlineOf(run: Run): number | undefined {
  const { activeDeadlineSeconds, suspend } = run.spec;
  if (activeDeadlineSeconds === undefined || suspend) return undefined;
  return Date.parse(resumeTimeOf(run) ?? run.metadata.creationTimestamp) + activeDeadlineSeconds * 1000;
}

/** When the run was last resumed. Trainer kept that in the `Suspended` condition, which an adopted job may still have. */
export function resumeTimeOf({ status }: Run): string | undefined {
  const suspended = findCondition(status?.conditions, "Suspended");
  return suspended?.status === "False" ? suspended.lastTransitionTime : status?.resumeTime;
}

/** The state with `jobsStatus` brought up to date. */
export function withCounts(state: RunState | undefined, { groups }: Progress): RunState {
  return { ...state, jobsStatus: groups.length > 0 ? groups.map(({ counts }) => counts) : state?.jobsStatus };
}

/**
 * Begins a new attempt at no cost to the restart budget. A finished step, such as an initializer, stays finished. In a
 * TrainJob, a rank that finished before its peers runs again, because they could not do without it.
 */
export function interrupted(run: Run, progress: Progress): RunState {
  const isStep = (group: Group): boolean =>
    isInitializer(group) ||
    progress.groups.some((other) =>
      other.group.dependsOn.some((on) => on.name === group.name && on.status === "Complete"),
    );
  const next = nextAttempt(run, progress, ({ group, complete }) => keepsProgress(run) || (complete && isStep(group)));
  return { ...next, inPlaceInterruptions: interruptionsAfterStop(run.status, progress) };
}

function restartedAfter(interruption: Interruption, run: Run, seen: Progress): Change {
  const progress = withoutFalseSuccess(seen, interruption);
  const update = afterInterruption(run, interruption);
  return {
    ...update,
    state: update.phase === "Failed" ? withCounts(run.status, progress) : interrupted(run, progress),
  };
}

function restarted(run: Run, progress: Progress, { counted, message, rule }: Restart): Change {
  const { restarts = 0, restartsCountTowardsMax = 0 } = run.status ?? {};
  const state = {
    ...nextAttempt(run, progress, () => false),
    restarts: restarts + 1,
    restartsCountTowardsMax: restartsCountTowardsMax + (counted ? 1 : 0),
  };
  const restarting: LifecycleUpdate = { phase: "Pending", reason: "Restarting", message };
  return { state, ...(run.spec.suspend ? SUSPENDED : restarting), happened: "restarted", restart: { rule } };
}

/** Raises one Job's restart count, by which that Job becomes a leftover. The phase stays as it is. */
function jobRestarted(run: Run, progress: Progress, { counted, message }: Restart, job: Job): Change {
  const groups = progress.groups.map((each) => {
    const { group, counts } = each;
    if (group.name !== groupOf(job)) return each;
    const raised = (list: readonly number[] = []): number[] =>
      Array.from({ length: group.replicas }, (_, index) => (list[index] ?? 0) + (index === indexOf(job) ? 1 : 0));
    const spent = counted && { jobRestartsCountTowardsMax: raised(counts.jobRestartsCountTowardsMax) };
    return {
      ...each,
      counts: { ...counts, failed: counts.failed - 1, jobRestarts: raised(counts.jobRestarts), ...spent },
    };
  });
  const state = withCounts(run.status, { ...progress, groups });
  return { state, ...(run.spec.suspend ? SUSPENDED : { reason: "Restarting", message }), happened: "restarted" };
}

/** The complete Jobs of a group outlive the attempt if `keeps` says so. */
function nextAttempt({ status }: Run, progress: Progress, keeps: (group: GroupProgress) => boolean): RunState {
  const groups = progress.groups.map((each) => {
    const succeeded = keeps(each) ? each.counts.succeeded : 0;
    return { ...each, counts: { ...each.counts, ready: 0, succeeded, failed: 0, suspended: 0 } };
  });
  return { ...withCounts(status, { ...progress, groups }), attempt: (status?.attempt ?? 0) + 1, lastCrash: undefined };
}
