import { roundGpus } from "@remuda/core/workload";
import type { PodSetRequest } from "../placement/gang.ts";
import type { Admitter } from "./admitter.ts";
import { modelsFor } from "./models.ts";
import { needsChosenCards } from "./placer.ts";
import { type Account, accountsOf } from "./quota.ts";
import { signatureOf, type WorkloadInfo } from "./workload-info.ts";

/** How many gangs may be waiting for new nodes at once. The rest ask as those are admitted. */
const MOST_AT_ONCE = 32;

/** Which gangs of one cycle ask a node autoscaler for nodes. */
export class ScaleUps {
  /** Each has as its `needs` the pods that it asks nodes for. */
  readonly workloads: WorkloadInfo[] = [];
  private readonly asked = new Map<Account, number>();

  constructor(
    private readonly admitter: Admitter,
    /** Whether an autoscaler can be asked for this workload now. */
    private readonly isOffered: (workload: WorkloadInfo) => boolean,
  ) {}

  mayAsk(workload: WorkloadInfo): boolean {
    return workload.quota.name !== undefined && this.workloads.length < MOST_AT_ONCE && this.isOffered(workload);
  }

  /** Whether it asks. A queue brings up no more nodes than its limits would let it use. */
  request(workload: WorkloadInfo, podSets: PodSetRequest[] = workload.needs): boolean {
    const { quota, uid } = workload;
    if (!this.mayAsk(workload)) return false;
    // An autoscaler knows nothing of shares, or of which card is which.
    if (needsChosenCards(workload) || this.workloads.some((each) => each.uid === uid)) return false;

    const gpus = this.admitter.gpusFor(workload, podSets);
    const hasRoom = (account: Account): boolean =>
      roundGpus(account.used + (this.asked.get(account) ?? 0) + gpus) <= account.limit;
    const models = quota.countsModels
      ? podSets.flatMap(({ demand }) => modelsFor(demand, this.admitter.cluster.nodes))
      : [];
    const choices = models.length > 0 ? models.map((model) => accountsOf(quota, [model])) : [quota.path];
    const accounts = choices.find((each) => each.every(hasRoom));
    if (!accounts) return false;
    for (const account of accounts) this.asked.set(account, (this.asked.get(account) ?? 0) + gpus);
    this.workloads.push({ ...workload, needs: podSets, signature: signatureOf(podSets) });
    return true;
  }

  /** Asks for as many of an elastic group's missing pods as the limits allow, in whole steps. */
  requestGrowth(workload: WorkloadInfo, podSet: PodSetRequest, step: number): boolean {
    for (let steps = Math.ceil(podSet.count / step); steps > 0; steps = Math.floor(steps / 2))
      if (this.request(workload, [{ ...podSet, count: Math.min(steps * step, podSet.count) }])) return true;
    return false;
  }
}
