import { groupBy } from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";
import { assume, forget, type UnbookedAssignment } from "../ledger/node-info.ts";
import { PLACEHOLDER } from "../ledger/pods.ts";
import type { Admitter } from "./admitter.ts";
import { revoke } from "./grant.ts";
import { needsChosenCards } from "./placer.ts";
import type { Quota } from "./quota.ts";
import type { QueueUsage } from "./snapshot.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** How many gangs may be waiting for new nodes at once. The rest ask as those are admitted. */
const MOST_AT_ONCE = 32;

/** Which gangs of one cycle ask a node autoscaler for nodes. */
export class ScaleUps {
  readonly workloads: WorkloadInfo[] = [];
  private readonly asked = new Map<Quota, number>();

  constructor(
    private readonly admitter: Admitter,
    /** Whether an autoscaler can be asked for this workload now. */
    private readonly isOffered: (workload: WorkloadInfo) => boolean,
  ) {}

  /** Whether it asks. A queue brings up no more nodes than its limit would let it use. */
  request(workload: WorkloadInfo): boolean {
    const { quota } = workload;
    if (quota.name === undefined || this.workloads.length >= MOST_AT_ONCE) return false;
    const gpus = roundGpus((this.asked.get(quota) ?? 0) + this.admitter.gpusFor(workload));
    // An autoscaler knows nothing of shares, or of which card is which.
    if (roundGpus(quota.used + gpus) > quota.limit || needsChosenCards(workload) || !this.isOffered(workload))
      return false;
    this.asked.set(quota, gpus);
    this.workloads.push(workload);
    return true;
  }
}

/** The room that placeholder pods have taken. It is their gang's, unless another queue's guarantee needs it. */
export class PlaceholderRoom {
  private readonly byClaim: Map<string | undefined, UnbookedAssignment[]>;

  /** Takes them off their nodes, until `restore`. */
  constructor(private readonly usage: QueueUsage) {
    usage.placeholders.forEach(forget);
    this.byClaim = groupBy(usage.placeholders, ({ pod }) => pod.metadata.labels?.[PLACEHOLDER]);
  }

  /** Gives the gangs that fit now. The others' room is reserved, until the rest of their nodes have come. */
  reserve(admitter: Admitter): WorkloadInfo[] {
    const waiting = this.usage.pending.filter(({ uid, needs }) => needs.length > 0 && this.byClaim.has(uid));
    const ownOf = ({ uid }: WorkloadInfo): UnbookedAssignment[] => this.byClaim.get(uid) ?? [];
    waiting.flatMap(ownOf).forEach(assume);

    const complete = waiting.filter((workload) => {
      ownOf(workload).forEach(forget);
      const grants = admitter.simulate(workload, workload.needs, true);
      revoke(grants ?? []);
      ownOf(workload).forEach(assume);
      return grants !== undefined;
    });
    for (const workload of waiting) {
      if (complete.includes(workload)) ownOf(workload).forEach(forget);
      else admitter.reserve(workload, ownOf(workload), 0, "other queues");
    }
    return complete;
  }

  restore(): void {
    this.usage.placeholders.forEach(assume);
  }
}
