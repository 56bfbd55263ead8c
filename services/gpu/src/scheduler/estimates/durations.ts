import type { PastRun } from "@remuda/core/resources";
import type { WorkloadInfo } from "../workload-info.ts";

/** Fewer past runs than this say nothing. */
const FEWEST_RUNS = 3;

function median(values: readonly number[]): number | undefined {
  return values.length < FEWEST_RUNS ? undefined : values.toSorted((a, b) => a - b)[values.length >> 1];
}

/**
 * How long a workload is expected to run in all, in milliseconds, given that it has run for `elapsedMs`. That is the
 * median of the past runs that are most like it, and else its time limit. Infinity if there is neither.
 */
export function expectedDuration(
  workload: WorkloadInfo,
  gpus: number,
  elapsedMs: number,
  runs: readonly PastRun[],
): number {
  const { limitMs, user } = workload;
  const hasLimit = Number.isFinite(limitMs);
  // Among runs with limits, what carries over is the part of the limit that was used.
  const asThis = ({ seconds, limitSeconds }: PastRun): number =>
    hasLimit && limitSeconds ? (limitMs * seconds) / limitSeconds : 1000 * seconds;
  const sameLimit = ({ limitSeconds }: PastRun): boolean => (limitSeconds ?? Infinity) * 1000 === limitMs;
  const likenesses: ((run: PastRun) => boolean)[] = [
    (run) => run.user === user && run.gpus === gpus && sameLimit(run),
    sameLimit,
    (run) =>
      hasLimit === (run.limitSeconds !== undefined) &&
      Math.abs(Math.log2((1000 * (run.limitSeconds ?? 1)) / limitMs)) <= 2,
    () => !hasLimit,
  ];
  for (const isLike of likenesses) {
    const expected = median(
      runs
        .filter(isLike)
        .map(asThis)
        .filter((ms) => ms > elapsedMs),
    );
    if (expected !== undefined) return Math.min(expected, limitMs);
  }
  return limitMs;
}
