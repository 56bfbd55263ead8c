import type { FailedAttempt } from "../workloads/attempts.ts";
import type { LogLine } from "./container-log.ts";
import type { ContainerRun, LogFilter } from "./runs.ts";

/**
 * The kept lines of the replicas that have no pod with a log any more, one list for each. Unless an attempt is named they
 * are those of the last that failed, and only if no later one has begun to run.
 */
export function keptLogs(
  attempts: readonly FailedAttempt[],
  live: readonly ContainerRun[],
  filter: LogFilter,
): LogLine[][] {
  const chosen = attempts.findLast(({ attempt }) => attempt === (filter.attempt ?? attempt));
  if (!chosen || (filter.attempt === undefined && live.some(({ restarts }) => restarts >= chosen.attempt))) return [];

  const { workload, attempt } = chosen;
  const wanted = chosen.logs.filter(({ replica, rank }) => {
    const isNamed = filter.rank
      ? [replica, String(rank)].includes(filter.rank)
      : workload.kind !== "RayJob" || replica === "driver";
    return isNamed && !live.some(({ name }) => name === replica);
  });
  return wanted.map(({ replica, lines }) =>
    lines.slice(filter.tail === undefined ? 0 : Math.max(lines.length - filter.tail, 0)).map((line) => {
      const cut = line.indexOf(" ");
      return { workload: workload.name, replica, attempt, time: line.slice(0, cut), text: line.slice(cut + 1) };
    }),
  );
}
