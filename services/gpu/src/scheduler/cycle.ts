import type { Problem } from "@remuda/core/controller";
import type { ClaimGroup } from "@remuda/core/resources";
import { minimumOf } from "@remuda/core/workload";
import { LONGEST_RETRY_MS, membersOf } from "../ledger/claim-status.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import type { Admission } from "./admitter.ts";
import { Admitter } from "./admitter.ts";
import { Backfill } from "./backfill/backfill.ts";
import type { NoFit } from "./grant.ts";
import type { Placer } from "./placer.ts";
import { needsChosenCards, placerOf } from "./placer.ts";
import type { PodSetInfo } from "./pod-sets.ts";
import { requestFor } from "./pod-sets.ts";
import type { Quota } from "./quota.ts";
import { charge, withinGuarantee } from "./quota.ts";
import type { Explanation } from "./reasons.ts";
import {
  aboveLimit,
  duringRollout,
  HELD,
  missingClass,
  needsPlacement,
  PODS_MISSING,
  PREEMPTING,
  scalingUp,
} from "./reasons.ts";
import { rolloutOf } from "./rollouts.ts";
import { ScaleUps } from "./scale-up.ts";
import type { QueueUsage, Snapshot } from "./snapshot.ts";
import { clusterOf, queueUsage } from "./snapshot.ts";
import { SchedulerState } from "./state.ts";
import { type Unplaced, unplacedAmong } from "./unplaced.ts";
import type { Eviction } from "./victims/eviction.ts";
import { Preemption } from "./victims/preemption.ts";
import type { WorkloadInfo } from "./workload-info.ts";

export interface CycleResult extends QueueUsage {
  admissions: Admission[];
  evictions: Eviction[];
  /** The gangs for which a node autoscaler should add nodes. */
  scaleUps: WorkloadInfo[];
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
  /** Whether a node autoscaler can be asked for this workload now. */
  mayScaleUp?: (workload: WorkloadInfo) => boolean;
}

/** One scheduling cycle: decides who is admitted and who is evicted. It writes nothing, and leaves the snapshot as it was. */
export function schedule(snapshot: Snapshot, state: SchedulerState, options: CycleOptions): CycleResult {
  // 1. Sum each queue's use, and put the pending workloads in order.
  const usage = queueUsage(snapshot);
  const cycle = new Cycle(snapshot, usage, state, options);

  // 2. Set aside those that are backing off, and those that no amount of waiting would admit.
  const pending = usage.pending.filter((workload) => cycle.isEligible(workload));

  // 3. Consider the admitted gangs that lack nodes for their minimum, and those for which others were evicted.
  for (const unplaced of unplacedAmong(usage.workloads, snapshot.nodes)) cycle.reclaimForUnplaced(unplaced);
  for (const workload of pending) if (workload.state === "admitted") cycle.consider(workload);
  for (const workload of pending) if (cycle.hasEvictedOthers(workload)) cycle.consider(workload);

  // 4. Consider each queue's workloads for as long as they stay within its guarantee.
  const borrowing = new Set<Quota>();
  for (const workload of pending) {
    if (workload.state === "waiting" && !cycle.isWithinGuarantee(workload)) borrowing.add(workload.quota);
    if (!borrowing.has(workload.quota)) cycle.consider(workload);
  }

  // 5. Grow the running gangs as far as their guarantees go, ahead of any borrower that was evicted for that.
  for (const workload of pending) cycle.grow(workload, () => true, { borrows: false });

  // 6. Consider those that must borrow. Groups with a step grow in their turn.
  for (const workload of pending) {
    cycle.consider(workload);
    cycle.grow(workload, ({ step }) => step !== undefined, { borrows: true });
  }

  // 7. Give what is left to the other elastic groups.
  for (const workload of pending) cycle.grow(workload, ({ step }) => step === undefined, { borrows: true });
  return { ...usage, ...cycle.finish() };
}

/** The decisions of one cycle so far. */
class Cycle {
  private readonly scaleUps: ScaleUps;
  private readonly admitter: Admitter;
  private readonly backfill: Backfill;
  private readonly preemption: Preemption;
  private readonly explanations = new Map<string, Explanation>();
  private readonly considered = new Set<WorkloadInfo>();
  /** Groups for whose growth others are being evicted. */
  private readonly preempting = new Set<PodSetInfo>();
  private wakeAt = Infinity;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly usage: QueueUsage,
    private readonly state: SchedulerState,
    private readonly options: CycleOptions,
  ) {
    this.admitter = new Admitter(clusterOf(snapshot, usage), state.packing.scoreFor(snapshot.nodes));
    this.scaleUps = new ScaleUps(this.admitter, options.mayScaleUp ?? (() => false));
    this.backfill = new Backfill(this.admitter, state.overtaken, snapshot.now - options.backfillMs);
    this.preemption = new Preemption(this.admitter, snapshot, usage, state.simulations);
  }

  /** One that has been considered is in its queue's use already, if it got anything. */
  isWithinGuarantee(workload: WorkloadInfo): boolean {
    const isCounted = this.admitter.admissions.has(workload) || this.preemption.isWaitingForVictims(workload);
    return withinGuarantee(workload.quota, isCounted ? 0 : this.admitter.gpusFor(workload));
  }

  hasEvictedOthers(workload: WorkloadInfo): boolean {
    return this.preemption.hasEvictedOthers(workload);
  }

  isEligible(workload: WorkloadInfo): boolean {
    const { claim, uid, state } = workload;
    const retryAt = state === "waiting" && claim.status?.eviction?.retryAt;
    const notBefore = Math.max(retryAt ? Date.parse(retryAt) : 0, this.options.notBefore?.(uid) ?? 0);
    // A longer wait than any back-off means that the clock has been set back.
    if (notBefore > this.snapshot.now && notBefore <= this.snapshot.now + LONGEST_RETRY_MS) {
      this.wakeAt = Math.min(this.wakeAt, notBefore);
      return false;
    }
    const problem = state === "waiting" ? this.lastingProblem(workload) : undefined;
    const needsNodes = problem?.reason === "NeverFits" && workload.quota.places;
    if (problem) this.explain(workload, needsNodes ? this.orScaleUp(workload, problem) : problem);
    return !problem;
  }

  /** Admits a workload's minimum if that fits. Otherwise it preempts for it, or reserves what comes free. */
  consider(workload: WorkloadInfo): void {
    const { needs, state } = workload;
    if (this.considered.has(workload) || this.isFull() || this.preemption.isVictim(workload)) return;
    this.considered.add(workload);
    if (state === "waiting" && this.wouldRacePreemptor(workload)) return this.explain(workload, HELD);

    const noFit = needs.length > 0 || state === "waiting" ? this.admit(workload, needs) : undefined;
    if (!noFit) return;
    if (this.preemption.makeRoomFor(workload, needs, this.placer(workload).places))
      return this.explain(workload, PREEMPTING);
    const cause = this.admitter.explain(workload, needs, noFit);
    const problem = cause.reason === "NoRoom" ? this.orScaleUp(workload, cause) : cause;
    const rollout = rolloutOf(workload, this.usage.workloads);
    this.explain(workload, rollout ? duringRollout(problem, rollout) : problem);
    this.backfill.blocked(workload);
  }

  /** Takes cards back from borrowers for pods that kube-scheduler is to place, and keeps others off those cards meanwhile. */
  reclaimForUnplaced({ workload, podSets }: Unplaced): void {
    const { quota } = workload;
    const gpus = this.admitter.gpusFor(workload, podSets);
    if (!withinGuarantee(quota, 0) || this.preemption.isVictim(workload)) return;
    // These pods are charged already, and preemption is for pods that are not.
    const { reserved, promised } = quota;
    charge(quota, -gpus);
    this.preemption.makeRoomFor(workload, podSets, true);
    charge(quota, gpus);
    Object.assign(quota, { reserved, promised });
  }

  /** Adds members to the chosen groups of a gang that has its minimum. */
  grow(workload: WorkloadInfo, chosen: (group: ClaimGroup) => boolean, { borrows }: { borrows: boolean }): void {
    const wasWhole = workload.state === "admitted" && workload.needs.length === 0 && !this.isFull();
    if (!(wasWhole || this.admitter.admissions.has(workload)) || this.preemption.isVictim(workload)) return;
    if (this.wouldRacePreemptor(workload)) return this.explain(workload, HELD);
    for (const podSet of workload.podSets) if (chosen(podSet.group)) this.growPodSet(workload, podSet, borrows);
  }

  /** Takes the cycle's assumed assignments off the nodes again. */
  finish(): Omit<CycleResult, keyof QueueUsage> {
    const { now, version } = this.snapshot;
    this.admitter.close();
    this.state.overtaken = this.backfill.overtaken;
    const isUnfinished = this.state.simulations.endCycle(version) || this.isFull();
    return {
      admissions: [...this.admitter.admissions.values()],
      evictions: this.preemption.evictions(),
      scaleUps: this.scaleUps.workloads,
      explanations: this.explanations,
      wakeAt: isUnfinished ? now : Math.min(this.wakeAt, this.preemption.wakeAt),
    };
  }

  /** One step at a time. A step within the queue's guarantee may take cards back from borrowers, and no other evicts. */
  private growPodSet(workload: WorkloadInfo, podSet: PodSetInfo, borrows: boolean): void {
    const { name, count, step = 1 } = podSet.group;
    if (this.preempting.has(podSet)) return;
    if (podSet.problem) return this.explain(workload, podSet.problem);
    const granted = this.admitter.admissions.get(workload)?.grants.filter((grant) => grant.podSet.group === name) ?? [];

    for (
      let lacking = count - membersOf(workload.claim.status, name).length - granted.length;
      lacking > 0;
      lacking -= step
    ) {
      const request = [requestFor(podSet, Math.min(step, lacking))];
      if (!borrows && !withinGuarantee(workload.quota, this.admitter.gpusFor(workload, request))) return;
      const noFit = this.admit(workload, request);
      if (!noFit) continue;
      if (borrows || !this.reclaimFor(workload, podSet, lacking))
        return this.explain(workload, this.admitter.explain(workload, request, noFit));
      this.preempting.add(podSet);
      return this.explain(workload, PREEMPTING);
    }
  }

  /** Takes cards back for as many of the pods as it can: it asks for all, and for half as many after each failure. */
  private reclaimFor(workload: WorkloadInfo, podSet: PodSetInfo, pods: number): boolean {
    const { step = 1 } = podSet.group;
    const { places } = this.placer(workload);
    let left = pods;
    let steps = Math.ceil(pods / step);
    while (steps > 0 && left > 0) {
      const count = Math.min(steps * step, left);
      const request = [requestFor(podSet, count)];
      const isGuaranteed = withinGuarantee(workload.quota, this.admitter.gpusFor(workload, request));
      if (isGuaranteed && this.preemption.makeRoomFor(workload, request, places)) left -= count;
      else steps = Math.floor(steps / 2);
    }
    return left < pods;
  }

  /** kube-scheduler knows of no booking, and would hand a victim that it places the very cards that it has just lost. */
  private wouldRacePreemptor(workload: WorkloadInfo): boolean {
    return this.preemption.isPreemptorStarting(workload) && !this.placer(workload).places;
  }

  private orScaleUp(workload: WorkloadInfo, cause: Problem): Problem {
    return this.scaleUps.request(workload) ? scalingUp(cause) : cause;
  }

  private admit(workload: WorkloadInfo, podSets: readonly PodSetRequest[]): NoFit | undefined {
    const { places, why } = this.placer(workload);
    const result = this.admitter.admit(workload, podSets, places);
    if (!Array.isArray(result)) return result;
    const admission = this.admitter.admissions.get(workload);
    if (admission) admission.leftToScheduler = why;
    this.backfill.admitted(workload, result);
    return undefined;
  }

  private lastingProblem(workload: WorkloadInfo): Problem | undefined {
    const { quota, podSets } = workload;
    const gpus = this.admitter.gpusFor(workload);
    if (workload.missingClass) return missingClass(workload.missingClass);
    if (gpus > quota.limit) return aboveLimit(quota, gpus);
    const { incomplete } = workload.claim.spec;
    if (incomplete) return { reason: PODS_MISSING, message: incomplete };
    const volume = podSets.find(({ problem, group }) => problem && minimumOf(group) > 0)?.problem;
    if (volume) return volume;
    if (this.placer(workload).places) return this.state.neverFits(workload, this.snapshot);
    return needsChosenCards(workload) ? needsPlacement(quota) : undefined;
  }

  private placer(workload: WorkloadInfo): Placer {
    return placerOf(workload, this.snapshot.nodes, () => this.state.neverFits(workload, this.snapshot) !== undefined);
  }

  private isFull(): boolean {
    return this.admitter.admissions.size >= this.options.mostAdmissions;
  }

  private explain(workload: WorkloadInfo, { reason, message }: Problem): void {
    const gpus = this.admitter.gpusFor(workload);
    this.explanations.set(workload.uid, { reason, message, queue: workload.quota.name, gpus });
  }
}
