import {
  controllerOf,
  isDeleting,
  isTrue,
  type Job,
  type Pod,
  type TrainJob,
  type TrainJobGroupStatus,
} from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { ATTEMPT, GROUP_NAME, RESTART_ATTEMPT } from "../template/names.ts";
import type { Dependency, Group } from "../template/outline.ts";

export interface GroupProgress {
  group: Group;
  /** Those of the present attempt. */
  jobs: readonly Job[];
  counts: TrainJobGroupStatus;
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
export const groupOf = ({ metadata }: Job): string | undefined => metadata.labels?.[GROUP_NAME];

/** The attempt that a Job was made for. One that JobSet made has no annotation, so its restart count serves. */
export function attemptOf({ metadata }: Job): number {
  return Number(metadata.annotations?.[ATTEMPT] ?? metadata.labels?.[RESTART_ATTEMPT] ?? 0);
}

/** `seen` holds the Jobs that the TrainJob controls, and all pods that carry its name. */
export function progressOf(
  { status }: TrainJob,
  groups: readonly Group[],
  seen: Pick<Progress, "jobs" | "pods">,
): Progress {
  const recorded = new Map(status?.jobsStatus?.map(({ name, succeeded }) => [name, succeeded]));
  const settled = new Set(
    groups.filter(({ name, replicas }) => (recorded.get(name) ?? 0) >= replicas).map(({ name }) => name),
  );
  const stays = (job: Job): boolean =>
    !isDeleting(job) &&
    (attemptOf(job) === (status?.attempt ?? 0) ||
      (isComplete(job) && (groups.length === 0 || settled.has(groupOf(job) ?? ""))));
  const jobs = seen.jobs.filter(stays);
  const going = seen.jobs.filter((job) => !stays(job));

  const progress = new Map<string, GroupProgress>();
  for (const group of groups) {
    const inGroup = (job: Job): boolean => groupOf(job) === group.name;
    const own = jobs.filter(inGroup);
    const counts = countsOf(group.name, own, going.filter(inGroup));
    if (settled.has(group.name)) counts.succeeded = group.replicas;
    const complete = counts.succeeded >= group.replicas;
    const awaits = own.length > 0 || complete ? [] : group.dependsOn.filter((on) => !isMet(on, progress.get(on.name)));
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

/** Whether every Job of the group is ready or has succeeded. */
export function isUp({ group, counts }: GroupProgress): boolean {
  return counts.ready + counts.succeeded >= group.replicas;
}

function isMet({ status }: Dependency, other: GroupProgress | undefined): boolean {
  return other !== undefined && (status === "Complete" ? other.complete : isUp(other));
}

/** A Job that is being stopped is active until it is gone: Kueue waits for that before it hands on the quota. */
export function countsOf(name: string, jobs: readonly Job[], going: readonly Job[]): TrainJobGroupStatus {
  const unfinished = jobs.filter((job) => !isOver(job));
  const hasPods = ({ status }: Job): boolean => Boolean(status?.active || status?.terminating);
  const isReady = ({ spec: { parallelism = 1, completions = parallelism }, status }: Job): boolean =>
    (status?.ready ?? 0) + (status?.succeeded ?? 0) >= Math.min(parallelism, completions);
  return {
    name,
    ready: unfinished.filter(isReady).length,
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
    return startTime !== undefined && !job.spec.suspend && !isOver(job) && present < (job.spec.parallelism ?? 1);
  };
  return jobs.filter(isShort).sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))[0];
}
