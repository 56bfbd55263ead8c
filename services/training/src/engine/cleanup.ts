import { findCondition, isDeleting, type Job } from "@remuda/core/resources";
import { JOB_TTL } from "../template/names.ts";
import { countsOf, groupOf, isOver } from "./progress.ts";
import type { RunState } from "./run.ts";

export interface Cleanup {
  /** Finished Jobs stay, for their logs, until a TTL ends. */
  keep: Job[];
  /** Whether `cleanupTime` has passed. */
  expired: boolean;
  /** When there is more to do, in milliseconds since the epoch. */
  next: number;
  jobsStatus: RunState["jobsStatus"];
}

/** What remains of a job that has ended. Nothing is ever made for it again. */
export function cleanupOf(
  status: RunState & { cleanupTime?: string | undefined },
  jobs: readonly Job[],
  now: Date,
): Cleanup {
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
  return { keep, expired, next, jobsStatus };
}

function ownExpiry({ metadata, status }: Job): number {
  const finished = status?.completionTime ?? findCondition(status?.conditions, "Failed")?.lastTransitionTime;
  const expiry = Date.parse(finished ?? "") + Number(metadata.annotations?.[JOB_TTL]) * 1000;
  return Number.isNaN(expiry) ? Infinity : expiry;
}
