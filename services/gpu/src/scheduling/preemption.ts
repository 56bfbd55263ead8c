import type { Demand } from "../placement/demand.ts";
import { anywhere, offerOn } from "../placement/fit.ts";
import { give, type Host, type Spot, take } from "../placement/host.ts";
import { type Contender, charge, withinGuarantee } from "./contender.ts";
import { totalOf } from "./grant.ts";

/** An admitted gang, with all of its places. It is evicted whole or not at all. */
export interface Tenant {
  contender: Contender;
  gpus: number;
  spots: Spot[];
}

export function vacate({ contender, gpus, spots }: Tenant): void {
  spots.forEach(give);
  charge(contender.quota, -gpus);
}

export function restore({ contender, gpus, spots }: Tenant): void {
  spots.forEach(take);
  charge(contender.quota, gpus);
}

/** A gang gives way to a higher priority in its own queue, and while its queue borrows, to another queue's guarantee. */
export function mayEvict(preemptor: Contender, reclaims: boolean, { quota, priority, lone }: Contender): boolean {
  if (lone || quota.name === undefined) return false;
  return quota === preemptor.quota ? priority < preemptor.priority : reclaims && !withinGuarantee(quota, 0);
}

type Key = readonly number[];

function compareKeys(a: Key, b: Key): number {
  return a.map((value, i) => value - (b[i] ?? 0)).find(Boolean) ?? 0;
}

function sortedBy<T>(items: readonly T[], key: (item: T) => Key): T[] {
  const keyed = items.map((item) => ({ item, key: key(item) }));
  return keyed.sort((a, b) => compareKeys(a.key, b.key)).map(({ item }) => item);
}

/** Fewest gangs; then borrowers before the queue's own, the lowest priority, the fewest cards and the least work lost. */
function harm(preemptor: Contender, victims: readonly Tenant[]): Key {
  const started = ({ contender }: Tenant): number => Date.parse(contender.claim.status?.lifecycle?.since ?? "") || 0;
  return [
    victims.length,
    victims.filter(({ contender }) => contender.quota === preemptor.quota).length,
    Math.max(-(2 ** 31), ...victims.map(({ contender }) => contender.priority)),
    totalOf(victims),
    -victims.reduce((sum, victim) => sum + started(victim), 0),
  ];
}

/**
 * The gangs to evict so that `fits` holds, or undefined if no choice would do. Three orders are tried, and in each
 * every gang that turns out not to be needed is spared. Hosts and quotas are left as they were.
 */
export function chooseVictims(
  preemptor: Contender,
  candidates: readonly Tenant[],
  fits: () => boolean,
): Tenant[] | undefined {
  candidates.forEach(vacate);
  const possible = fits();
  candidates.forEach(restore);
  if (!possible) return undefined;

  const cheapest = sortedBy(candidates, (tenant) => harm(preemptor, [tenant]));
  const largest = cheapest.toSorted((a, b) => b.gpus - a.gpus);
  const byHost = [...new Set([...clearings(preemptor, cheapest).flat(), ...cheapest])];
  let best: Tenant[] | undefined;
  for (const order of [byHost, largest, cheapest]) {
    const victims = evictInOrder(preemptor, order, fits, best ? 64 + 4 * best.length : order.length);
    if (victims && (!best || compareKeys(harm(preemptor, victims), harm(preemptor, best)) < 0)) best = victims;
  }
  return best;
}

function evictInOrder(
  preemptor: Contender,
  order: readonly Tenant[],
  fits: () => boolean,
  most: number,
): Tenant[] | undefined {
  const gone: Tenant[] = [];
  let enough = false;
  for (const tenant of order) {
    if (enough || gone.length >= most) break;
    if (!mayEvict(preemptor, true, tenant.contender)) continue;
    vacate(tenant);
    gone.push(tenant);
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

/** For each host, the fewest gangs that stand between it and the preemptor's largest pod; the least harmful first. */
function clearings(preemptor: Contender, candidates: readonly Tenant[]): Tenant[][] {
  const [largest] = preemptor.needs.toSorted((a, b) => b.demand.seats.length - a.demand.seats.length);
  const onHost = new Map<Host, Map<Tenant, Spot[]>>();
  for (const tenant of candidates) {
    for (const spot of tenant.spots) {
      const tenants = onHost.get(spot.host) ?? new Map<Tenant, Spot[]>();
      onHost.set(spot.host, tenants.set(tenant, [...(tenants.get(tenant) ?? []), spot]));
    }
  }
  const sets = largest ? [...onHost].map(([host, tenants]) => clearing(host, largest.demand, tenants)) : [];
  return sortedBy(sets, (victims) => harm(preemptor, victims));
}

function clearing(host: Host, demand: Demand, tenants: ReadonlyMap<Tenant, Spot[]>): Tenant[] {
  const here = (tenant: Tenant): Spot[] => tenants.get(tenant) ?? [];
  const size = (tenant: Tenant): number => here(tenant).reduce((sum, { seats }) => sum + seats.length, 0);
  const bring = (tenant: Tenant): void => here(tenant).forEach(take);
  const send = (tenant: Tenant): void => here(tenant).forEach(give);
  const fits = (): boolean => offerOn(host, demand, anywhere) !== undefined;

  const all = [...tenants.keys()].sort((a, b) => size(b) - size(a));
  all.forEach(send);
  const possible = fits();
  const victims = possible ? needed(all, fits, bring, send) : all;
  victims.forEach(bring);
  return possible ? victims : [];
}
