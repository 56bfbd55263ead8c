import {
  type AITrainingJob,
  type AITrainingJobStatus,
  advance,
  clip,
  type Phase,
  type Standing,
  timestamp,
} from "@remuda/core/resources";
import { firstPodProblem } from "@remuda/core/workload";
import { isDone, type Member } from "./members.ts";
import { byRole, type Cause, type Ending, recordOf, restartsOf } from "./record.ts";
import { backoffEnds } from "./restarts.ts";
import type { Role } from "./spec.ts";

/** A phase in the original operator's words, and why the job is in it. */
interface Stage extends Cause {
  phase: string;
}

const LONGEST_HISTORY = 32;

/** The status of a job that has not ended. `job.status` already holds this turn's decisions. */
export function liveStatus(
  job: AITrainingJob,
  roles: readonly Role[],
  members: readonly Member[],
  standing: Partial<Standing>,
  now: Date,
): AITrainingJobStatus {
  const stage = stageOf(job, members, standing, now);
  const running = stage.phase === "Running";
  const counted: AITrainingJobStatus = {
    ...job.status,
    replicaStatuses: byRole(roles, (role) => tally(members, role, restartsOf(job, role) > 0)),
    RestartCount: byRole(roles, (role) => restartsOf(job, role)),
    startRunningTime: job.status?.startRunningTime ?? (running ? timestamp(now) : undefined),
  };
  return staged(counted, stage, { phase: running ? "Running" : "Pending", ...standing }, now);
}

/** The status of a job whose ending is decided. It is final once no pod is left to wait for. */
export function endingStatus(job: AITrainingJob, ending: Ending, final: boolean, now: Date): AITrainingJobStatus {
  const { restart: _, RestartReplicaName: __, ...before } = job.status ?? {};
  const status = { ...before, ending };
  const { queue, gpus, phase } = before.lifecycle ?? {};
  if (!final) return staged(status, { ...ending, phase: "Terminating" }, { phase: livePhase(phase), queue, gpus }, now);

  const endTime = before.endTime ?? timestamp(now);
  const standing: Standing = {
    phase: ending.phase === "Succeed" ? "Succeeded" : "Failed",
    happened: ending.phase === "Preempted" ? "preempted" : undefined,
    since: endTime,
    queue,
    gpus,
  };
  const ended = Object.entries(before.replicaStatuses ?? {}).map(([role, { succeeded, failed }]) => [
    role,
    { succeeded, failed },
  ]);
  return staged({ ...status, endTime, replicaStatuses: Object.fromEntries(ended) }, ending, standing, now);
}

/** The status as it was, telling of what keeps the controller from going on. */
export function troubledStatus(status: AITrainingJobStatus = {}, problem: Cause, now: Date): AITrainingJobStatus {
  if (status.ending) return status;
  const { queue, gpus, phase } = status.lifecycle ?? {};
  return staged(
    status,
    { phase: status.phase || "Pending", ...problem },
    { phase: livePhase(phase), queue, gpus },
    now,
  );
}

/** The roles' records with the members that have ended, who then stay ended even if their pods are removed. */
export function outcomes(
  job: AITrainingJob,
  roles: readonly Role[],
  members: readonly Member[],
): AITrainingJobStatus["roles"] {
  return byRole(roles, (role) => {
    const indexes = (is: Member["state"]["is"]): number[] | undefined => {
      const found = members.filter((member) => member.role === role && member.state.is === is);
      return found.length > 0 ? found.map(({ index }) => index) : undefined;
    };
    return {
      ...recordOf(job, role),
      succeeded: indexes("succeeded"),
      failed: indexes("failed"),
      lost: indexes("lost"),
    };
  });
}

function livePhase(phase: string | undefined): Phase {
  return phase === "Running" || phase === "Queued" ? phase : "Pending";
}

function stageOf(job: AITrainingJob, members: readonly Member[], standing: Partial<Standing>, now: Date): Stage {
  const { restart, phase: before } = job.status ?? {};
  if (restart) return { phase: "Terminating", reason: restart.reason, message: restart.message };
  if (standing.phase === "Queued") return { phase: "Pending", reason: "Queued", message: "" };
  if (members.length === 0) return { phase: "Pending", reason: "NoReplicas", message: "every role has 0 replicas" };
  if (members.every(isDone)) {
    const message = "every pod has ended, and neither a completePolicy nor a failPolicy is met";
    return { phase: "Running", reason: "NoPolicyMet", message };
  }

  const late = members.filter((member) => member.state.is !== "running" && !isDone(member));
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

function tally(members: readonly Member[], role: Role, restarted: boolean): Record<string, number> {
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
  for (const member of members) {
    const column = member.role === role && columns[member.state.is];
    if (column) counts[column] = (counts[column] ?? 0) + 1;
  }
  return counts;
}

function staged(status: AITrainingJobStatus, stage: Stage, standing: Standing, now: Date): AITrainingJobStatus {
  const lifecycle = advance(status.lifecycle, { reason: stage.reason, message: stage.message, ...standing }, now);
  return {
    ...status,
    phase: stage.phase,
    conditions: history(status.conditions ?? [], stage.phase, clip(standing.message ?? stage.message), timestamp(now)),
    startTime: status.startTime ?? timestamp(now),
    lifecycle,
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
