import { memoryOn } from "@remuda/core/workload";
import type { Site } from "../ledger/site.ts";
import type { Demand } from "../placement/demand.ts";
import type { Policy } from "../placement/fit.ts";
import { placeGang, type Want } from "../placement/gang.ts";
import { give, type Host, idleMilli, idleOn, type Spot, take } from "../placement/host.ts";

/** Holds back, for gangs that wait, the places that are closest to coming free. */
export class Earmarks {
  /** Each site as it will be once all that Remuda booked there has ended. */
  private readonly drained = new Map<Host, { site: Site; idle: number }>();

  constructor(sites: readonly Site[]) {
    for (const site of sites) {
      site.lodgings.forEach(give);
      const copy = { ...site, free: { ...site.free }, cards: site.cards.map((card) => ({ ...card })) };
      site.lodgings.forEach(take);
      this.drained.set(copy, { site, idle: idleOn(copy) });
    }
  }

  /** Takes the spots on top of what runs there. Undefined if other people's pods leave no place to wait for. */
  take(wants: readonly Want[]): Spot[] | undefined {
    const shortfall: Policy = ({ host }, demand) => {
      const { site = host, idle = 0 } = this.drained.get(host) ?? {};
      return Math.max(0, 1000 * demand.seats.length + idle - idleOn(host) - idleOn(site));
    };
    const hosts = [...this.drained.keys()];
    return placeGang(() => hosts, wants, shortfall).placed?.map(({ want, spot }) => {
      const held = emptiestOn(this.drained.get(spot.host)?.site ?? spot.host, want.demand);
      take(held);
      return held;
    });
  }
}

function emptiestOn(host: Host, demand: Demand): Spot {
  const cards = host.cards.filter((card) => demand.accepts(card));
  cards.sort((a, b) => a.exclusive - b.exclusive || idleMilli(b) - idleMilli(a));
  const seats = demand.seats.flatMap((seat, i) => {
    const card = cards[i % cards.length];
    return card ? [{ card, memoryMiB: memoryOn(seat, card.memoryMiB), cores: seat.cores }] : [];
  });
  return { host, requests: demand.requests, seats };
}
