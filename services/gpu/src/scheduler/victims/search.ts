import { sumBy } from "@remuda/core/resources";
import { type Assignment, assume, forget, type NodeInfo } from "../../ledger/node-info.ts";
import type { Demand } from "../../placement/demand.ts";
import { anywhere, bestOn } from "../../placement/fit.ts";
import { charge } from "../quota.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { type Candidate, harm, mayEvict } from "./choice.ts";

/** Takes a gang off its nodes and its quota, in memory only. `restore` undoes that. */
export function vacate({ workload, gpus, assignments }: Candidate): void {
  assignments.forEach(forget);
  charge(workload.quota, -gpus);
}

export function restore({ workload, gpus, assignments }: Candidate): void {
  assignments.forEach(assume);
  charge(workload.quota, gpus);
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
 * The gangs to evict so that `fits` holds, or undefined if no choice would do. Three orders are tried, and in each
 * every gang that proves not to be needed is spared. Nodes and quotas are left as they were.
 */
export function chooseVictims(
  preemptor: WorkloadInfo,
  candidates: readonly Candidate[],
  fits: () => boolean,
): Candidate[] | undefined {
  candidates.forEach(vacate);
  const possible = fits();
  candidates.forEach(restore);
  if (!possible) return undefined;

  const cheapest = sortedBy(candidates, (candidate) => harm(preemptor, [candidate]));
  const largest = cheapest.toSorted((a, b) => b.gpus - a.gpus);
  const byNode = [...new Set([...clearings(preemptor, cheapest).flat(), ...cheapest])];
  let best: Candidate[] | undefined;
  for (const order of [byNode, largest, cheapest]) {
    const victims = evictInOrder(preemptor, order, fits, best ? 64 + 4 * best.length : order.length);
    if (victims && (!best || compareKeys(harm(preemptor, victims), harm(preemptor, best)) < 0)) best = victims;
  }
  return best;
}

function evictInOrder(
  preemptor: WorkloadInfo,
  order: readonly Candidate[],
  fits: () => boolean,
  most: number,
): Candidate[] | undefined {
  const gone: Candidate[] = [];
  let enough = false;
  for (const candidate of order) {
    if (enough || gone.length >= most) break;
    if (!mayEvict(preemptor, true, candidate.workload)) continue;
    vacate(candidate);
    gone.push(candidate);
    // Asking only at each doubling keeps a long list cheap. The overshoot is spared below.
    enough = Number.isInteger(Math.log2(gone.length)) && fits();
  }
  enough ||= fits();
  const victims = enough ? needed(gone, fits, restore, vacate) : gone;
  victims.forEach(restore);
  return enough ? victims : undefined;
}

/** Brings back, last first, each of those gone that is not in the way, and gives the rest. */
function needed<T>(gone: readonly T[], fits: () => boolean, bring: (each: T) => void, send: (each: T) => void): T[] {
  return gone.toReversed().filter((each) => {
    bring(each);
    if (fits()) return false;
    send(each);
    return true;
  });
}

/** For each node, the fewest gangs that stand between it and the preemptor's largest pod; the least harmful first. */
function clearings(preemptor: WorkloadInfo, candidates: readonly Candidate[]): Candidate[][] {
  const [largest] = preemptor.needs.toSorted((a, b) => b.demand.cardRequests.length - a.demand.cardRequests.length);
  const onNode = new Map<NodeInfo, Map<Candidate, Assignment[]>>();
  for (const candidate of candidates) {
    for (const assignment of candidate.assignments) {
      const here = onNode.get(assignment.node) ?? new Map<Candidate, Assignment[]>();
      onNode.set(assignment.node, here.set(candidate, [...(here.get(candidate) ?? []), assignment]));
    }
  }
  const sets = largest ? [...onNode].map(([node, candidates]) => clearing(node, largest.demand, candidates)) : [];
  return sortedBy(sets, (victims) => harm(preemptor, victims));
}

function clearing(node: NodeInfo, demand: Demand, candidates: ReadonlyMap<Candidate, Assignment[]>): Candidate[] {
  const here = (candidate: Candidate): Assignment[] => candidates.get(candidate) ?? [];
  const size = (candidate: Candidate): number => sumBy(here(candidate), ({ portions }) => portions.length);
  const bring = (candidate: Candidate): void => here(candidate).forEach(assume);
  const send = (candidate: Candidate): void => here(candidate).forEach(forget);
  const fits = (): boolean => bestOn(node, demand, anywhere) !== undefined;

  const all = [...candidates.keys()].sort((a, b) => size(b) - size(a));
  all.forEach(send);
  const possible = fits();
  const victims = possible ? needed(all, fits, bring, send) : all;
  victims.forEach(bring);
  return possible ? victims : [];
}
