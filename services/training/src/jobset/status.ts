import {
  type ConditionUpdate,
  findCondition,
  type JobSet,
  type JobSetStatus,
  type Lifecycle,
  setConditions,
} from "@remuda/core/resources";
import type { StatusUpdate } from "@remuda/core/workload";
import { endingOf, hasEnded } from "../engine/ending.ts";
import type { Change, Run, RunState } from "../engine/run.ts";
import type { Layout } from "../template/outline.ts";

const RESTARTING = "RestartingJobSet";

/** A JobSet as the engine sees it. */
export function runOf(jobSet: JobSet): Run {
  const { replicatedJobsStatus, ...status } = jobSet.status ?? {};
  if (status.attempt !== undefined) return { ...jobSet, status: { ...status, jobsStatus: replicatedJobsStatus } };
  // JobSet's operator records a restart beside the counts from before it, so what has succeeded is counted anew.
  const jobsStatus = replicatedJobsStatus?.map((counts) => (hasEnded(status) ? counts : { ...counts, succeeded: 0 }));
  return { ...jobSet, status: { ...status, jobsStatus, attempt: status.restarts ?? 0 } };
}

/** A change as the fields and conditions that JobSet's clients read. */
export function updateOf(change: Change, layout: Layout | undefined, now: Date): StatusUpdate<JobSet> {
  const { state, restart: _, ...update } = change;
  const status = (lifecycle: Lifecycle): JobSetStatus => {
    const { jobsStatus, resumeTime: _, ...shared } = state;
    const ending = endingOf(change);
    const terminalState = ending && (ending.phase === "Failed" ? "Failed" : "Completed");
    const wanted: ConditionUpdate[] =
      ending && terminalState
        ? [{ ...ending, type: terminalState, status: true }, notRestarting(`JobSet${terminalState}`, ending.message)]
        : [suspension(lifecycle), ...restarting(change, lifecycle, layout), ...startup(state, lifecycle, layout)];
    // As in JobSet, a condition that has never been true is left out.
    const shown = wanted.filter(({ type, status }) => status || findCondition(state.conditions, type));
    const conditions = setConditions(state.conditions, shown, now);
    return {
      ...(terminalState && { terminalState }),
      ...shared,
      restarts: state.restarts ?? 0,
      replicatedJobsStatus: jobsStatus,
      conditions: conditions.length > 0 ? conditions : undefined,
    };
  };
  return { ...update, status };
}

function suspension({ phase }: Lifecycle): ConditionUpdate {
  if (phase === "Suspended")
    return { type: "Suspended", status: true, reason: "SuspendedJobs", message: "spec.suspend is true" };
  return { type: "Suspended", status: false, reason: "ResumeJobs", message: "spec.suspend is no longer true" };
}

function notRestarting(reason: string, message: string): ConditionUpdate {
  return { type: RESTARTING, status: false, reason, message };
}

function restarting({ state, restart, message }: Change, { phase }: Lifecycle, layout?: Layout): ConditionUpdate[] {
  if (phase === "Suspended") return [notRestarting("JobSetSuspended", "spec.suspend is true")];
  if (restart) {
    const reason = restart.rule === undefined ? "DefaultFailurePolicy" : `FailurePolicy_${restart.rule}`;
    return [{ type: RESTARTING, status: true, reason, message }];
  }
  return layout && areUp(state, layout) ? [notRestarting("JobsReady", "every Job is ready")] : [];
}

function startup(state: RunState, { phase }: Lifecycle, layout: Layout | undefined): ConditionUpdate[] {
  if (layout?.spec.startupPolicy?.startupPolicyOrder !== "InOrder") return [];
  if (phase === "Suspended" || phase === "Queued") return [];
  const isDone = areUp(state, layout);
  const message = isDone ? "every replicated job has started" : "the replicated jobs are starting in order";
  const reason = isDone ? "InOrderStartupPolicyCompleted" : "InOrderStartupPolicyInProgress";
  return [
    { type: "StartupPolicyInProgress", status: !isDone, reason, message },
    { type: "StartupPolicyCompleted", status: isDone, reason, message },
  ];
}

function areUp({ jobsStatus = [] }: RunState, { groups }: Layout): boolean {
  const up = new Map(jobsStatus.map(({ name, ready, succeeded }) => [name, ready + succeeded]));
  return groups.every(({ name, replicas }) => (up.get(name) ?? 0) >= replicas);
}
