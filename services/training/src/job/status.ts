import {
  type Lifecycle,
  removeCondition,
  setCondition,
  type TrainJob,
  type TrainJobStatus,
  timestamp,
} from "@remuda/core/resources";
import type { StatusUpdate } from "@remuda/core/workload";
import { type Ending, endingOf } from "../engine/ending.ts";
import type { Change } from "../engine/run.ts";

/** A change as the fields and conditions that Trainer's clients read. `ttl` is the template's. */
export function updateOf(change: Change, ttl: number | undefined, now: Date): StatusUpdate<TrainJob> {
  const { state, restart: _, ...update } = change;
  const ending = endingOf(change);
  return ending ? ended(state, ending, ttl, now) : statusUpdate(state, update, now);
}

/**
 * The status with the job's lifecycle in every field that shows it. The Kubeflow SDK takes a job for running only if it
 * has no conditions at all, so `Suspended` is there only while it is true.
 */
export function statusUpdate(
  status: TrainJobStatus | undefined,
  update: StatusUpdate<TrainJob>,
  now: Date,
): StatusUpdate<TrainJob> {
  const withLifecycle = ({ phase, message }: Lifecycle): TrainJobStatus => {
    const suspended = { type: "Suspended", status: true, reason: "Suspended", message: "spec.suspend is true" };
    const conditions =
      phase === "Suspended"
        ? setCondition(status?.conditions, suspended, now)
        : removeCondition(status?.conditions, "Suspended");
    return { ...status, phase, message, conditions: conditions.length > 0 ? conditions : undefined };
  };
  return { ...update, status: withLifecycle };
}

export function ended(
  status: TrainJobStatus | undefined,
  ending: Ending,
  ttl: number | undefined,
  now: Date,
): StatusUpdate<TrainJob> {
  const { phase, reason, message, since } = ending;
  const at = since ? new Date(since) : now;
  const condition = { type: phase === "Succeeded" ? "Complete" : "Failed", status: true, reason, message };
  const after = {
    ...status,
    conditions: setCondition(status?.conditions, condition, at),
    completionTime: timestamp(at),
    cleanupTime: ttl === undefined ? undefined : timestamp(new Date(at.getTime() + ttl * 1000)),
  };
  return statusUpdate(after, ending, now);
}
