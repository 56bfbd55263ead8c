import { findCondition, isDeleting, type Job, type TrainJobStatus } from "@remuda/core/resources";
import { JOB_TTL } from "../template/names.ts";
import { countsOf, groupOf, isOver } from "./progress.ts";

export interface Cleanup {
  /** Finished Jobs stay, for their logs, until a TTL ends. */
  keep: Job[];
  /** Whether the template's TTL has ended, so that the Service and volume claims go too. */
  expired: boolean;
  /** When there is more to do, in milliseconds since the epoch. */
  next: number;
  status: TrainJobStatus;
}

/** What remains of a job that has ended. Nothing is ever made for it again. */
export function cleanupOf(status: TrainJobStatus, jobs: readonly Job[], now: Date): Cleanup {
  const end = status.cleanupTime ? Date.parse(status.cleanupTime) : Infinity;
  const endOf = (job: Job): number => Math.min(end, ownExpiry(job));
  const keep = jobs.filter((job) => isOver(job) && !isDeleting(job) && endOf(job) > now.getTime());
  const expired = end <= now.getTime();
  const jobsStatus = status.jobsStatus?.map((counts) => {
    const own = jobs.filter((job) => groupOf(job) === counts.name);
    const { active } = countsOf(counts.name, [], own);
    return { ...counts, ready: 0, suspended: 0, active };
  });
  const next = Math.min(expired ? Infinity : end, ...keep.map(endOf));
  return { keep, expired, next, status: { ...status, jobsStatus } };
}

function ownExpiry({ metadata, status }: Job): number {
  const finished = status?.completionTime ?? findCondition(status?.conditions, "Failed")?.lastTransitionTime;
  const expiry = Date.parse(finished ?? "") + Number(metadata.annotations?.[JOB_TTL]) * 1000;
  return Number.isNaN(expiry) ? Infinity : expiry;
}
