import type { Demand } from "./demand.ts";
import type { Policy } from "./fit.ts";
import { type Host, idleMilli, type Spot } from "./host.ts";
import { Mix, millisOn, type Sample } from "./mix.ts";
import { type Niche, nichesOf, placesIn, priceOf, type Slack, serves } from "./niches.ts";
import { leftovers, type Stranding, stranding } from "./waste.ts";

/** The forecast is made anew when the mix has grown by a twentieth, and at least this often. */
const REFRESH_PODS = 256;

/**
 * Puts each pod where it adds least to the GPU that is expected to go unused, given the requests seen so far: gaps
 * too small for a share, cards stranded for want of CPU or memory, and scarce places that larger or choosier pods need.
 */
export class Packing {
  private readonly mix = new Mix();
  private forecast: Forecast | undefined;
  private refreshAt = 0;

  observe(demand: Demand, count = 1): void {
    this.mix.observe(demand, count);
  }

  /** The policy for the hosts as they are when it is first asked. */
  policyFor(hosts: readonly Host[]): Policy {
    let policy: Policy | undefined;
    return (spot, demand) => (policy ??= this.forecastFor(hosts).policyFor(hosts))(spot, demand);
  }

  private forecastFor(hosts: readonly Host[]): Forecast {
    const { seen } = this.mix;
    if (this.forecast && seen < this.refreshAt) return this.forecast;
    this.refreshAt = seen + Math.min(Math.floor(seen / 20) + 1, REFRESH_PODS);
    const sizes = hosts.flatMap(({ cards, shares }) => (shares ? cards.map(({ memoryMiB }) => memoryMiB) : []));
    this.forecast = new Forecast(this.mix.samples(), sizes.sort((a, b) => a - b)[sizes.length >> 1] ?? 0);
    return this.forecast;
  }
}

function slackOf({ cards, free }: Host): Slack {
  const slack = { idle: 0, empty: 0, cpu: free.cpu ?? 0, memory: free.memory ?? 0 };
  for (const card of cards) {
    const idle = idleMilli(card);
    slack.idle += idle;
    if (idle === 1000) slack.empty++;
  }
  return slack;
}

class Forecast {
  private readonly niches: Niche[];
  private readonly byCpu: Stranding;
  private readonly byMemory: Stranding;
  private readonly leftovers = new Map<number, Float64Array>();
  private readonly served = new WeakMap<Host, Niche[]>();

  constructor(
    private readonly samples: readonly Sample[],
    typicalMiB: number,
  ) {
    const sized = samples.map((sample) => {
      return {
        ...sample,
        milli: millisOn(sample.demand, typicalMiB).reduce((sum, milli) => sum + Math.min(milli, 1000), 0),
      };
    });
    this.niches = nichesOf(sized);
    this.byCpu = stranding(sized, "cpu");
    this.byMemory = stranding(sized, "memory");
  }

  policyFor(hosts: readonly Host[]): Policy {
    const prices = this.pricesOn(hosts);
    return (spot, demand) => {
      const before = slackOf(spot.host);
      const { cpu = 0, memory = 0 } = demand.shape.requests ?? {};
      const after = { idle: before.idle, empty: before.empty, cpu: before.cpu - cpu, memory: before.memory - memory };
      let cost = this.seat(spot, after) + this.stranded(after) - this.stranded(before);
      for (const niche of this.nichesOn(spot.host))
        cost += (prices.get(niche) ?? 0) * (placesIn(before, niche) - placesIn(after, niche));
      // Among equals the fuller node wins, which keeps whole nodes free. A thousandth is the ledger's smallest unit.
      return cost + before.idle / 1000;
    };
  }

  /** Takes the seats out of `slack`, and gives the change in their cards' leftovers. */
  private seat({ seats }: Spot, slack: Slack): number {
    let change = 0;
    for (const seat of seats) {
      const [from, to] = [idleMilli(seat.card), idleMilli(seat.card, seat)];
      const waste = this.leftoversOn(seat.card.memoryMiB);
      change += (waste[to] ?? 0) - (waste[from] ?? 0);
      slack.idle = Math.max(slack.idle + to - from, 0);
      if (from === 1000) slack.empty--;
    }
    return change;
  }

  private stranded({ idle, cpu, memory }: Slack): number {
    return Math.max(this.byCpu(idle, cpu), this.byMemory(idle, memory));
  }

  private pricesOn(hosts: readonly Host[]): Map<Niche, number> {
    const places = new Map<Niche, number>();
    let idle = 0;
    for (const host of this.niches.length > 0 ? hosts : []) {
      const slack = slackOf(host);
      idle += 1000 * slack.empty;
      if (slack.empty === 0) continue;
      for (const niche of this.nichesOn(host)) places.set(niche, (places.get(niche) ?? 0) + placesIn(slack, niche));
    }
    return new Map(this.niches.map((niche) => [niche, priceOf(niche, places.get(niche) ?? 0, idle)]));
  }

  private nichesOn(host: Host): Niche[] {
    let niches = this.served.get(host);
    if (!niches) this.served.set(host, (niches = this.niches.filter((niche) => serves(host, niche))));
    return niches;
  }

  private leftoversOn(cardMiB: number): Float64Array {
    let table = this.leftovers.get(cardMiB);
    if (!table) this.leftovers.set(cardMiB, (table = leftovers(this.samples, cardMiB)));
    return table;
  }
}
