import { memoryOn } from "@remuda/core/workload";
import type { Demand } from "../demand.ts";

/** One kind of GPU pod, and how many of it have been seen. */
export interface Sample {
  demand: Demand;
  weight: number;
}

/** The thousandths of a card of this size that each of a pod's card requests takes. */
export function millisOn({ cardRequests }: Demand, cardMiB: number): number[] {
  return cardRequests.map((request) => {
    const memory = cardMiB > 0 ? (1000 * memoryOn(request, cardMiB)) / cardMiB : 1000;
    return Math.max(Math.ceil(memory), 10 * request.cores, 1);
  });
}

/** Once this many pods have been seen, all that went before counts half. */
const MEMORY = 16_384;

/** The GPU requests seen lately. */
export class Mix {
  /** Pods seen in all, forgotten ones included. */
  seen = 0;
  private total = 0;
  private readonly weights = new Map<Demand, number>();

  observe(demand: Demand, count: number): void {
    if (demand.cardRequests.length === 0 || count === 0) return;
    this.weights.set(demand, (this.weights.get(demand) ?? 0) + count);
    this.seen += count;
    this.total += count;
    if (this.total < MEMORY) return;
    this.total /= 2;
    for (const [each, weight] of this.weights) {
      if (weight < 1) this.weights.delete(each);
      else this.weights.set(each, weight / 2);
    }
  }

  samples(): Sample[] {
    return [...this.weights].map(([demand, weight]) => ({ demand, weight }));
  }
}
