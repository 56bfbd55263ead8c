import { groupBy } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import { Demand } from "../../placement/demand.ts";
import { anywhere, bestOn } from "../../placement/fit.ts";
import type { PodSetRequest } from "../../placement/gang.ts";
import { totalOf } from "../grant.ts";
import type { Candidate, Unit } from "./holders.ts";
import { restore, restoreUnit, vacate, vacateUnit } from "./holders.ts";

/** What the search for victims is given. */
export interface Search {
  /** The preemptor's pods. */
  podSets: readonly PodSetRequest[];
  /** Whether they fit, with what is vacated now. */
  fits(): boolean;
  /** Whether this one may go too, beside those that are vacated now. */
  allows(candidate: Candidate): boolean;
  harm(victims: readonly Candidate[]): Key;
}

type Key = readonly number[];

function compareKeys(a: Key, b: Key): number {
  return a.map((value, i) => value - (b[i] ?? 0)).find(Boolean) ?? 0;
}

function sortedBy<T>(items: readonly T[], key: (item: T) => Key): T[] {
  const keyed = items.map((item) => ({ item, key: key(item) }));
  return keyed.sort((a, b) => compareKeys(a.key, b.key)).map(({ item }) => item);
}

/**
 * Those to evict so that the preemptor fits, or undefined if no choice would do. Elastic groups shrink first, and a
 * gang goes only if that is not enough. Nodes and quotas are left as they were.
 */
export function chooseVictims(search: Search, candidates: readonly Candidate[]): Candidate[] | undefined {
  const steps = candidates.filter(({ step }) => step);
  return chooseAmong(search, steps) ?? (steps.length < candidates.length ? chooseAmong(search, candidates) : undefined);
}

/** Several orders are tried, and in each every candidate that proves not to be needed is spared. */
function chooseAmong(search: Search, candidates: readonly Candidate[]): Candidate[] | undefined {
  if (candidates.length === 0) return undefined;
  candidates.forEach(vacate);
  const possible = search.fits();
  candidates.forEach(restore);
  if (!possible) return undefined;

  const cheapest = sortedBy(candidates, (candidate) => search.harm([candidate]));
  const largest = cheapest.toSorted((a, b) => b.gpus - a.gpus);
  // A queue stops being a borrower as its gangs go, so the largest must sometimes go last.
  const smallest = cheapest.toSorted((a, b) => a.gpus - b.gpus);
  const byNode = [...new Set([...clearings(search, cheapest).flat(), ...cheapest])];

  let best: Candidate[] | undefined;
  for (const order of [byNode, largest, cheapest, smallest]) {
    const victims = evictInOrder(search, order, best ? 64 + 4 * best.length : order.length);
    if (victims && (!best || compareKeys(search.harm(victims), search.harm(best)) < 0)) best = victims;
  }
  return best;
}

function evictInOrder(search: Search, order: readonly Candidate[], most: number): Candidate[] | undefined {
  const gone: Candidate[] = [];
  let enough = false;
  for (const candidate of order) {
    if (enough || gone.length >= most) break;
    if (!search.allows(candidate)) continue;
    vacate(candidate);
    gone.push(candidate);
    // Asking only at each doubling keeps a long list cheap. The overshoot is spared below.
    enough = Number.isInteger(Math.log2(gone.length)) && search.fits();
  }
  enough ||= search.fits();
  const victims = enough ? needed(gone, () => search.fits(), restore, vacate) : gone;
  victims.forEach(restore);
  return enough ? victims : undefined;
}

/** Brings back, last first, each of those gone that is not in the way, and gives the rest in their order. */
function needed<T>(gone: readonly T[], fits: () => boolean, bring: (each: T) => void, send: (each: T) => void): T[] {
  const isNeeded = (each: T): boolean => {
    bring(each);
    if (fits()) return false;
    send(each);
    return true;
  };
  return gone.toReversed().filter(isNeeded).reverse();
}

/** For each node, the fewest candidates that stand between it and the preemptor's largest pod; the least harmful first. */
function clearings(search: Search, candidates: readonly Candidate[]): Candidate[][] {
  const [largest] = search.podSets.toSorted((a, b) => b.demand.cardRequests.length - a.demand.cardRequests.length);
  const parts = candidates.flatMap((candidate) =>
    [...groupBy(candidate.units, ({ assignment }) => assignment?.node)].map(([node, units]) => ({
      candidate,
      node,
      units,
    })),
  );
  const sets = [...groupBy(parts, ({ node }) => node)].flatMap(([node, own]) =>
    node && largest ? [clearing(node, largest.demand, own)] : [],
  );
  return sortedBy(sets, (victims) => search.harm(victims));
}

/** The pods that a candidate has on one node. */
interface Part {
  candidate: Candidate;
  units: Unit[];
}

function clearing(node: NodeInfo, demand: Demand, parts: readonly Part[]): Candidate[] {
  const bring = ({ units }: Part): void => units.forEach(restoreUnit);
  const send = ({ units }: Part): void => units.forEach(vacateUnit);
  const fits = (): boolean => bestOn(node, demand, anywhere) !== undefined;
  const isGang = ({ candidate }: Part): number => Number(!candidate.step);

  const all = parts.toSorted((a, b) => isGang(a) - isGang(b) || totalOf(b.units) - totalOf(a.units));
  all.forEach(send);
  const possible = fits();
  const victims = possible ? needed(all, fits, bring, send) : all;
  victims.forEach(bring);
  return possible ? victims.map(({ candidate }) => candidate).reverse() : [];
}
