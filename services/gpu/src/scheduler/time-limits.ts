import type { Problem } from "@remuda/core/controller";
import { TIME_LIMIT_EXCEEDED } from "@remuda/core/workload";
import type { WorkloadInfo } from "./workload-info.ts";

const LONGEST_NOTICE_MS = 300_000;

/** By when a workload's cards are free again, if it runs already or starts now. Infinity if it has no time limit. */
export function latestEnd({ admittedAt, limitMs, quota }: WorkloadInfo, now: number): number {
  return (admittedAt ?? now) + limitMs + 1000 * quota.maxGraceSeconds;
}

export function noticeFor(limitMs: number): number {
  return Math.min(limitMs / 10, LONGEST_NOTICE_MS);
}

export interface TimeLimits {
  /** Those that have reached their limit. */
  over: WorkloadInfo[];
  /** Those that have, or soon will: in a tenth of the limit, or in five minutes if that is less. */
  near: WorkloadInfo[];
  /** When either list next grows. */
  wakeAt: number;
}

/** A gang has its whole notice also when its limit is set or lowered late, unless another gang counts on its end. */
export function checkTimeLimits(
  workloads: readonly WorkloadInfo[],
  noticed: ReadonlyMap<string, number>,
  now: number,
): TimeLimits {
  const limits: TimeLimits = { over: [], near: [], wakeAt: Infinity };
  for (const workload of workloads) {
    const { admittedAt, limitMs } = workload;
    if (admittedAt === undefined || limitMs === Infinity) continue;
    const noticeMs = noticeFor(limitMs);
    const warnAt = admittedAt + limitMs - noticeMs;
    const isPromised = workload.claim.status?.promisedRunSeconds !== undefined;
    const warnedAt = isPromised ? warnAt : Math.min(noticed.get(workload.waitId) ?? now, now);
    // The time of an admission is stored without its milliseconds.
    const endsAt = Math.max(admittedAt + limitMs + 1000, warnedAt + noticeMs);
    if (warnAt <= now) limits.near.push(workload);
    if (endsAt <= now) limits.over.push(workload);
    else limits.wakeAt = Math.min(limits.wakeAt, warnAt > now ? warnAt : endsAt);
  }
  return limits;
}

export function timeLimitReached({ claim, limitMs }: WorkloadInfo): Problem {
  const message = `it reached its time limit of ${limitMs / 1000} s`;
  return claim.spec.terms?.requeues
    ? { reason: "TimeLimitReached", message: `${message}, and waits for another turn` }
    : { reason: TIME_LIMIT_EXCEEDED, message };
}
