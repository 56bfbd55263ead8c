import { sumBy } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import type { Demand } from "../demand.ts";
import type { Sample } from "./mix.ts";
import { NORMAL_SLOPE } from "./waste.ts";

/** What a node has free. */
export interface Headroom {
  idle: number;
  empty: number;
  cpu: number;
  memory: number;
}

/** Pods that not every idle card can serve: they need several on one node, or certain nodes or models. */
export interface ConstrainedClass {
  example: Demand;
  cards: number;
  /** Its part of all the GPU asked for. */
  part: number;
  /** What one of its pods needs on average. */
  milli: number;
  cpu: number;
  memory: number;
}

/** Bounds the work for each node. The classes left out are the smallest. */
const MOST_CLASSES = 24;

export function constrainedClasses(samples: readonly (Sample & { milli: number })[]): ConstrainedClass[] {
  const volume = sumBy(samples, ({ weight, milli }) => weight * milli);
  const groups = new Map<string, typeof samples>();
  for (const sample of samples) {
    const { whole, cardRequests, shape, nodeClass } = sample.demand;
    const cards = whole ? cardRequests.length : 1;
    if (cards === 1 && !shape.cards && !shape.nodeSelector && !shape.nodeAffinity) continue;
    groups.set(`${cards} ${nodeClass}`, [...(groups.get(`${cards} ${nodeClass}`) ?? []), sample]);
  }
  const classes = [...groups.values()].flatMap((group) => {
    const example = group[0]?.demand;
    const pods = sumBy(group, ({ weight }) => weight);
    const mean = (amount: (sample: (typeof group)[number]) => number | undefined): number =>
      sumBy(group, (sample) => sample.weight * (amount(sample) ?? 0)) / pods;
    const milli = mean((sample) => sample.milli);
    const needs = {
      milli,
      cpu: mean(({ demand }) => demand.shape.requests?.cpu),
      memory: mean(({ demand }) => demand.shape.requests?.memory),
    };
    return example
      ? [{ example, cards: example.whole ? example.cardRequests.length : 1, part: (pods * milli) / volume, ...needs }]
      : [];
  });
  return classes.sort((a, b) => b.part - a.part).slice(0, MOST_CLASSES);
}

export function serves(node: NodeInfo, { example, cards }: ConstrainedClass): boolean {
  return example.mayUse(node) && node.cards.filter((card) => example.accepts(card)).length >= cards;
}

/** How many of a class's pods a node that serves it has room for. */
export function placesIn({ idle, empty, cpu, memory }: Headroom, podClass: ConstrainedClass): number {
  if (podClass.cards === 1) return idle / podClass.milli;
  return Math.max(
    0,
    Math.floor(Math.min(empty / podClass.cards, cpu / (podClass.cpu || 1e-9), memory / (podClass.memory || 1e-9))),
  );
}

/**
 * What it costs to use up one of a class's places: nothing while there are more than its pods are likely to need
 * before the cluster is full, and the GPU of one such pod once there are not.
 */
export function priceOf(podClass: ConstrainedClass, places: number, idle: number): number {
  const expected = (podClass.part * idle) / podClass.milli;
  return expected > 0 ? podClass.milli / (1 + Math.exp((NORMAL_SLOPE * (places - expected)) / Math.sqrt(expected))) : 0;
}
