import type { Demand } from "./demand.ts";
import { anywhere, cheapest, offerOn, offersOn, type Policy } from "./fit.ts";
import { give, type Host, type Spot, take } from "./host.ts";

/** Some pods of one group. */
export interface Want {
  group: string;
  demand: Demand;
  count: number;
  /** Hosts that already have a pod of the group. */
  beside?: ReadonlySet<string> | undefined;
}

export interface Placed {
  want: Want;
  spot: Spot;
}

/** Takes places for as many of the pods as fit, best first. */
export function placeSome(hosts: readonly Host[], want: Want, policy: Policy): Placed[] {
  const { demand, count, beside } = want;
  const apart = demand.shape.onePerNode;
  const open = apart ? hosts.filter(({ name }) => !beside?.has(name)) : hosts;
  if (policy === anywhere) return firstFit(open, want);
  const offers = offersOn(open, demand, policy);
  const placed: Placed[] = [];
  while (placed.length < count) {
    const best = cheapest(offers);
    if (!best) break;
    take(best.spot);
    placed.push({ want, spot: best.spot });
    const next = apart ? undefined : offerOn(best.spot.host, demand, policy);
    offers.splice(offers.indexOf(best), 1, ...(next ? [next] : []));
  }
  return placed;
}

function firstFit(hosts: readonly Host[], want: Want): Placed[] {
  const placed: Placed[] = [];
  for (const host of hosts) {
    do {
      if (placed.length === want.count) return placed;
      const offer = offerOn(host, want.demand, anywhere);
      if (!offer) break;
      take(offer.spot);
      placed.push({ want, spot: offer.spot });
    } while (!want.demand.shape.onePerNode);
  }
  return placed;
}

export function giveBack(placed: readonly Placed[]): void {
  for (const { spot } of placed) give(spot);
}

/** Either every pod has a place, which is taken, or `misfit` is a group that has none and the hosts are unchanged. */
export type Attempt = { placed: Placed[]; misfit?: undefined } | { placed?: undefined; misfit: Want };

/** Larger pods go first. A group that the others crowd out gets one try at the front. */
export function placeGang(
  hostsFor: (demand: Demand) => readonly Host[],
  wants: readonly Want[],
  policy: Policy,
): Attempt {
  let order = wants.toSorted((a, b) => b.demand.seats.length - a.demand.seats.length);
  for (const promoted = new Set<Want>(); ; ) {
    const placed: Placed[] = [];
    const misfit = order.find((want) => {
      const some = placeSome(hostsFor(want.demand), want, policy);
      placed.push(...some);
      return some.length < want.count;
    });
    if (!misfit) return { placed };
    giveBack(placed);
    if (misfit === order[0] || promoted.has(misfit)) return { misfit };
    promoted.add(misfit);
    order = [misfit, ...order.filter((want) => want !== misfit)];
  }
}
