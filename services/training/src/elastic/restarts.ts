import { type AITrainingJob, type AITrainingJobStatus, clip, timestamp } from "@remuda/core/resources";
import { byRole, type Decision, nextAttempt, recordOf, restartsOf } from "./record.ts";
import type { Failure, Replica } from "./replicas.ts";
import type { Role } from "./spec.ts";

export type Failed = Replica & { state: Failure };

export function mayRestart(job: AITrainingJob, role: Role, failure: Failure): boolean {
  return failure.restartable && restartsOf(job, role) < role.restartLimit;
}

/**
 * Whether the restart of `trigger` makes up for the failure of `other`. Peers die of each other's deaths, with exit
 * codes of their own, so a failure within the restart's scope counts only if it came first.
 */
export function covers(trigger: Failed, other: Failed): boolean {
  const { restartScope } = trigger.role;
  const inScope = restartScope === "All" || (restartScope === "Replica" && other.role === trigger.role);
  return inScope && (other.state.at ?? Infinity) >= (trigger.state.at ?? 0);
}

export function restartFor(trigger: Failed, job: AITrainingJob, roles: readonly Role[], now: Date): Decision {
  const { role: failed, index, pod, state } = trigger;
  const single = failed.restartScope === "Pod";
  const affected = (role: Role): boolean => role === failed || failed.restartScope === "All";
  const others = (indexes: number[] | undefined): number[] | undefined => indexes?.filter((other) => other !== index);
  const { restart, backoff } = job.status ?? {};
  return {
    roles: byRole(roles, (role) => {
      const record = recordOf(job, role);
      if (!affected(role)) return record;
      return single ? { ...record, failed: others(record.failed), lost: others(record.lost) } : nextAttempt(record);
    }),
    RestartCount: byRole(roles, (role) => restartsOf(job, role) + (affected(role) ? 1 : 0)),
    RestartReplicaName: failed.name,
    restart: {
      reason: state.reason,
      message: clip(state.message),
      pods: single && pod ? [...(restart?.pods ?? []), pod.metadata.uid] : restart?.pods,
    },
    // Pods that fail together, as those of one node do, are one failure.
    backoff: restart && backoff ? backoff : { restarts: recentRestarts(backoff, now) + 1, lastTime: timestamp(now) },
  };
}

const FORGOTTEN_AFTER_MS = 10 * 60_000;
const PROMPT_RESTARTS = 3;
const LONGEST_DELAY_MS = 5 * 60_000;

function recentRestarts(backoff: AITrainingJobStatus["backoff"], now: Date): number {
  return backoff && now.getTime() - Date.parse(backoff.lastTime) < FORGOTTEN_AFTER_MS ? backoff.restarts : 0;
}

/** When replacements may be created, in milliseconds since 1970. A job that keeps crashing waits longer each time. */
export function backoffEnds({ status }: AITrainingJob): number {
  if (!status?.backoff || status.backoff.restarts <= PROMPT_RESTARTS) return 0;
  const { restarts, lastTime } = status.backoff;
  return Date.parse(lastTime) + Math.min(1000 * 2 ** (restarts - PROMPT_RESTARTS), LONGEST_DELAY_MS);
}
