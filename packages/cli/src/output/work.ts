import type { Summary } from "@remuda/client";
import { ago } from "./text.ts";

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
