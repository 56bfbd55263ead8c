import { anywhere } from "../placement/fit.ts";
import { giveBack, placeGang } from "../placement/gang.ts";
import { emptied, type Host } from "../placement/host.ts";
import { Packing } from "../placement/packing.ts";
import type { Contender } from "./contender.ts";
import type { Snapshot } from "./standings.ts";
import { neverFits, type Verdict } from "./words.ts";

const MOST_KEPT = 20_000;

/** What passes remember between them. A new leader starts without it, and nothing unsafe follows. */
export class Memory {
  readonly packing = new Packing();
  /** By ticket, the cards that later claims have been given while that one waited. */
  overtaken = new Map<string, number>();
  private epoch = Number.NaN;
  private empty: Host[] | undefined;
  private readonly obstacles = new Map<string, Verdict | undefined>();

  /** What would keep a gang out even if nothing else ran. */
  obstacleTo({ signature, needs }: Contender, { sites, epoch }: Snapshot): Verdict | undefined {
    if (epoch !== this.epoch || this.obstacles.size > MOST_KEPT) {
      this.epoch = epoch;
      this.empty = undefined;
      this.obstacles.clear();
    }
    if (!this.obstacles.has(signature)) {
      const hosts = (this.empty ??= sites.map(emptied));
      const { placed = [], misfit } = placeGang(() => hosts, needs, anywhere);
      giveBack(placed);
      this.obstacles.set(signature, misfit && neverFits(hosts, misfit));
    }
    return this.obstacles.get(signature);
  }
}
