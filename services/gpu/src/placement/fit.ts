import { memoryOn, type Seat } from "@remuda/core/workload";
import type { Demand } from "./demand.ts";
import { type Card, type Host, hasRoom, idleMilli, load, type Spot } from "./host.ts";

/** Ranks the places where a pod fits; the lowest cost wins. It is asked before the spot is taken, and cannot refuse. */
export type Policy = (spot: Spot, demand: Demand) => number;

/** For questions of whether a pod fits, and not where. */
export const anywhere: Policy = () => 0;

export interface Offer {
  spot: Spot;
  cost: number;
}

type Seated = Spot["seats"][number];

export function hasResources(host: Host, { requests }: Demand): boolean {
  for (const [name, amount] of requests) if ((host.free[name] ?? 0) < amount) return false;
  return true;
}

function fits(card: Card, seat: Seat, demand: Demand): boolean {
  return hasRoom(card, memoryOn(seat, card.memoryMiB), seat.cores) && demand.accepts(card);
}

function seatOn(card: Card, seat: Seat): Seated {
  return { card, memoryMiB: memoryOn(seat, card.memoryMiB), cores: seat.cores };
}

/** The best place for one pod on one host, if it fits. */
export function offerOn(host: Host, demand: Demand, policy: Policy): Offer | undefined {
  if (!hasResources(host, demand) || !demand.mayUse(host)) return undefined;
  const { requests, seats } = demand;
  const [only] = seats;
  if (!only || seats.length > 1) {
    const chosen = seatAll(host, demand);
    const spot = chosen && { host, requests, seats: chosen };
    return spot && { spot, cost: policy(spot, demand) };
  }

  let best: Offer | undefined;
  let empty: Card | undefined;
  for (const card of host.cards) {
    const isTwin = card.users === 0 && card.model === empty?.model && card.memoryMiB === empty.memoryMiB;
    if (isTwin || !fits(card, only, demand)) continue;
    if (card.users === 0) empty = card;
    const spot = { host, requests, seats: [seatOn(card, only)] };
    const cost = policy(spot, demand);
    if (!best || cost < best.cost) best = { spot, cost };
  }
  return best;
}

/** A card for each seat, whatever else the host has free. */
export function seatAll({ cards }: Host, demand: Demand): Seated[] | undefined {
  if (demand.seats.length === 0) return [];
  if (!demand.shape.cards?.sameNuma) return seatAmong(cards, demand);
  for (const numa of new Set(cards.map((card) => card.numa))) {
    const near = cards.filter((card) => card.numa === numa);
    const seats = seatAmong(near, demand);
    if (seats) return seats;
  }
  return undefined;
}

/** Bounds the search for a pod with many containers of unlike shares. Seats that are all alike never need a second try. */
const MOST_RETRIES = 200;

function seatAmong(cards: readonly Card[], demand: Demand): Seated[] | undefined {
  const { seats } = demand;
  const chosen: Seated[] = [];
  let retries = demand.whole || demand.shape.gpus?.length === 1 ? 0 : MOST_RETRIES;

  const seatFrom = (index: number): boolean => {
    const seat = seats[index];
    if (!seat) return true;
    const clashes = (card: Card): boolean =>
      chosen.some((other, i) => other.card === card && seats[i]?.containers.some((c) => seat.containers.includes(c)));
    const open = cards.filter((card) => fits(card, seat, demand) && !clashes(card));
    if (demand.whole && open.length < seats.length - index) return false;
    for (const card of open.sort((a, b) => idleMilli(a) - idleMilli(b))) {
      const seated = seatOn(card, seat);
      chosen.push(seated);
      load(card, seated);
      const done = seatFrom(index + 1);
      load(card, seated, -1);
      if (done) return true;
      chosen.pop();
      if (retries-- <= 0) break;
    }
    return false;
  };
  return seatFrom(0) ? chosen : undefined;
}

/** The best place for one pod. It is not taken. */
export function place(hosts: readonly Host[], demand: Demand, policy: Policy): Spot | undefined {
  return cheapest(offersOn(hosts, demand, policy))?.spot;
}

export function offersOn(hosts: readonly Host[], demand: Demand, policy: Policy): Offer[] {
  const offers: Offer[] = [];
  for (const host of hosts) {
    const offer = offerOn(host, demand, policy);
    if (offer) offers.push(offer);
  }
  return offers;
}

export function cheapest(offers: readonly Offer[]): Offer | undefined {
  let best: Offer | undefined;
  for (const offer of offers) if (!best || offer.cost < best.cost) best = offer;
  return best;
}
