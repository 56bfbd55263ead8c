// The phrases that the command and the console share. A browser loads this file, so it imports only types.
import type { FailureOfAttempt } from "./why/explain.ts";
import type { Summary } from "./workloads/summary.ts";

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** In the largest unit of which there are at least two. */
export function ago(time: string, now = Date.now()): string {
  const seconds = Math.max((now - Date.parse(time)) / 1000, 0);
  const [unit, size] = UNITS.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** Without the noise of floating point. */
export function rounded(amount: number, digits = 3): number {
  return Number(amount.toFixed(digits));
}

/** `in 3h`, `now` or `unknown`. */
export function startsIn({ start }: Pick<Summary, "start">, now = Date.now()): string | undefined {
  if (!start?.startsAt) return start && "unknown";
  const minutes = Math.round((Date.parse(start.startsAt) - now) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 120) return `in ${minutes}m`;
  return minutes < 2880 ? `in ${Math.round(minutes / 60)}h` : `in ${Math.round(minutes / 1440)}d`;
}

/** `40%, 3h left`, as far as a TrainJob has reported either. */
export function progressOf({ progress, state }: Summary): string | undefined {
  const { progressPercentage: percent, estimatedRemainingSeconds: seconds } = progress ?? {};
  const left = seconds !== undefined && state === "Running" && `${ago(new Date(0).toISOString(), seconds * 1000)} left`;
  return [percent !== undefined && `${percent}%`, left].filter(Boolean).join(", ") || undefined;
}

/** `87%`, or `idle 25m`. */
export function utilizationOf({ measured }: Pick<Summary, "measured">): string | undefined {
  const { idleSince, utilizationPercent } = measured ?? {};
  if (idleSince) return `idle ${ago(idleSince)}`;
  return utilizationPercent === undefined ? undefined : `${utilizationPercent}%`;
}

/** ` of rank 2 on node-7`, as far as either is known. */
export function placeOf({ rank, replica, node }: FailureOfAttempt): string {
  const who = rank === undefined ? replica : `rank ${rank}`;
  return [who && ` of ${who}`, node && ` on ${node}`].filter(Boolean).join("");
}

/** A failure in one line: the exception, if it has a traceback. */
export function gistOf({ traceback, message }: FailureOfAttempt): string {
  return traceback?.split("\n").at(-1) ?? message;
}
