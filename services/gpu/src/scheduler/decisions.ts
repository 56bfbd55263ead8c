import type { Problem } from "@remuda/core/controller";
import type { ClaimGroup } from "@remuda/core/resources";
import { LONGEST_RETRY_MS, membersOf } from "../ledger/claim-status.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import type { Admission } from "./admitter.ts";
import { Admitter } from "./admitter.ts";
import { Backfill } from "./backfill/backfill.ts";
import type { NoFit } from "./grant.ts";
import { totalOf } from "./grant.ts";
import { lastingProblem } from "./lasting-problem.ts";
import { inTurn } from "./order/turns.ts";
import type { Placer } from "./placer.ts";
import { needsPlacing, placerOf } from "./placer.ts";
import type { PodSetInfo } from "./pod-sets.ts";
import { requestFor } from "./pod-sets.ts";
import type { Quota } from "./quota.ts";
import { type Entitlement, entitlementsOf, withinGuarantee } from "./quota.ts";
import type { Explanation } from "./reasons.ts";
import { duringRollout, HELD, MIN_RUN, needsPlacement, PREEMPTING, scalingUp } from "./reasons.ts";
import { rolloutOf } from "./rollouts.ts";
import { ScaleUps } from "./scale-up.ts";
import type { QueueUsage, Snapshot } from "./snapshot.ts";
import { clusterOf, reachOfAntiAffinity } from "./snapshot.ts";
import { SchedulerState } from "./state.ts";
import { checkTimeLimits } from "./time-limits.ts";
import { reclaimFor, unplacedAmong } from "./unplaced.ts";
import type { Eviction } from "./victims/eviction.ts";
import { Preemption } from "./victims/preemption.ts";
import type { WorkloadInfo } from "./workload-info.ts";

export interface Decided {
  admissions: Admission[];
  evictions: Eviction[];
  nearTimeLimit: WorkloadInfo[];
  /** The gangs for which a node autoscaler should add nodes. */
  scaleUps: WorkloadInfo[];
  /** By claim UID, why each pending workload did not get all that it asks for. */
  explanations: Map<string, Explanation>;
  /** The workloads that were tried in vain, in the order of their turns. */
  blocked: WorkloadInfo[];
  /** The UIDs of those whose explanation holds for every later claim like them. */
  answeredAlike: ReadonlySet<string>;
  /** The UIDs of those behind which claims were left out of the snapshot that should have had a try. */
  ranOutAt: ReadonlySet<string>;
  /** Whether it stopped before every workload had its turn. */
  isCutShort: boolean;
  /** By queue, the nodes on which cards are held for its workloads that wait. */
  heldNodes: Map<string | undefined, string[]>;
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

/** What growth may draw on: spare cards, or only those guarantees that pass a test. */
type Ground = "borrowing" | ((entitlement: Entitlement) => boolean);

/** The decisions of one cycle so far. */
export class Decisions {
  private readonly scaleUps: ScaleUps;
  private readonly admitter: Admitter;
  private readonly backfill: Backfill;
  private readonly preemption: Preemption;
  private readonly explanations = new Map<string, Explanation>();
  private readonly considered = new Set<WorkloadInfo>();
  /** Groups for whose growth others are being evicted. */
  private readonly preempting = new Set<PodSetInfo>();
  /** By likeness, why the first such workload of this cycle could be neither admitted nor made room for. */
  private readonly refusals = new Map<string | undefined, Explanation>();
  /** The likenesses that have no lasting problem. */
  private readonly eligible = new Set<string | undefined>();
  private readonly blocked: WorkloadInfo[] = [];
  private readonly answeredAlike = new Set<string>();
  private readonly ranOutAt = new Set<string>();
  private readonly doLabelsMatterIn: (namespace: string) => boolean;
  private nearTimeLimit: WorkloadInfo[] = [];
  private wakeAt = Infinity;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly usage: QueueUsage,
    private readonly state: SchedulerState,
    private readonly options: CycleOptions,
  ) {
    this.admitter = new Admitter(clusterOf(snapshot, usage), state.packing.scoreFor(snapshot.nodes), snapshot.now);
    this.doLabelsMatterIn = reachOfAntiAffinity(snapshot, usage);
    this.scaleUps = new ScaleUps(this.admitter, options.mayScaleUp ?? (() => false));
    this.backfill = new Backfill(this.admitter, usage.workloads, state.overtaken, snapshot.now - options.backfillMs);
    this.preemption = new Preemption(this.admitter, snapshot, usage, state.simulations);
  }

  enforceTimeLimits(): void {
    const { over, near, wakeAt } = checkTimeLimits(this.usage.workloads, this.state.noticed, this.snapshot.now);
    this.state.noticed = new Map(
      near.map(({ waitId }) => [waitId, this.state.noticed.get(waitId) ?? this.snapshot.now]),
    );
    for (const workload of over) this.preemption.expire(workload);
    this.nearTimeLimit = near;
    this.wakeAt = Math.min(this.wakeAt, wakeAt);
  }

  inTurn(workloads: readonly WorkloadInfo[], passesOver?: (workload: WorkloadInfo) => boolean): Iterable<WorkloadInfo> {
    const gainOf = (workload: WorkloadInfo): number => totalOf(this.admitter.admissions.get(workload)?.grants ?? []);
    const shares = { usage: this.usage, history: this.state.history, now: this.snapshot.now };
    return inTurn(workloads, shares, gainOf, passesOver);
  }

  /** `level` is 0 for a queue's own guarantee, 1 for its parent's, and so on. */
  hasGuaranteeLeft({ path }: Quota, level: number): boolean {
    const quota = path[level];
    return quota !== undefined && withinGuarantee(quota, 0);
  }

  /** One that has been considered is in its queue's use already, if it got anything. */
  isWithinGuarantee(workload: WorkloadInfo, level: number): boolean {
    const isCounted = this.admitter.admissions.has(workload) || this.preemption.isWaitingForVictims(workload);
    return withinGuarantee(
      workload.quota.path[level] ?? workload.quota,
      isCounted ? 0 : this.admitter.gpusFor(workload),
    );
  }

  hasEvictedOthers(workload: WorkloadInfo): boolean {
    return this.preemption.hasEvictedOthers(workload);
  }

  isEligible(workload: WorkloadInfo): boolean {
    const { claim, uid, state, eviction, likeness } = workload;
    const retryAt = state === "waiting" ? eviction?.retryAt : workload.needs.length === 0 && claim.status?.growsAt;
    const notBefore = Math.max(retryAt ? Date.parse(retryAt) : 0, this.options.notBefore?.(uid) ?? 0);
    // A longer wait than any back-off means that the clock has been set back.
    if (notBefore > this.snapshot.now && notBefore <= this.snapshot.now + LONGEST_RETRY_MS) {
      this.wakeAt = Math.min(this.wakeAt, notBefore);
      this.runsOutAt(workload);
      return false;
    }
    if (state !== "waiting" || this.eligible.has(likeness)) return true;
    const problem = this.lastingProblem(workload);
    if (!problem) {
      if (likeness) this.eligible.add(likeness);
      return true;
    }
    const asks = problem.reason === "NeverFits" && workload.quota.places && this.scaleUps.mayAsk(workload);
    this.explain(workload, asks ? this.orScaleUp(workload, problem) : problem);
    if (likeness && !asks) this.answeredAlike.add(uid);
    else this.runsOutAt(workload);
    return false;
  }

  /** Admits a workload's minimum if that fits. Otherwise it preempts for it, or reserves what comes free. */
  consider(workload: WorkloadInfo): void {
    const { needs, state } = workload;
    if (this.considered.has(workload) || this.isFull() || this.preemption.isVictim(workload)) return;
    if (this.refuseIfAlike(workload) || this.runsOutAt(workload)) return;
    this.considered.add(workload);
    if (state === "waiting" && this.wouldRacePreemptor(workload)) return this.explain(workload, HELD);

    const noFit = needs.length > 0 || state === "waiting" ? this.admit(workload, needs) : undefined;
    if (!noFit) return;
    const making = this.preemption.makeRoomFor(workload, needs, this.placer(workload).places);
    if (making) return this.explain(workload, making === "minRun" ? MIN_RUN : PREEMPTING);
    const cause = this.admitter.explain(needs, noFit);
    const problem = cause.reason === "NoRoom" ? this.orScaleUp(workload, cause) : cause;
    const rollout = rolloutOf(workload, this.usage.workloads);
    this.explain(workload, rollout ? duringRollout(problem, rollout) : problem);
    this.backfill.blocked(workload);
    this.blocked.push(workload);

    if (workload.likeness && !this.doLabelsMatterIn(workload.namespace))
      this.refusals.set(workload.likeness, this.explanationOf(workload, cause));
  }

  /** Room only shrinks during a cycle, so a workload like one that was refused gets the same answer without a try. */
  refuseIfAlike(workload: WorkloadInfo): boolean {
    const refusal = this.refusals.get(workload.likeness);
    if (!refusal || this.considered.has(workload) || this.hasEvictedOthers(workload)) return false;
    if (this.scaleUps.mayAsk(workload)) return false;
    this.explanations.set(workload.uid, refusal);
    this.answeredAlike.add(workload.uid);
    return true;
  }

  /** Admits a waiting workload on cards of a model that its queue is guaranteed, if enough of those are free. */
  admitOnGuaranteedModel(workload: WorkloadInfo): void {
    const { state, quota, needs } = workload;
    if (!quota.countsModels || state !== "waiting" || !this.placer(workload).places) return;
    for (const { model } of this.entitlementsFor(workload, needs)) {
      if (!model || this.considered.has(workload) || this.isFull()) continue;
      if (this.admit(workload, needs, model)) continue;
      this.considered.add(workload);
      this.runsOutAt(workload);
    }
  }

  reclaimForUnplaced(): void {
    const { nodes } = this.snapshot;
    for (const unplaced of unplacedAmong(this.usage.workloads, nodes)) reclaimFor(unplaced, this.preemption, nodes);
  }

  /** Adds members to the chosen groups of a gang that has its minimum. */
  grow(workload: WorkloadInfo, chosen: (group: ClaimGroup) => boolean, ground: Ground): void {
    const wasWhole = workload.state === "admitted" && workload.needs.length === 0 && !this.isFull();
    if (!(wasWhole || this.admitter.admissions.has(workload)) || this.preemption.isVictim(workload)) return;
    if (this.wouldRacePreemptor(workload)) return this.explain(workload, HELD);
    for (const podSet of workload.podSets) if (chosen(podSet.group)) this.growPodSet(workload, podSet, ground);
  }

  /** Takes the cycle's assumed assignments off the nodes again. */
  finish(): Decided {
    const { now, version } = this.snapshot;
    this.admitter.close();
    const isCutShort = this.isFull();
    this.state.overtaken = new Map([...(isCutShort ? this.state.overtaken : []), ...this.backfill.overtaken]);
    const isUnfinished = this.state.simulations.endCycle(version) || isCutShort;
    return {
      admissions: [...this.admitter.admissions.values()],
      evictions: this.preemption.evictions(),
      nearTimeLimit: this.nearTimeLimit,
      scaleUps: this.scaleUps.workloads,
      explanations: this.explanations,
      blocked: this.blocked,
      answeredAlike: this.answeredAlike,
      ranOutAt: this.ranOutAt,
      isCutShort,
      heldNodes: this.admitter.reservations.heldNodes(),
      wakeAt: isUnfinished ? now : Math.min(this.wakeAt, this.preemption.wakeAt),
    };
  }

  /** One step at a time. A step within the queue's guarantee may take cards back from borrowers, and no other evicts. */
  private growPodSet(workload: WorkloadInfo, podSet: PodSetInfo, ground: Ground): void {
    const borrows = ground === "borrowing";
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
      const entitlement = borrows ? undefined : this.entitlementsFor(workload, request).find(ground);
      if (!borrows && !entitlement) return;
      const noFit = this.admit(workload, request, entitlement?.model);
      if (!noFit) continue;
      if (borrows || !this.reclaimForGrowth(workload, podSet, lacking)) {
        const cause = this.admitter.explain(request, noFit);
        const lacksNodes = borrows && cause.reason === "NoRoom";
        const asks = lacksNodes && this.scaleUps.requestGrowth(workload, requestFor(podSet, lacking), step);
        return this.explain(workload, asks ? scalingUp(cause) : cause);
      }
      this.preempting.add(podSet);
      return this.explain(workload, PREEMPTING);
    }
  }

  /** Takes cards back for as many of the pods as it can: it asks for all, and for half as many after each failure. */
  private reclaimForGrowth(workload: WorkloadInfo, podSet: PodSetInfo, pods: number): boolean {
    const { step = 1 } = podSet.group;
    const { places } = this.placer(workload);
    let left = pods;
    let steps = Math.ceil(pods / step);
    while (steps > 0 && left > 0) {
      const count = Math.min(steps * step, left);
      const request = [requestFor(podSet, count)];
      if (this.entitlementsFor(workload, request).length > 0 && this.preemption.makeRoomFor(workload, request, places))
        left -= count;
      else steps = Math.floor(steps / 2);
    }
    return left < pods;
  }

  private entitlementsFor(workload: WorkloadInfo, podSets: readonly PodSetRequest[]): Entitlement[] {
    return entitlementsOf(workload.quota, this.admitter.gpusFor(workload, podSets));
  }

  /** kube-scheduler knows of no booking, and would hand a victim that it places the very cards that it has just lost. */
  private wouldRacePreemptor(workload: WorkloadInfo): boolean {
    return this.preemption.isPreemptorStarting(workload) && !this.placer(workload).places;
  }

  private orScaleUp(workload: WorkloadInfo, cause: Problem): Problem {
    return this.scaleUps.request(workload) ? scalingUp(cause) : cause;
  }

  private admit(workload: WorkloadInfo, podSets: readonly PodSetRequest[], onlyModel?: string): NoFit | undefined {
    const { places, why } = this.placer(workload);
    const result = this.admitter.admit(workload, podSets, places, onlyModel);
    if (!Array.isArray(result)) return result;
    const admission = this.admitter.admissions.get(workload);
    if (admission) admission.leftToScheduler = why;
    this.backfill.admitted(workload, result);
    return undefined;
  }

  private lastingProblem(workload: WorkloadInfo): Problem | undefined {
    const problem = lastingProblem(workload, this.admitter.gpusFor(workload), this.snapshot.nodes);
    if (problem) return problem;
    if (this.placer(workload).places) return this.state.neverFits(workload, this.snapshot);
    return needsPlacing(workload) ? needsPlacement(workload.quota) : undefined;
  }

  private placer(workload: WorkloadInfo): Placer {
    return placerOf(workload, this.snapshot.nodes, () => this.state.neverFits(workload, this.snapshot) !== undefined);
  }

  /** If claims were left out behind this one, the cycle stops, lest any other take their turn. */
  private runsOutAt({ uid }: WorkloadInfo): boolean {
    if (this.snapshot.behind?.has(uid)) this.ranOutAt.add(uid);
    return this.ranOutAt.has(uid);
  }

  private isFull(): boolean {
    return this.admitter.admissions.size >= this.options.mostAdmissions || this.ranOutAt.size > 0;
  }

  private explain(workload: WorkloadInfo, problem: Problem): void {
    this.explanations.set(workload.uid, this.explanationOf(workload, problem));
  }

  private explanationOf(workload: WorkloadInfo, { reason, message }: Problem): Explanation {
    return { reason, message, queue: workload.quota.name, gpus: this.admitter.gpusFor(workload) };
  }
}
