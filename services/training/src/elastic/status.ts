import type { Problem } from "@remuda/core/controller";
import { type AITrainingJob, type AITrainingJobStatus, type Lifecycle, timestamp } from "@remuda/core/resources";
import { firstPodProblem, type StatusUpdate } from "@remuda/core/workload";
import { byRole, type Ending, recordOf, restartsOf } from "./record.ts";
import { isDone, type Replica } from "./replicas.ts";
import { backoffEnds } from "./restarts.ts";
import type { Role } from "./spec.ts";

/** One of the original operator's phases, and why the job is in it. */
interface Stage extends Problem {
  phase: string;
}

const LONGEST_HISTORY = 32;

export type Update = StatusUpdate<AITrainingJob>;

/** The status of a job that has not ended. `job.status` already holds this reconcile's decisions. */
export function liveStatus(
  job: AITrainingJob,
  roles: readonly Role[],
  replicas: readonly Replica[],
  now: Date,
): Update {
  const { phase, reason, message } = stageOf(job, replicas, now);
  const counted: AITrainingJobStatus = {
    ...job.status,
    replicaStatuses: replicaStatuses(job, roles, replicas),
    RestartCount: byRole(roles, (role) => restartsOf(job, role)),
  };
  const status = (lifecycle: Lifecycle): AITrainingJobStatus => {
    const startRunningTime = counted.startRunningTime ?? (lifecycle.phase === "Running" ? timestamp(now) : undefined);
    const waits = lifecycle.phase === "Queued" && !counted.restart;
    return inPhase({ ...counted, startRunningTime }, waits ? "Pending" : phase, lifecycle, now);
  };
  return { phase: phase === "Running" ? "Running" : "Pending", reason, message, status };
}

/** The status of a job whose ending is decided. It is final once no pod is left to wait for. */
export function endingStatus(job: AITrainingJob, ending: Ending, final: boolean, now: Date): Update {
  const { restart: _, RestartReplicaName: __, ...before } = job.status ?? {};
  const { reason, message } = ending;
  if (!final) {
    const phase = before.lifecycle?.phase === "Queued" ? "Queued" : undefined;
    const status: Update["status"] = (lifecycle) => inPhase({ ...before, ending }, "Terminating", lifecycle, now);
    return { phase, reason, message, status };
  }

  const endTime = before.endTime ?? timestamp(now);
  const counts = Object.entries(before.replicaStatuses ?? {});
  const ended = counts.map(([role, { succeeded, failed }]) => [role, { succeeded, failed }]);
  const status = { ...before, ending, endTime, replicaStatuses: Object.fromEntries(ended) };
  return {
    phase: ending.phase === "Succeed" ? "Succeeded" : "Failed",
    reason,
    message,
    happened: ending.phase === "Preempted" ? "preempted" : undefined,
    since: endTime,
    status: (lifecycle) => inPhase(status, ending.phase, lifecycle, now),
  };
}

/** The status of a job whose pods cannot be looked at, because of an error or an invalid spec. */
export function unchangedStatus(before: AITrainingJobStatus = {}, problem: Problem | undefined, now: Date): Update {
  if (before.ending) return { reason: before.ending.reason, message: before.ending.message };
  const status = (lifecycle: Lifecycle): AITrainingJobStatus =>
    lifecycle.phase === "Queued"
      ? inPhase({ ...before, replicaStatuses: undefined }, "Pending", lifecycle, now)
      : inPhase(before, before.phase || "Pending", lifecycle, now);
  return { problem, status };
}

/** The roles' records with the indexes that have ended, which then stay ended even if their pods are removed. */
export function outcomes(
  job: AITrainingJob,
  roles: readonly Role[],
  replicas: readonly Replica[],
): AITrainingJobStatus["roles"] {
  return byRole(roles, (role) => {
    const indexes = (is: Replica["state"]["is"]): number[] | undefined => {
      const found = replicas.filter((replica) => replica.role === role && replica.state.is === is);
      return found.length > 0 ? found.map(({ index }) => index) : undefined;
    };
    const ended = { succeeded: indexes("succeeded"), failed: indexes("failed"), lost: indexes("lost") };
    return { ...recordOf(job, role), ...ended };
  });
}

function stageOf(job: AITrainingJob, replicas: readonly Replica[], now: Date): Stage {
  const { restart, phase: before } = job.status ?? {};
  if (restart) return { phase: "Terminating", reason: restart.reason, message: restart.message };
  if (replicas.length === 0) return { phase: "Pending", reason: "NoReplicas", message: "every role has 0 replicas" };
  if (replicas.every(isDone)) {
    const message = "every pod has ended, and neither a completePolicy nor a failPolicy is met";
    return { phase: "Running", reason: "NoPolicyMet", message };
  }

  const late = replicas.filter((replica) => replica.state.is !== "running" && !isDone(replica));
  // A restart passes through Restarting however fast its pods start.
  if (late.length === 0 && before !== "Terminating")
    return { phase: "Running", reason: "Running", message: "every pod has started" };
  const problem = firstPodProblem(late.flatMap(({ pod }) => pod ?? []));
  const waiting = (phase: string, message: string): Stage => ({ phase, reason: phase, message, ...problem });
  if (before === "Terminating" || before === "Restarting") {
    const until = backoffEnds(job);
    if (until <= now.getTime()) return waiting("Restarting", "waiting for the new pods to start");
    const message = `it keeps failing, so its new pods wait until ${timestamp(new Date(until))}`;
    return { phase: "Restarting", reason: "BackOff", message };
  }
  return late.every(({ state }) => state.is === "scheduled")
    ? waiting("Creating", "waiting for containers to start")
    : waiting("Pending", "waiting for pods to be scheduled");
}

export function replicaStatuses(
  job: AITrainingJob,
  roles: readonly Role[],
  replicas: readonly Replica[],
): AITrainingJobStatus["replicaStatuses"] {
  return byRole(roles, (role) => tally(replicas, role, restartsOf(job, role) > 0));
}

function tally(replicas: readonly Replica[], role: Role, restarted: boolean): Record<string, number> {
  const waiting = (column: string): string => (restarted ? "restarting" : column);
  const columns = {
    absent: undefined,
    pending: waiting("pending"),
    scheduled: waiting("scheduled"),
    running: "active",
    succeeded: "succeeded",
    failed: "failed",
    lost: "failed",
  };
  const counts: Record<string, number> = {};
  for (const replica of replicas) {
    const column = replica.role === role && columns[replica.state.is];
    if (column) counts[column] = (counts[column] ?? 0) + 1;
  }
  return counts;
}

/** Sets `status.phase`, which has the original operator's values, and its history in `status.conditions`. */
function inPhase(status: AITrainingJobStatus, phase: string, lifecycle: Lifecycle, now: Date): AITrainingJobStatus {
  return {
    ...status,
    phase,
    conditions: history(status.conditions ?? [], phase, lifecycle.message ?? "", timestamp(now)),
    startTime: status.startTime ?? timestamp(now),
  };
}

type History = NonNullable<AITrainingJobStatus["conditions"]>;

function history(before: History, phase: string, message: string, time: string): History {
  const last = before.at(-1);
  if (last?.type === phase) return [...before.slice(0, -1), { ...last, message }];
  const entry = { type: phase, status: "True", reason: `TrainingJob${phase}`, message };
  return [
    ...before.slice(1 - LONGEST_HISTORY).map((past) => ({ ...past, status: "False" })),
    { ...entry, lastProbeTime: time, lastTransitionTime: time },
  ];
}
