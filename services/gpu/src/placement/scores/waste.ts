import { sumBy } from "@remuda/core/resources";
import { millisOn, type Sample } from "./mix.ts";

// Two ways in which idle GPU is lost for good. Both are in thousandths of a card, so they add up with no weights.

/** The logistic curve is closest to the normal distribution at this slope. */
export const NORMAL_SLOPE = 1.702;

/**
 * By the thousandths that a card has idle, how many will stay so: those of a gap that the next share is too large
 * for, and otherwise what stays of the gap that it leaves. An empty card wastes nothing.
 */
export function leftovers(samples: readonly Sample[], cardMiB: number): Float64Array {
  const shares = new Map<number, number>();
  for (const { demand, weight } of samples)
    for (const milli of millisOn(demand, cardMiB))
      if (milli < 1000) shares.set(milli, (shares.get(milli) ?? 0) + weight);
  const total = [...shares.values()].reduce((sum, weight) => sum + weight, 0);

  const waste = new Float64Array(1001);
  for (let idle = 1; idle < 1000; idle++) {
    let sum = 0;
    for (const [milli, weight] of shares) sum += weight * (milli > idle ? idle : (waste[idle - milli] ?? 0));
    waste[idle] = total > 0 ? sum / total : idle;
  }
  return waste;
}

export type Stranding = (idleMilli: number, free: number) => number;

/**
 * How much of a node's idle GPU is expected to be left when its CPU, or its memory, runs out. What the pods that fill
 * it will need is a sum of draws from the mix, so it is taken to be normal.
 */
export function stranding(samples: readonly (Sample & { milli: number })[], resource: string): Stranding {
  const sum = (term: (milli: number, amount: number) => number): number =>
    sumBy(samples, ({ demand, weight, milli }) => weight * term(milli, demand.shape.requests?.[resource] ?? 0));
  const volume = sum((milli) => milli);
  const perMilli = sum((_, amount) => amount) / volume;
  if (!(perMilli > 0)) return () => 0;
  const variance = sum((milli, amount) => (amount / perMilli - milli) ** 2) / volume;

  return (idle, free) => {
    const short = idle - Math.max(free, 0) / perMilli;
    const spread = Math.sqrt(variance * idle) / NORMAL_SLOPE;
    return Math.max(short, 0) + (spread > 0 ? spread * Math.log1p(Math.exp(-Math.abs(short) / spread)) : 0);
  };
}
