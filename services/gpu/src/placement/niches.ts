import type { Demand } from "./demand.ts";
import type { Host } from "./host.ts";
import type { Sample } from "./mix.ts";
import { NORMAL_SLOPE } from "./waste.ts";

/** What a node has free. */
export interface Slack {
  idle: number;
  empty: number;
  cpu: number;
  memory: number;
}

/** Pods that not every idle card can serve: they need several on one node, or certain nodes or models. */
export interface Niche {
  example: Demand;
  cards: number;
  /** Its part of all the GPU asked for. */
  part: number;
  /** What one of its pods needs on average. */
  milli: number;
  cpu: number;
  memory: number;
}

/** Bounds the work for each node. The niches left out are the smallest. */
const MOST_NICHES = 24;

export function nichesOf(samples: readonly (Sample & { milli: number })[]): Niche[] {
  const volume = samples.reduce((sum, { weight, milli }) => sum + weight * milli, 0);
  const groups = new Map<string, typeof samples>();
  for (const sample of samples) {
    const { whole, seats, shape, reach } = sample.demand;
    const cards = whole ? seats.length : 1;
    if (cards === 1 && !shape.cards && !shape.nodeSelector && !shape.nodeAffinity) continue;
    groups.set(`${cards} ${reach}`, [...(groups.get(`${cards} ${reach}`) ?? []), sample]);
  }
  const niches = [...groups.values()].flatMap((group) => {
    const example = group[0]?.demand;
    const pods = group.reduce((sum, { weight }) => sum + weight, 0);
    const mean = (amount: (sample: (typeof group)[number]) => number | undefined): number =>
      group.reduce((sum, sample) => sum + sample.weight * (amount(sample) ?? 0), 0) / pods;
    const milli = mean((sample) => sample.milli);
    const needs = {
      milli,
      cpu: mean(({ demand }) => demand.shape.requests?.cpu),
      memory: mean(({ demand }) => demand.shape.requests?.memory),
    };
    return example
      ? [{ example, cards: example.whole ? example.seats.length : 1, part: (pods * milli) / volume, ...needs }]
      : [];
  });
  return niches.sort((a, b) => b.part - a.part).slice(0, MOST_NICHES);
}

export function serves(host: Host, { example, cards }: Niche): boolean {
  return example.mayUse(host) && host.cards.filter((card) => example.accepts(card)).length >= cards;
}

/** How many of a niche's pods a node that serves it has room for. */
export function placesIn({ idle, empty, cpu, memory }: Slack, niche: Niche): number {
  if (niche.cards === 1) return idle / niche.milli;
  return Math.max(
    0,
    Math.floor(Math.min(empty / niche.cards, cpu / (niche.cpu || 1e-9), memory / (niche.memory || 1e-9))),
  );
}

/**
 * What it costs to use up one of a niche's places: nothing while there are more than its pods are likely to need
 * before the cluster is full, and the GPU of one such pod once there are not.
 */
export function priceOf(niche: Niche, places: number, idle: number): number {
  const expected = (niche.part * idle) / niche.milli;
  return expected > 0 ? niche.milli / (1 + Math.exp((NORMAL_SLOPE * (places - expected)) / Math.sqrt(expected))) : 0;
}
