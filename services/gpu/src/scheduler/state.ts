import type { Problem } from "@remuda/core/controller";
import { emptied, type NodeInfo } from "../ledger/node-info.ts";
import { anywhere } from "../placement/fit.ts";
import { giveBack, placeGang } from "../placement/gang.ts";
import { Packing } from "../placement/scores/packing.ts";
import { neverFits } from "./reasons.ts";
import type { Snapshot } from "./snapshot.ts";
import type { WorkloadInfo } from "./workload-info.ts";

const MOST_KEPT = 20_000;

/** What one scheduling cycle leaves for the next. A new leader starts without it, and nothing unsafe follows. */
export class SchedulerState {
  readonly packing = new Packing();
  /** By waitId, the cards that later claims have been given while that one waited. */
  overtaken = new Map<string, number>();
  private epoch = Number.NaN;
  private empty: NodeInfo[] | undefined;
  private readonly problems = new Map<string, Problem | undefined>();

  /** What would keep a gang out even if nothing else ran. */
  neverFits({ signature, needs }: WorkloadInfo, { nodes, epoch }: Snapshot): Problem | undefined {
    if (epoch !== this.epoch || this.problems.size > MOST_KEPT) {
      this.epoch = epoch;
      this.empty = undefined;
      this.problems.clear();
    }
    if (!this.problems.has(signature)) {
      const empty = (this.empty ??= nodes.map(emptied));
      const { placed = [], unplaced } = placeGang(() => empty, needs, anywhere);
      giveBack(placed);
      this.problems.set(signature, unplaced && neverFits(empty, unplaced));
    }
    return this.problems.get(signature);
  }
}
