import type { Problem } from "@remuda/core/controller";
import type { NodeInfo } from "../ledger/node-info.ts";
import { emptied } from "../ledger/node-info.ts";
import { anywhere } from "../placement/fit.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import { anyNodeOf, giveBack } from "../placement/gang.ts";
import { Packing } from "../placement/scores/packing.ts";
import { placeInTopology } from "../placement/topology/place.ts";
import { History } from "./order/history.ts";
import { neverFits } from "./reasons.ts";
import type { Snapshot } from "./snapshot.ts";
import { Simulations } from "./victims/simulations.ts";
import type { WorkloadInfo } from "./workload-info.ts";
import { labelsKey } from "./workload-info.ts";

const MOST_KEPT = 20_000;

/** What one scheduling cycle leaves for the next. A new leader starts without it, and nothing unsafe follows. */
export class SchedulerState {
  /** Unlike the rest, it is kept in the queues' statuses. */
  history = new History();
  readonly packing = new Packing();
  readonly simulations = new Simulations();
  /** By waitId, the cards that later claims have been given while that one waited. */
  overtaken = new Map<string, number>();
  /** By waitId, when each gang that is near its time limit was told so. */
  noticed = new Map<string, number>();

  private epoch = Number.NaN;
  private empty: NodeInfo[] | undefined;
  private readonly problems = new Map<string, Problem | undefined>();

  /** What would keep a gang out even if nothing else ran. */
  neverFits(workload: WorkloadInfo, { nodes, namespaceLabels, levels, epoch }: Snapshot): Problem | undefined {
    if (epoch !== this.epoch || this.problems.size > MOST_KEPT) {
      this.epoch = epoch;
      this.empty = undefined;
      this.problems.clear();
    }
    const key = workload.selectsPods ? workload.signature + labelsKey(workload.podSets) : workload.signature;
    if (!this.problems.has(key)) {
      const room = anyNodeOf({
        nodes: (this.empty ??= nodes.map(emptied)),
        namespaceLabels,
        levels,
        hasAntiAffinity: workload.selectsPods,
      });
      const { placed = [], unplaced } = placeInTopology(room, workload.needs.map(withoutHelpFromOthers), anywhere);
      giveBack(placed);
      this.problems.set(key, unplaced && neverFits(room, unplaced));
    }
    return this.problems.get(key);
  }
}

/** Other pods can meet an affinity or even out a spread, so an empty cluster proves nothing about those. */
function withoutHelpFromOthers({ traits, ...podSet }: PodSetRequest): PodSetRequest {
  const { hostPorts, podAntiAffinity } = traits?.constraints ?? {};
  return { ...podSet, traits: traits && { ...traits, constraints: { hostPorts, podAntiAffinity } } };
}
