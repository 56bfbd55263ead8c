import { type ClaimStatus, record } from "@remuda/core/resources";
import { admittedReason, phaseOf } from "../ledger/claim-status.ts";
import { type Explanation, TEMPORARY_REASONS } from "../scheduler/reasons.ts";

/** How long one temporary reason must hold before it replaces another in a status. */
export const STEADY_MS = 30_000;

export interface WaitReason extends Explanation {
  /** Since when the scheduling cycles have given this reason. */
  since: number;
}

/** Whether a change of reason is of the sort that comes and goes with other workloads' pods. */
export function isMinorChange(before: Partial<Explanation> | undefined, after: Partial<Explanation>): boolean {
  return (
    TEMPORARY_REASONS.has(before?.reason ?? "") &&
    TEMPORARY_REASONS.has(after.reason ?? "") &&
    before?.queue === after.queue &&
    (before?.gpus ?? 0) === (after.gpus ?? 0)
  );
}

/** The status with the latest reason for waiting. If that is too new to be written, `askAt` is when it no longer is. */
export function withWaitReason(
  status: ClaimStatus | undefined,
  latest: WaitReason | undefined,
  now: Date,
): { status: ClaimStatus | undefined; askAt?: number } {
  const before = status?.lifecycle;
  const phase = phaseOf(status);
  if (phase === "Evicting" || phase === "Released" || (phase === "Queued" && !latest)) return { status };
  const { reason, message } = latest ?? admittedReason(status ?? {}) ?? {};
  const since = latest?.since ?? 0;
  const { queue, gpus } = (phase === "Queued" ? latest : before) ?? {};
  const isMinor = isMinorChange(before, { reason, queue, gpus });
  if (isMinor && before?.message === message) return { status };
  if (isMinor && since <= now.getTime() && now.getTime() < since + STEADY_MS)
    return { status, askAt: since + STEADY_MS };
  return { status: { ...status, lifecycle: record(before, { phase, reason, message, queue, gpus }, [], now) } };
}
