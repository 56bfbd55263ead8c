import type { Problem } from "@remuda/core/controller";
import {
  advance,
  clip,
  findCondition,
  isFinished,
  isTrue,
  removeCondition,
  type Standing,
  setCondition,
  type TrainJobStatus,
  timestamp,
} from "@remuda/core/resources";

export interface Ending {
  phase: "Succeeded" | "Failed";
  reason: string;
  message: string;
  /** When it ended, if that was before now. */
  since?: string | undefined;
}

/**
 * The status with the job's standing in every field that shows it. The Kubeflow SDK takes a job for running only if it
 * has no conditions at all, so `Suspended` is there only while it is true.
 */
export function withStanding(status: TrainJobStatus | undefined, standing: Standing, now: Date): TrainJobStatus {
  const lifecycle = advance(status?.lifecycle, standing, now);
  const suspended = { type: "Suspended", status: true, reason: "Suspended", message: "spec.suspend is true" };
  const conditions =
    standing.phase === "Suspended"
      ? setCondition(status?.conditions, suspended, now)
      : removeCondition(status?.conditions, "Suspended");
  return {
    ...status,
    phase: lifecycle.phase,
    message: lifecycle.message,
    conditions: conditions.length > 0 ? conditions : undefined,
    lifecycle,
  };
}

export function ended(
  status: TrainJobStatus | undefined,
  ending: Ending,
  ttl: number | undefined,
  now: Date,
): TrainJobStatus {
  const { phase, reason, message, since } = ending;
  const { queue, gpus } = status?.lifecycle ?? {};
  const at = since ? new Date(since) : now;
  const after = withStanding(status, { ...ending, queue, gpus }, now);
  const verdict = { type: phase === "Succeeded" ? "Complete" : "Failed", status: true, reason, message };
  return {
    ...after,
    conditions: setCondition(after.conditions, verdict, at),
    completionTime: timestamp(at),
    cleanupTime: ttl === undefined ? undefined : timestamp(new Date(at.getTime() + ttl * 1000)),
  };
}

/** The end that conditions tell of, whoever wrote them. */
export function endingIn(conditions: TrainJobStatus["conditions"], succeeded = "Complete"): Ending | undefined {
  const type = [succeeded, "Failed"].find((each) => isTrue(conditions, each));
  const condition = type && findCondition(conditions, type);
  if (!condition) return undefined;
  const { reason, message, lastTransitionTime } = condition;
  return { phase: type === succeeded ? "Succeeded" : "Failed", reason, message, since: lastTransitionTime };
}

export function hasEnded(status: TrainJobStatus | undefined): boolean {
  return isFinished(status?.lifecycle) || endingIn(status?.conditions) !== undefined;
}

/** An error that cut a turn short says nothing about the phase. */
export function withProblem(status: TrainJobStatus | undefined, { reason, message }: Problem): TrainJobStatus {
  if (status && hasEnded(status)) return status;
  if (!status?.lifecycle) return withStanding(status, { phase: "Pending", reason, message }, new Date());
  return { ...status, message: clip(message), lifecycle: { ...status.lifecycle, reason, message: clip(message) } };
}
