import type { UsagePeriod } from "@remuda/core/resources";
import type { CardCounts } from "./counts.ts";
import type { MappedNode } from "./map.ts";

/** The mean number of cards in the step that begins at `time`. Free and out of service need the cards themselves. */
export type CardsAt = { time: number } & Pick<CardCounts, "working" | "idle"> & Partial<CardCounts>;

export interface Steps {
  from: number;
  until: number;
  stepMs: number;
}

/**
 * Working and idle cards come from the usage records. Nothing records the others, so they are worked out from today's
 * cards: each counts from its creation, and one that is out of service now counts so since it failed.
 */
export function cardsOverTime(
  periods: readonly UsagePeriod[],
  nodes: readonly MappedNode[] | undefined,
  steps: Steps,
): CardsAt[] {
  const [working, idle, present, out] = [new Means(steps), new Means(steps), new Means(steps), new Means(steps)];
  for (const { activity, gpus, from, until } of periods)
    (activity === "idle" ? idle : working).add(gpus, Date.parse(from), until ? Date.parse(until) : Infinity);
  for (const { created, use, unhealthySince } of nodes?.flatMap(({ cards }) => cards) ?? []) {
    present.add(1, Date.parse(created), Infinity);
    // A cordon has no time.
    if (use === "out") out.add(1, unhealthySince ? Date.parse(unhealthySince) : working.lastStep, Infinity);
  }
  return working.times.map((time, i) => {
    const held = { time, working: working.at(i), idle: idle.at(i) };
    const free = Math.max(present.at(i) - held.working - held.idle - out.at(i), 0);
    return nodes ? { ...held, out: out.at(i), free } : held;
  });
}

class Means {
  readonly times: number[];
  readonly lastStep: number;
  private readonly sums: Float64Array;

  constructor(private readonly steps: Steps) {
    const { from, until, stepMs } = steps;
    this.times = Array.from({ length: Math.max(Math.ceil((until - from) / stepMs), 0) }, (_, i) => from + i * stepMs);
    this.lastStep = this.times.at(-1) ?? until;
    this.sums = new Float64Array(this.times.length);
  }

  add(amount: number, begins: number, ends: number): void {
    const { from, until, stepMs } = this.steps;
    const end = Math.min(ends, until);
    for (let i = Math.max(Math.floor((begins - from) / stepMs), 0); from + i * stepMs < end; i++) {
      const start = from + i * stepMs;
      const overlap = Math.min(start + stepMs, end) - Math.max(start, begins);
      this.sums[i] = (this.sums[i] ?? 0) + amount * Math.max(overlap, 0);
    }
  }

  at(i: number): number {
    const { from, until, stepMs } = this.steps;
    return (this.sums[i] ?? 0) / Math.min(stepMs, until - from - i * stepMs);
  }
}
