import { z } from "zod";
import { clip } from "./conditions.ts";
import { dateTime, int64 } from "./fields.ts";
import { timestamp } from "./object.ts";

/**
 * `status.lifecycle`: where an object stands, in the same words for every kind. The watcher publishes one event for
 * each rise of a count, so a controller announces a change by writing status and nothing else.
 */
export const lifecycle = z
  .object({
    phase: z.string().describe("Pending, Queued, Running, Suspended, Succeeded or Failed for a workload."),
    since: dateTime.describe("When this phase began."),
    reason: z.string().optional(),
    message: z.string().optional(),
    queue: z.string().optional().describe("The GpuQueue that it draws on."),
    gpus: z.number().optional().describe("Cards held or waited for; a share of a card counts as that share."),
    counts: z.record(z.string(), int64).optional().describe("How often each type of event has happened."),
    attempt: int64.optional().describe("The number of its present attempt, if that is not the first."),
    interruptions: int64.optional().describe("Its restarts after a drain, a lost node or a failed card."),
    failedNodes: z.array(z.string()).optional().describe("Where its last attempts failed first. They are tried last."),
  })
  .describe("Where the object stands, in the same words for every kind that Remuda runs.");
export type Lifecycle = z.infer<typeof lifecycle>;

export type Phase = "Pending" | "Queued" | "Running" | "Suspended" | "Succeeded" | "Failed";

/** What a controller sees of its workload now. */
export interface LifecycleUpdate {
  phase: Phase;
  reason?: string | undefined;
  message?: string | undefined;
  queue?: string | undefined;
  gpus?: number | undefined;
  /** Whether it holds an admitted GpuClaim. Turning true after `Queued`, or for the first time, counts as `admitted`. */
  admitted?: boolean | undefined;
  /** Set in the one status write that records a restart or a preemption. */
  happened?: "restarted" | "preempted" | undefined;
  /** Set beside `restarted`, for a restart that uses none of the retry budget. */
  interrupted?: boolean | undefined;
  /** Set if it is queued only for the GPUs of its next step. */
  keepsAttempt?: boolean | undefined;
  /** The node that may have caused the present attempt's first failure. */
  failedNode?: string | undefined;
  /** When the phase began, if that is known to be earlier than now. */
  since?: string | undefined;
}

const ON_ENTERING: Partial<Record<Phase, string>> = {
  Queued: "queued",
  Running: "running",
  Suspended: "suspended",
  Succeeded: "succeeded",
  Failed: "failed",
};

export function isFinished(current: Lifecycle | undefined): boolean {
  return current?.phase === "Succeeded" || current?.phase === "Failed";
}

/** A workload's next `status.lifecycle`. It equals `previous` if nothing changed, and a finished one never changes. */
export function advance(previous: Lifecycle | undefined, update: LifecycleUpdate, now: Date): Lifecycle {
  if (previous && isFinished(previous)) return previous;
  const { phase, admitted, happened } = update;
  const entered = phase !== previous?.phase;
  const wasAdmitted = previous?.phase !== "Queued" && previous?.phase !== "Suspended" && previous?.counts?.admitted;
  const resumed = previous?.phase === "Suspended" && entered && phase !== "Failed" && phase !== "Succeeded";
  const types = [
    resumed && "resumed",
    happened,
    admitted && !wasAdmitted && phase !== "Queued" && phase !== "Suspended" && "admitted",
    entered && ON_ENTERING[phase],
  ].filter((type) => typeof type === "string");
  return { ...record(previous, update, types, now), ...attemptsAfter(previous, update) };
}

/** The number of a workload's present attempt, from 1. */
export function attemptNumber(current: Lifecycle | undefined): number {
  return current?.attempt ?? 1;
}

const MOST_FAILED_NODES = 4;

/** An attempt ends with a restart, or when a workload that ran is stopped for a time. */
function attemptsAfter(previous: Lifecycle | undefined, update: LifecycleUpdate): Partial<Lifecycle> {
  const { attempt, interruptions, failedNodes } = previous ?? {};
  const { phase, happened, interrupted, keepsAttempt, failedNode } = update;
  const isStopped = phase === "Pending" || phase === "Suspended" || (phase === "Queued" && !keepsAttempt);
  if (happened !== "restarted" && !(previous?.phase === "Running" && isStopped))
    return { attempt, interruptions, failedNodes };

  const others = failedNodes?.filter((node) => node !== failedNode) ?? [];
  return {
    attempt: attemptNumber(previous) + 1,
    interruptions: interrupted ? (interruptions ?? 0) + 1 : interruptions,
    failedNodes: failedNode ? [...others, failedNode].slice(-MOST_FAILED_NODES) : failedNodes,
  };
}

/** The next `status.lifecycle` of any kind, with one more occurrence of each of `types`. */
export function record(
  previous: Lifecycle | undefined,
  { phase, reason, message, queue, gpus, since }: Omit<LifecycleUpdate, "phase"> & { phase: string },
  types: readonly string[],
  now: Date,
): Lifecycle {
  const counts = { ...previous?.counts };
  for (const type of types) counts[type] = (counts[type] ?? 0) + 1;
  return {
    phase,
    since: previous?.phase === phase ? previous.since : (since ?? timestamp(now)),
    reason: reason || undefined,
    message: message ? clip(message) : undefined,
    queue,
    gpus: gpus || undefined,
    counts: Object.keys(counts).length > 0 ? counts : undefined,
  };
}

const carrier = z.object({ status: z.object({ lifecycle }) });

export function lifecycleOf(object: unknown): Lifecycle | undefined {
  return carrier.safeParse(object).data?.status.lifecycle;
}
