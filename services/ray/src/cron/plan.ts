import { isDeleting, type Manifest, type RayCronJob, type RayJob, timestamp } from "@remuda/core/resources";
import { hasEnded } from "../job/attempt.ts";
import { inherited } from "../names.ts";
import { latestTick, type Schedule } from "./schedule.ts";

export interface CronPlan {
  /** The RayJob of the tick that is due. It may exist already, if a crash came before the tick was recorded. */
  start?: { tick: number; manifest: Manifest } | undefined;
  remove: RayJob[];
  requeueAt?: number | undefined;
}

/** Of the ticks that were missed, only the last one runs. `jobs` are the RayCronJob's own. */
export function planCronJob(cronJob: RayCronJob, schedule: Schedule, jobs: readonly RayJob[], now: Date): CronPlan {
  const { metadata, spec, status } = cronJob;
  const since = Date.parse(status?.lastScheduleTime ?? metadata.creationTimestamp);
  const tick = spec.suspend ? undefined : latestTick(schedule, since, now.getTime());
  const requeueAt = spec.suspend ? undefined : schedule(Math.max(since, now.getTime()));
  if (tick === undefined) return { remove: beyondHistory(cronJob, jobs), requeueAt };

  const manifest = jobOf(cronJob, tick);
  const earlier = jobs.filter((job) => job.metadata.name !== manifest.metadata.name);
  const remove = beyondHistory(cronJob, earlier);
  const unfinished = earlier.filter((job) => !hasEnded(job.status));
  const { concurrencyPolicy = "Allow" } = spec;
  if (concurrencyPolicy === "Allow" || unfinished.length === 0) return { start: { tick, manifest }, remove, requeueAt };
  const replaced = concurrencyPolicy === "Replace" ? unfinished.filter((job) => !isDeleting(job)) : [];
  return { remove: [...remove, ...replaced], requeueAt };
}

function jobOf({ metadata, spec }: RayCronJob, tick: number): Manifest {
  return {
    metadata: {
      name: `${metadata.name}-${Math.floor(tick / 60_000)}`,
      labels: { ...inherited(metadata.labels), "ray.io/cronjob-name": metadata.name },
      annotations: {
        ...inherited(metadata.annotations),
        "ray.io/cronjob-scheduled-timestamp": timestamp(new Date(tick)),
      },
    },
    spec: spec.jobTemplate,
  };
}

function beyondHistory({ spec }: RayCronJob, jobs: readonly RayJob[]): RayJob[] {
  const newestFirst = jobs
    .filter((job) => !isDeleting(job))
    .sort((a, b) => b.metadata.name.localeCompare(a.metadata.name, "en", { numeric: true }));
  const beyond = (state: string, limit = Infinity): RayJob[] =>
    newestFirst.filter(({ status }) => status?.jobDeploymentStatus === state).slice(limit);
  return [...beyond("Complete", spec.successfulJobsHistoryLimit), ...beyond("Failed", spec.failedJobsHistoryLimit)];
}
