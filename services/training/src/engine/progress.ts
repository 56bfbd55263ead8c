import { controllerOf, groupBy, isDeleting, isTrue, type Job, type JobCounts, type Pod } from "@remuda/core/resources";
import { isPodFinished, jobResult } from "@remuda/core/workload";
import { ATTEMPT, GROUP_NAME, JOB_INDEX, JOB_RESTART_ATTEMPT, RESTART_ATTEMPT } from "../template/names.ts";
import type { Dependency, Group } from "../template/outline.ts";
import type { Run } from "./run.ts";

export interface GroupProgress {
  group: Group;
  /** Those of the present attempt. */
  jobs: readonly Job[];
  counts: JobCounts;
  /** It stays true when the Jobs are deleted, so that nothing that has succeeded runs again. */
  complete: boolean;
  /** The dependencies that keep its Jobs from being made. */
  awaits: readonly Dependency[];
}

export interface Progress {
  groups: readonly GroupProgress[];
  /** The Jobs that stay, and their pods. */
  jobs: readonly Job[];
  pods: readonly Pod[];
  /** What is left of earlier attempts, or of an earlier job of this name. No Job is made until it is gone. */
  leftovers: readonly (Job | Pod)[];
}

export const isComplete = ({ status }: Job): boolean => isTrue(status?.conditions, "Complete");
export const isFailed = ({ status }: Job): boolean => isTrue(status?.conditions, "Failed");
export const isOver = (job: Job): boolean => isComplete(job) || isFailed(job);
export const isRunning = (job: Job): boolean => !isOver(job) && !job.spec.suspend;
export const hasPods = ({ status }: Job): boolean => Boolean(status?.active || status?.terminating);
export const indexOf = ({ metadata }: Job): number => Number(metadata.labels?.[JOB_INDEX] ?? 0);
export const groupOf = ({ metadata }: Job): string | undefined => metadata.labels?.[GROUP_NAME];

/** The attempt that a Job was made for. One that JobSet made has no annotation, so its restart count serves. */
export function attemptOf({ metadata }: Job): number {
  return Number(metadata.annotations?.[ATTEMPT] ?? metadata.labels?.[RESTART_ATTEMPT] ?? 0);
}

/** `seen` holds the Jobs that the run controls, and all pods that carry its name. */
export function progressOf({ status }: Run, groups: readonly Group[], seen: Pick<Progress, "jobs" | "pods">): Progress {
  const recorded = new Map(status?.jobsStatus?.map((counts) => [counts.name, counts]));
  const isCurrent = (job: Job): boolean => {
    const restarts = recorded.get(groupOf(job) ?? "")?.jobRestarts?.[indexOf(job)] ?? 0;
    const ownRestarts = Number(job.metadata.labels?.[JOB_RESTART_ATTEMPT] ?? 0);
    return attemptOf(job) === (status?.attempt ?? 0) && ownRestarts >= restarts;
  };
  const earlier = seen.jobs.filter((job) => isComplete(job) && !isCurrent(job));
  const carried = new Set(groups.length === 0 ? earlier : recordedAsComplete(earlier, recorded));
  const stays = (job: Job): boolean => !isDeleting(job) && (isCurrent(job) || carried.has(job));
  const jobs = seen.jobs.filter(stays);
  const going = seen.jobs.filter((job) => !stays(job));

  const progress = new Map<string, GroupProgress>();
  for (const group of groups) {
    const inGroup = (job: Job): boolean => groupOf(job) === group.name;
    const own = jobs.filter(inGroup);
    const before = recorded.get(group.name);
    const counts = { ...before, ...countsOf(group.name, own, going.filter(inGroup), group.minPods) };
    if ((before?.succeeded ?? 0) >= group.replicas) counts.succeeded = group.replicas;
    const complete = counts.succeeded >= group.replicas;
    const hasStarted = complete || own.some((job) => isRunning(job) || (isOver(job) && isCurrent(job)));
    const awaits = hasStarted ? [] : group.dependsOn.filter((on) => !isMet(on, progress.get(on.name)));
    progress.set(group.name, { group, jobs: own, counts, complete, awaits });
  }

  const owners = new Set(jobs.map(({ metadata }) => metadata.uid));
  const isOurs = (pod: Pod): boolean => owners.has(controllerOf(pod)?.uid ?? "");
  return {
    groups: [...progress.values()],
    jobs,
    pods: seen.pods.filter(isOurs),
    leftovers: [...seen.pods.filter((pod) => !isOurs(pod) && !isPodFinished(pod)), ...going],
  };
}

/** Of an earlier attempt's complete Jobs, those that the status had counted. One that completed as it was stopped has not done its work. */
function recordedAsComplete(jobs: readonly Job[], recorded: ReadonlyMap<string, JobCounts>): Job[] {
  const byEnd = (a: Job, b: Job): number => (jobResult(a)?.at ?? 0) - (jobResult(b)?.at ?? 0);
  return [...groupBy(jobs, groupOf)].flatMap(([name = "", own]) =>
    own.sort(byEnd).slice(0, recorded.get(name)?.succeeded ?? 0),
  );
}

/** Whether every Job of the group is ready or has succeeded. */
export function isUp({ group, counts }: GroupProgress): boolean {
  return counts.ready + counts.succeeded >= group.replicas;
}

function isMet({ status }: Dependency, other: GroupProgress | undefined): boolean {
  return other !== undefined && (status === "Complete" ? other.complete : isUp(other));
}

/** A Job that is being stopped is active until it is gone: Kueue waits for that before it hands on the quota. */
export function countsOf(name: string, jobs: readonly Job[], going: readonly Job[], minPods?: number): JobCounts {
  const unfinished = jobs.filter((job) => !isOver(job));
  const isReady = (job: Job): boolean =>
    (job.status?.ready ?? 0) + (job.status?.succeeded ?? 0) >= (minPods ?? podsAtOnce(job));
  return {
    name,
    ready: jobs.filter(isRunning).filter(isReady).length,
    succeeded: jobs.filter(isComplete).length,
    failed: jobs.filter(isFailed).length,
    active: [
      ...unfinished.filter(hasPods),
      ...going.filter((job) => !isOver(job) && (hasPods(job) || !job.spec.suspend)),
    ].length,
    suspended: unfinished.filter(({ spec }) => spec.suspend).length,
  };
}

/** A Job that the Job controller has taken up, and that still lacks pods. */
export function shortOfPods({ jobs }: Progress): Job | undefined {
  const isShort = (job: Job): boolean => {
    const { startTime, active = 0, succeeded = 0, terminating = 0 } = job.status ?? {};
    const present = active + succeeded + terminating;
    return startTime !== undefined && isRunning(job) && present < podsAtOnce(job);
  };
  return jobs.filter(isShort).sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))[0];
}

function podsAtOnce({ spec: { parallelism = 1, completions = parallelism } }: Job): number {
  return Math.min(parallelism, completions);
}
