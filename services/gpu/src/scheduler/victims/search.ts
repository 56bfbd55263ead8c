import { groupBy, sumBy } from "@remuda/core/resources";
import { idleOn, type NodeInfo } from "../../ledger/node-info.ts";
import { Demand } from "../../placement/demand.ts";
import { anywhere, bestOn } from "../../placement/fit.ts";
import type { PodSetRequest } from "../../placement/gang.ts";
import { totalOf } from "../grant.ts";
import type { Candidate, Holding } from "./holders.ts";
import { restore, restoreHolding, vacate, vacateHolding } from "./holders.ts";

/** What the search for victims is given. */
export interface Search {
  /** The preemptor's pods. */
  podSets: readonly PodSetRequest[];
  /** Whether they fit, with what is vacated now. */
  fits(): boolean;
  /** Whether this one may go too, beside those that are vacated now. */
  allows(candidate: Candidate): boolean;
  harm(victims: readonly Candidate[]): Key;
  /** Under a required topology, a node's domain. */
  domainOf?: ((node: NodeInfo) => string | undefined) | undefined;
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
  const byNode = [...new Set([...victimsByNode(search, cheapest).flat(), ...cheapest])];

  let best: Candidate[] | undefined;
  for (const order of [...byDomain(search, byNode), byNode, largest, cheapest, smallest]) {
    const victims = evictInOrder(search, order, best ? 64 + 4 * best.length : order.length);
    if (victims && (!best || compareKeys(search.harm(victims), search.harm(best)) < 0)) best = victims;
  }
  return best;
}

const MOST_DOMAINS = 16;

/** The candidates of each domain, for those with the most cards idle. */
function byDomain({ domainOf }: Search, candidates: readonly Candidate[]): Candidate[][] {
  if (!domainOf) return [];
  const parts = candidates.flatMap((candidate) =>
    candidate.holdings.flatMap(({ assignment }) => (assignment ? { candidate, node: assignment.node } : [])),
  );
  const domains = [...groupBy(parts, ({ node }) => domainOf(node)).values()];
  const idleIn = (own: typeof parts): number => sumBy([...new Set(own.map(({ node }) => node))], idleOn);
  return sortedBy(domains, (own) => [-idleIn(own)])
    .slice(0, MOST_DOMAINS)
    .map((own) => [...new Set(own.map(({ candidate }) => candidate))]);
}

/** Each try to spare a victim places the whole gang again, so of a longer list only the most harmful are tried. */
const MOST_RECONSIDERED = 64;

function evictInOrder(search: Search, order: readonly Candidate[], most: number): Candidate[] | undefined {
  // 1. Vacate candidates until the preemptor fits. Asking only at each doubling keeps a long list cheap.
  const gone: Candidate[] = [];
  let enough = false;
  for (const candidate of order) {
    if (enough || gone.length >= most) break;
    if (!search.allows(candidate)) continue;
    vacate(candidate);
    gone.push(candidate);
    enough = Number.isInteger(Math.log2(gone.length)) && search.fits();
  }
  if (!enough && !search.fits()) {
    gone.forEach(restore);
    return undefined;
  }

  // 2. Take back the overshoot, by bisection.
  for (let size = 2 ** Math.floor(Math.log2(gone.length)); size >= 1; size /= 2) {
    const last = gone.slice(-size);
    last.forEach(restore);
    if (search.fits()) gone.length -= last.length;
    else last.forEach(vacate);
  }

  // 3. Spare those of the rest that are not in the way.
  const reconsidered = gone.splice(-MOST_RECONSIDERED);
  const victims = [...gone, ...inTheWay(reconsidered, () => search.fits(), { vacate, restore })];
  victims.forEach(restore);
  return victims;
}

interface Moves<T> {
  vacate: (each: T) => void;
  restore: (each: T) => void;
}

/** Restores, last first, each of those vacated that can stay, and gives the rest in their order. */
function inTheWay<T>(vacated: readonly T[], fits: () => boolean, moves: Moves<T>): T[] {
  const isInTheWay = (each: T): boolean => {
    moves.restore(each);
    if (fits()) return false;
    moves.vacate(each);
    return true;
  };
  return vacated.toReversed().filter(isInTheWay).reverse();
}

/** For each node, the fewest candidates that stand between it and the preemptor's largest pod; the least harmful first. */
function victimsByNode(search: Search, candidates: readonly Candidate[]): Candidate[][] {
  const [largest] = search.podSets.toSorted((a, b) => b.demand.cardRequests.length - a.demand.cardRequests.length);
  const parts = candidates.flatMap((candidate) =>
    [...groupBy(candidate.holdings, ({ assignment }) => assignment?.node)].map(([node, holdings]) => ({
      candidate,
      node,
      holdings,
    })),
  );
  const sets = [...groupBy(parts, ({ node }) => node)].flatMap(([node, own]) =>
    node && largest ? [victimsOn(node, largest.demand, own)] : [],
  );
  return sortedBy(sets, (victims) => search.harm(victims));
}

/** The pods that a candidate has on one node. */
interface Part {
  candidate: Candidate;
  holdings: Holding[];
}

function victimsOn(node: NodeInfo, demand: Demand, parts: readonly Part[]): Candidate[] {
  const moves: Moves<Part> = {
    vacate: ({ holdings }) => holdings.forEach(vacateHolding),
    restore: ({ holdings }) => holdings.forEach(restoreHolding),
  };
  const fits = (): boolean => bestOn(node, demand, anywhere) !== undefined;
  const isGang = ({ candidate }: Part): number => Number(!candidate.step);

  const all = parts.toSorted((a, b) => isGang(a) - isGang(b) || totalOf(b.holdings) - totalOf(a.holdings));
  all.forEach(moves.vacate);
  const possible = fits();
  const victims = possible ? inTheWay(all, fits, moves) : all;
  victims.forEach(moves.restore);
  return possible ? victims.map(({ candidate }) => candidate).reverse() : [];
}
