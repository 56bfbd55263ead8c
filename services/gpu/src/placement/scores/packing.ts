import { oncePerObject, sumBy } from "@remuda/core/resources";
import { type Assignment, idleMilli, type NodeInfo } from "../../ledger/node-info.ts";
import type { Demand } from "../demand.ts";
import type { Score } from "../fit.ts";
import { Mix, millisOn, type Sample } from "./mix.ts";
import { type ConstrainedClass, constrainedClasses, type Headroom, placesIn, priceOf, serves } from "./scarcity.ts";
import { leftovers, type Stranding, stranding } from "./waste.ts";

/** The forecast is made anew when the mix has grown by a twentieth, and at least this often. */
const REFRESH_PODS = 256;

/**
 * Puts each pod where it adds least to the GPU that is expected to go unused, given the requests seen so far: gaps
 * too small for a share, cards stranded for lack of CPU or memory, and scarce places that larger or choosier pods need.
 */
export class Packing {
  private readonly mix = new Mix();
  private forecast: Forecast | undefined;
  private refreshAt = 0;

  observe(demand: Demand, count = 1): void {
    this.mix.observe(demand, count);
  }

  /** The score for the nodes as they are when it is first asked. */
  scoreFor(nodes: readonly NodeInfo[]): Score {
    let score: Score | undefined;
    return (assignment, demand) => (score ??= this.forecastFor(nodes).scoreFor(nodes))(assignment, demand);
  }

  private forecastFor(nodes: readonly NodeInfo[]): Forecast {
    const { seen } = this.mix;
    if (this.forecast && seen < this.refreshAt) return this.forecast;
    this.refreshAt = seen + Math.min(Math.floor(seen / 20) + 1, REFRESH_PODS);
    const sizes = nodes.flatMap(({ cards, shares }) => (shares ? cards.map(({ memoryMiB }) => memoryMiB) : []));
    this.forecast = new Forecast(this.mix.samples(), sizes.sort((a, b) => a - b)[sizes.length >> 1] ?? 0);
    return this.forecast;
  }
}

function headroomOf({ cards, free }: NodeInfo): Headroom {
  const headroom = { idle: 0, empty: 0, cpu: free.cpu ?? 0, memory: free.memory ?? 0 };
  for (const card of cards) {
    const idle = idleMilli(card);
    headroom.idle += idle;
    if (idle === 1000) headroom.empty++;
  }
  return headroom;
}

class Forecast {
  private readonly classes: ConstrainedClass[];
  private readonly byCpu: Stranding;
  private readonly byMemory: Stranding;
  private readonly leftovers = new Map<number, Float64Array>();
  private readonly classesOn = oncePerObject((node: NodeInfo) => this.classes.filter((each) => serves(node, each)));

  constructor(
    private readonly samples: readonly Sample[],
    typicalMiB: number,
  ) {
    const sized = samples.map((sample) => {
      const milli = sumBy(millisOn(sample.demand, typicalMiB), (each) => Math.min(each, 1000));
      return { ...sample, milli };
    });
    this.classes = constrainedClasses(sized);
    this.byCpu = stranding(sized, "cpu");
    this.byMemory = stranding(sized, "memory");
  }

  scoreFor(nodes: readonly NodeInfo[]): Score {
    const prices = this.pricesOn(nodes);
    return (assignment, demand) => {
      const before = headroomOf(assignment.node);
      const { cpu = 0, memory = 0 } = demand.shape.requests ?? {};
      const after = { idle: before.idle, empty: before.empty, cpu: before.cpu - cpu, memory: before.memory - memory };
      let cost = this.takeCards(assignment, after) + this.stranded(after) - this.stranded(before);
      for (const podClass of this.classesOn(assignment.node))
        cost += (prices.get(podClass) ?? 0) * (placesIn(before, podClass) - placesIn(after, podClass));
      // Among equals the fuller node wins, which keeps whole nodes free. A thousandth is the ledger's smallest unit.
      return cost + before.idle / 1000;
    };
  }

  /** Takes the portions out of `headroom`, and gives the change in their cards' leftovers. */
  private takeCards({ portions }: Assignment, headroom: Headroom): number {
    let change = 0;
    for (const request of portions) {
      const [from, to] = [idleMilli(request.card), idleMilli(request.card, request)];
      const waste = this.leftoversOn(request.card.memoryMiB);
      change += (waste[to] ?? 0) - (waste[from] ?? 0);
      headroom.idle = Math.max(headroom.idle + to - from, 0);
      if (from === 1000) headroom.empty--;
    }
    return change;
  }

  private stranded({ idle, cpu, memory }: Headroom): number {
    return Math.max(this.byCpu(idle, cpu), this.byMemory(idle, memory));
  }

  private pricesOn(nodes: readonly NodeInfo[]): Map<ConstrainedClass, number> {
    const places = new Map<ConstrainedClass, number>();
    let idle = 0;
    for (const node of this.classes.length > 0 ? nodes : []) {
      const headroom = headroomOf(node);
      idle += 1000 * headroom.empty;
      if (headroom.empty === 0) continue;
      for (const podClass of this.classesOn(node))
        places.set(podClass, (places.get(podClass) ?? 0) + placesIn(headroom, podClass));
    }
    return new Map(this.classes.map((podClass) => [podClass, priceOf(podClass, places.get(podClass) ?? 0, idle)]));
  }

  private leftoversOn(cardMiB: number): Float64Array {
    let table = this.leftovers.get(cardMiB);
    if (!table) this.leftovers.set(cardMiB, (table = leftovers(this.samples, cardMiB)));
    return table;
  }
}
