import { groupBy } from "@remuda/core/resources";
import type { Admitter } from "../admitter.ts";
import type { Quota } from "../quota.ts";
import { latestEnd } from "../time-limits.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { type Ending, freedAt } from "./reservations.ts";

/** When the cards of workloads with time limits come free, those that this cycle has admitted so far included. */
export class Endings {
  private readonly all: (Ending & { node: string | undefined; quota: Quota })[] = [];
  private readonly byNode: ReadonlyMap<string | undefined, readonly Ending[]>;

  constructor(workloads: readonly WorkloadInfo[], { admissions, now }: Admitter) {
    for (const workload of workloads) {
      const { state, quota, claim } = workload;
      const at = state === "leaving" ? now + 1000 * quota.maxGraceSeconds : latestEnd(workload, now);
      if (at === Infinity) continue;
      for (const { node, gpus = 0 } of claim.status?.members ?? []) this.all.push({ at, gpus, node, quota });
      for (const { assignment, gpus } of admissions.get(workload)?.grants ?? [])
        this.all.push({ at, gpus, node: assignment?.node.name, quota });
    }
    this.byNode = groupBy(this.all, ({ node }) => node);
  }

  readonly on = (node: string): readonly Ending[] => this.byNode.get(node) ?? [];

  /** When a queue will have room for this many more cards: 0 if it has, and Infinity if time limits do not tell. */
  roomIn(quota: Quota, gpus: number): number {
    const lacking = quota.used + quota.reserved + gpus - quota.limit;
    return lacking > 0
      ? freedAt(
          this.all.filter((each) => each.quota.path.includes(quota)),
          lacking,
        )
      : 0;
  }
}
