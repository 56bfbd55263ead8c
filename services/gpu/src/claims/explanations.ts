import { type ClaimStatus, record } from "@remuda/core/resources";
import type { Explanation } from "../scheduling/pass.ts";
import { PASSING } from "../scheduling/words.ts";
import { phaseOf } from "./status.ts";

/** How long one passing reason must hold before it replaces another in a status. */
export const STEADY_MS = 30_000;

export interface Told extends Explanation {
  /** Since when the passes have said this. */
  since: number;
}

/** The status with the latest reason for waiting, or the time at which to ask again. */
export function explained(
  status: ClaimStatus | undefined,
  told: Told | undefined,
  now: Date,
): { status: ClaimStatus | undefined; askAt?: number } {
  const before = status?.lifecycle;
  const phase = phaseOf(status);
  if (phase === "Evicting" || phase === "Released" || (phase === "Queued" && !told)) return { status };
  const { reason, message, since = 0 } = told ?? {};
  const { queue, gpus } = (phase === "Queued" ? told : before) ?? {};
  const flits =
    PASSING.has(before?.reason ?? "") &&
    PASSING.has(reason ?? "") &&
    before?.queue === queue &&
    (before?.gpus ?? 0) === (gpus ?? 0);
  if (flits && before?.message === message) return { status };
  if (flits && since + STEADY_MS > now.getTime()) return { status, askAt: since + STEADY_MS };
  return { status: { ...status, lifecycle: record(before, { phase, reason, message, queue, gpus }, [], now) } };
}
