import type { Measured } from "@remuda/core/resources";

/** Over how many readings a figure is averaged, roughly. */
const SMOOTHED_OVER = 10;
/** How far a figure must be from the stored one to be written: in points, and as a part of the larger amount. */
const FAR = { utilization: 15, memory: 0.2, leastMiB: 1024 };

/** A running mean of a card's or a workload's readings. */
export function smoothed(mean: Measured | undefined, reading: Measured | undefined): Measured | undefined {
  if (reading?.utilizationPercent === undefined && reading?.memoryUsedMiB === undefined) return undefined;
  const blend = (before: number | undefined, next: number | undefined): number | undefined =>
    before === undefined || next === undefined ? next : before + (next - before) / SMOOTHED_OVER;
  return {
    utilizationPercent: blend(mean?.utilizationPercent, reading.utilizationPercent),
    memoryUsedMiB: blend(mean?.memoryUsedMiB, reading.memoryUsedMiB),
  };
}

/** What a status should show: the stored figures, until the mean has moved far from them or has come to rest at zero. */
export function shown(stored: Measured | undefined, mean: Measured | undefined): Measured | undefined {
  if (!mean) return undefined;
  const [utilizationPercent, memoryUsedMiB] = [mean.utilizationPercent, mean.memoryUsedMiB].map(
    (each) => each && Math.round(each),
  );
  const isFar = (a: number | undefined, b: number | undefined, by: (larger: number) => number): boolean =>
    a === undefined || b === undefined ? a !== b : Math.abs(a - b) >= by(Math.max(a, b));
  const hasMoved =
    isFar(stored?.utilizationPercent, utilizationPercent, () => FAR.utilization) ||
    isFar(stored?.memoryUsedMiB, memoryUsedMiB, (larger) => Math.max(FAR.memory * larger, FAR.leastMiB)) ||
    (utilizationPercent === 0 && stored?.utilizationPercent !== 0);
  return hasMoved || !stored
    ? { utilizationPercent, memoryUsedMiB }
    : { utilizationPercent: stored.utilizationPercent, memoryUsedMiB: stored.memoryUsedMiB };
}
