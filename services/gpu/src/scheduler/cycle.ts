import type { Problem } from "@remuda/core/controller";
import type { ClaimGroup } from "@remuda/core/resources";
import { membersOf } from "../ledger/claim-status.ts";
import { demandOf } from "../placement/demand.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import { type Admission, Admitter } from "./admitter.ts";
import { Backfill } from "./backfill/backfill.ts";
import type { NoFit } from "./grant.ts";
import { type Quota, withinGuarantee } from "./quota.ts";
import { aboveLimit, type Explanation, missingClass, needsPlacement, PREEMPTING } from "./reasons.ts";
import { type QueueUsage, queueUsage, type Snapshot } from "./snapshot.ts";
import type { SchedulerState } from "./state.ts";
import { type Eviction, Preemption } from "./victims/preemption.ts";
import type { WorkloadInfo } from "./workload-info.ts";

export interface CycleResult extends QueueUsage {
  admissions: Admission[];
  evictions: Eviction[];
  /** By claim UID, why each pending workload did not get all that it asks for. */
  explanations: Map<string, Explanation>;
  /** When a cycle may decide otherwise although nothing has changed. */
  wakeAt: number;
}

export interface CycleOptions {
  backfillMs: number;
  /** Bounds how long a cycle's writes take. A cycle that reaches it stops, and asks for another at once. */
  mostAdmissions: number;
  /** When a claim may next be tried, if its last admission could not be written. */
  notBefore?(uid: string): number | undefined;
}

/** One scheduling cycle: decides who is admitted and who is evicted. It writes nothing, and leaves the snapshot as it was. */
export function schedule(snapshot: Snapshot, state: SchedulerState, options: CycleOptions): CycleResult {
  // 1. Sum each queue's use, and put the pending workloads in order.
  const usage = queueUsage(snapshot);
  const cycle = new Cycle(snapshot, usage, state, options);

  // 2. Set aside those that are backing off, and those that no amount of waiting would admit.
  const pending = usage.pending.filter((workload) => cycle.isEligible(workload));

  // 3. Consider those for which others have already been evicted.
  for (const workload of pending) if (cycle.hasEvictedOthers(workload)) cycle.consider(workload);

  // 4. Consider each queue's workloads for as long as they stay within its guarantee.
  const borrowing = new Set<Quota>();
  for (const workload of pending) {
    if (!withinGuarantee(workload.quota, cycle.gpusFor(workload))) borrowing.add(workload.quota);
    if (!borrowing.has(workload.quota)) cycle.consider(workload);
  }

  // 5. Consider those that must borrow.
  for (const workload of pending) cycle.consider(workload);

  // 6. Give what is left to elastic pod sets, beyond their minimum.
  for (const workload of pending) cycle.grow(workload, isElastic);

  return { ...usage, ...cycle.finish() };
}

/** The decisions of one cycle so far. */
class Cycle {
  private readonly admitter: Admitter;
  private readonly backfill: Backfill;
  private readonly preemption: Preemption;
  private readonly explanations = new Map<string, Explanation>();
  private readonly considered = new Set<WorkloadInfo>();
  private wakeAt = Infinity;

  constructor(
    private readonly snapshot: Snapshot,
    usage: QueueUsage,
    private readonly state: SchedulerState,
    private readonly options: CycleOptions,
  ) {
    this.admitter = new Admitter(snapshot.nodes, state.packing.scoreFor(snapshot.nodes));
    this.backfill = new Backfill(this.admitter, state.overtaken, snapshot.now - options.backfillMs);
    this.preemption = new Preemption(this.admitter, usage.workloads, usage.terminating);
  }

  gpusFor(workload: WorkloadInfo): number {
    return this.admitter.gpusFor(workload);
  }

  hasEvictedOthers({ waitId }: WorkloadInfo): boolean {
    return this.preemption.owed.has(waitId);
  }

  isEligible(workload: WorkloadInfo): boolean {
    const { claim, uid, state } = workload;
    const retryAt = state === "waiting" && claim.status?.eviction?.retryAt;
    const notBefore = Math.max(retryAt ? Date.parse(retryAt) : 0, this.options.notBefore?.(uid) ?? 0);
    if (notBefore > this.snapshot.now) {
      this.wakeAt = Math.min(this.wakeAt, notBefore);
      return false;
    }
    const problem = state === "waiting" ? this.lastingProblem(workload) : undefined;
    if (problem) this.explain(workload, problem);
    return !problem;
  }

  /** Admits a workload's minimum if that fits. Otherwise it preempts for it, or reserves what comes free. */
  consider(workload: WorkloadInfo): void {
    if (this.considered.has(workload) || this.isFull() || this.isEvicted(workload)) return;
    this.considered.add(workload);
    const { needs, state } = workload;

    const noFit = needs.length > 0 || state === "waiting" ? this.admit(workload, needs) : undefined;
    if (!noFit) return this.grow(workload, (group) => !isElastic(group));
    if (state === "waiting" && this.preemption.makeRoomFor(workload)) return this.explain(workload, PREEMPTING);
    this.explain(workload, this.admitter.explain(workload, needs, noFit));
    this.backfill.blocked(workload);
  }

  /** Adds members to the chosen pod sets of a gang that has its minimum. Growth evicts nobody and reserves nothing. */
  grow(workload: WorkloadInfo, chosen: (group: ClaimGroup) => boolean): void {
    const { claim, needs, state } = workload;
    const wasWhole = state === "admitted" && needs.length === 0 && !this.isFull();
    if (!(wasWhole || this.admitter.admissions.has(workload)) || this.isEvicted(workload)) return;
    for (const group of claim.spec.groups.filter(chosen)) this.growPodSet(workload, group);
  }

  /** Takes the cycle's assumed assignments off the nodes again. */
  finish(): Omit<CycleResult, keyof QueueUsage> {
    this.admitter.close();
    this.state.overtaken = this.backfill.overtaken;
    return {
      admissions: [...this.admitter.admissions.values()],
      evictions: this.preemption.decided,
      explanations: this.explanations,
      wakeAt: this.isFull() ? this.snapshot.now : this.wakeAt,
    };
  }

  private growPodSet(workload: WorkloadInfo, { name, count, step = 1, shape }: ClaimGroup): void {
    const granted = this.admitter.admissions.get(workload)?.grants.filter(({ podSet }) => podSet.group === name) ?? [];
    const nodes = [
      ...membersOf(workload.claim.status, name).map(({ node }) => node),
      ...granted.map(({ assignment }) => assignment?.node.name),
    ];
    const beside = new Set(nodes.filter((node) => node !== undefined));
    for (let lacking = count - nodes.length; lacking > 0; lacking -= step) {
      const request = [{ group: name, demand: demandOf(shape), count: Math.min(step, lacking), beside }];
      const noFit = this.admit(workload, request, beside);
      if (noFit) return this.explain(workload, this.admitter.explain(workload, request, noFit));
    }
  }

  /** The nodes that it is given are added to `nodes`. */
  private admit(workload: WorkloadInfo, podSets: readonly PodSetRequest[], nodes?: Set<string>): NoFit | undefined {
    const result = this.admitter.admit(workload, podSets, this.choosesNodes(workload));
    if (!Array.isArray(result)) return result;
    for (const { assignment } of result) if (assignment) nodes?.add(assignment.node.name);
    this.backfill.admitted(workload, result);
    return undefined;
  }

  private lastingProblem(workload: WorkloadInfo): Problem | undefined {
    const { quota } = workload;
    const gpus = this.gpusFor(workload);
    if (workload.missingClass) return missingClass(workload.missingClass);
    if (gpus > quota.limit) return aboveLimit(quota, gpus);
    if (this.choosesNodes(workload)) return this.state.neverFits(workload, this.snapshot);
    return needsChosenCards(workload) ? needsPlacement(quota) : undefined;
  }

  /** A claim whose queue is gone, and that fits no present node, is left to kube-scheduler like any other pod. */
  private choosesNodes(workload: WorkloadInfo): boolean {
    const { quota, claim } = workload;
    if (quota.name !== undefined) return quota.places;
    const placed = this.admitter.admissions.get(workload)?.grants[0]?.assignment ?? claim.status?.members?.[0]?.node;
    return Boolean(placed) || needsChosenCards(workload) || !this.state.neverFits(workload, this.snapshot);
  }

  private isFull(): boolean {
    return this.admitter.admissions.size >= this.options.mostAdmissions;
  }

  private isEvicted(workload: WorkloadInfo): boolean {
    return workload.state === "admitted" && this.preemption.decided.some(({ victim }) => victim === workload);
  }

  private explain(workload: WorkloadInfo, { reason, message }: Problem): void {
    this.explanations.set(workload.uid, { reason, message, queue: workload.quota.name, gpus: this.gpusFor(workload) });
  }
}

/** A pod set with no step grows only once every queue has had its chance. */
function isElastic({ step }: ClaimGroup): boolean {
  return step === undefined;
}

function needsChosenCards({ claim }: WorkloadInfo): boolean {
  return claim.spec.groups.some(({ shape }) => shape.cards !== undefined || demandOf(shape).needsChoice);
}
