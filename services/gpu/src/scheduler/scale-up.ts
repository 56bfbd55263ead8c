import { roundGpus } from "@remuda/core/workload";
import type { Admitter } from "./admitter.ts";
import { needsChosenCards } from "./placer.ts";
import type { Quota } from "./quota.ts";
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
    const gpus = this.admitter.gpusFor(workload);
    const isTooMuch = (each: Quota): boolean => roundGpus(each.used + (this.asked.get(each) ?? 0) + gpus) > each.limit;
    // An autoscaler knows nothing of shares, or of which card is which.
    if (quota.path.some(isTooMuch) || needsChosenCards(workload) || !this.isOffered(workload)) return false;
    for (const each of quota.path) this.asked.set(each, (this.asked.get(each) ?? 0) + gpus);
    this.workloads.push(workload);
    return true;
  }
}
