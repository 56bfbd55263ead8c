import { wasBooked } from "../../ledger/pods.ts";
import type { PodSetRequest } from "../../placement/gang.ts";
import { Admitter } from "../admitter.ts";
import type { Grant } from "../grant.ts";
import { revoke, totalOf } from "../grant.ts";
import type { Quota } from "../quota.ts";
import { withinGuarantee } from "../quota.ts";
import type { QueueUsage, Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { harm } from "./choice.ts";
import type { Eviction } from "./eviction.ts";
import type { Candidate, Holders } from "./holders.ts";
import { findHolders, restoreHolding, vacate, vacateHolding } from "./holders.ts";
import type { Rights } from "./rights.ts";
import { guaranteedWork, mayEvict } from "./rights.ts";
import { chooseVictims } from "./search.ts";
import { Simulations } from "./simulations.ts";

/** The preemptions of one cycle. */
export class Preemption {
  /** The workloads for which others were evicted in earlier cycles, by `waitId`. */
  private readonly preemptors = new Map<string | undefined, WorkloadInfo>();
  private readonly decided = new Map<WorkloadInfo, Eviction>();
  private readonly waiting = new Set<WorkloadInfo>();
  /** The lowest priority that holds cards in each queue. */
  private readonly lowest = new Map<Quota, number>();
  private holders: Holders | undefined;

  constructor(
    private readonly admitter: Admitter,
    private readonly snapshot: Snapshot,
    private readonly usage: QueueUsage,
    private readonly simulations: Simulations,
  ) {
    const holds = (quota: Quota, priority: number): void => {
      if (quota.name !== undefined && priority < (this.lowest.get(quota) ?? Infinity)) this.lowest.set(quota, priority);
    };
    const waitIds = new Set(usage.workloads.map(preemptorOf));
    for (const workload of usage.workloads) {
      const { state, quota, priority, held, isExempt, waitId } = workload;
      if (waitIds.has(waitId)) this.preemptors.set(waitId, workload);
      if (state === "admitted" && held > 0 && !isExempt) holds(quota, priority);
    }
    for (const { quota, assignment } of usage.unbooked)
      if (wasBooked(assignment.pod)) holds(quota, assignment.pod.spec.priority ?? 0);
  }

  /** When a pod that was counted on to go will have taken too long. */
  get wakeAt(): number {
    return this.holders?.stuckAt ?? Infinity;
  }

  evictions(): Eviction[] {
    return [...this.decided.values()];
  }

  isVictim(workload: WorkloadInfo): boolean {
    return this.decided.has(workload);
  }

  isWaitingForVictims(workload: WorkloadInfo): boolean {
    return this.waiting.has(workload);
  }

  hasEvictedOthers({ waitId }: WorkloadInfo): boolean {
    return this.preemptors.has(waitId);
  }

  /** Whether the cards that a victim lost are kept for its preemptor, whose pods have yet to take them. */
  isPreemptorStarting(victim: WorkloadInfo): boolean {
    const preemptor = this.preemptors.get(preemptorOf(victim));
    if (!preemptor) return false;
    if (this.waiting.has(preemptor) || this.admitter.admissions.has(preemptor)) return true;
    const { members = [], started = [] } = preemptor.claim.status ?? {};
    return members.some(({ gpus, pod, group }) => gpus && !(pod && started.includes(group)));
  }

  /** Whether some pods will fit once others have stopped. If so, those are marked and the places are reserved. */
  makeRoomFor(preemptor: WorkloadInfo, podSets: readonly PodSetRequest[], places: boolean): boolean {
    const { quota } = preemptor;
    const gpus = this.admitter.gpusFor(preemptor, podSets);
    const isFollowUp = this.hasEvictedOthers(preemptor);
    if (!isFollowUp && !this.hasCandidates(preemptor, gpus)) return false;
    const key = this.simulationKey(preemptor, podSets);
    if (!isFollowUp && !this.simulations.mayTry(key)) return false;

    // 1. Take away all that is leaving already.
    const holders = (this.holders ??= findHolders(this.snapshot, this.usage));
    holders.leaving.forEach(vacateHolding);
    const reclaims = withinGuarantee(quota, gpus);

    // 2. Choose victims, and find the preemptor's places with them gone.
    const simulate = (): Grant[] | undefined => {
      const guaranteed = isFirstWait(preemptor) ? undefined : guaranteedWork(holders.staying, preemptor, gpus);
      const rights = { preemptor, reclaims, guaranteed };
      const victims = this.victimsFor(rights, podSets, places, holders);
      for (const victim of victims ?? []) this.evict(victim, preemptor, holders);
      return victims && this.admitter.simulate(preemptor, podSets, places);
    };
    const grants = reclaims ? this.admitter.forGuaranteeOf(quota, simulate) : simulate();
    holders.leaving.forEach(restoreHolding);

    // 3. Keep those places for it.
    if (!grants) {
      this.simulations.fail(key);
      return false;
    }
    const assignments = grants.flatMap(({ assignment }) => assignment ?? []);
    this.admitter.reserve(preemptor, assignments, totalOf(grants), reclaims ? "nobody" : "other queues");
    quota.promised += totalOf(grants);
    this.waiting.add(preemptor);
    return true;
  }

  /** A quick test that spares most workloads a simulation. */
  private hasCandidates({ quota, priority, preempts, state }: WorkloadInfo, gpus: number): boolean {
    if (!preempts) return false;
    const reclaims = withinGuarantee(quota, gpus);
    for (const [other, lowest] of this.lowest) {
      if (other === quota && state === "waiting" && lowest < priority) return true;
      if (other !== quota && reclaims && other.used > other.guaranteed) return true;
    }
    return false;
  }

  /** Equal for requests whose simulations would have the same result. */
  private simulationKey(preemptor: WorkloadInfo, podSets: readonly PodSetRequest[]): string {
    const { quota, priority, state } = preemptor;
    return [quota.name, priority, state, isFirstWait(preemptor), this.admitter.signatureOf(preemptor, podSets)].join();
  }

  private victimsFor(
    rights: Rights,
    podSets: readonly PodSetRequest[],
    places: boolean,
    { staying }: Holders,
  ): Candidate[] | undefined {
    const { preemptor } = rights;
    const fits = (): boolean => {
      const grants = this.admitter.simulate(preemptor, podSets, places);
      revoke(grants ?? []);
      return grants !== undefined;
    };
    if (fits()) return [];
    if (!preemptor.preempts) return undefined;

    const context = { preemptor, budgetsIn: this.snapshot.budgetsIn };
    const allows = (candidate: Candidate): boolean => mayEvict(rights, candidate);
    const candidates = [...staying].filter((each) => !this.admitter.admissions.has(each.workload) && allows(each));
    return chooseVictims({ podSets, fits, allows, harm: (victims) => harm(victims, context) }, candidates);
  }

  /** Marks a victim, which is vacated from here on like the rest of what is leaving. */
  private evict(victim: Candidate, preemptor: WorkloadInfo, holders: Holders): void {
    const { workload, step, orphans } = victim;
    vacate(victim);
    holders.leaving.push(...victim.holdings);
    for (const each of step ? [victim] : holders.staying) if (each.workload === workload) holders.staying.delete(each);

    const earlier = this.decided.get(workload);
    const isWhole = !step || (earlier !== undefined && !earlier.members);
    const members = isWhole ? undefined : [...(earlier?.members ?? []), ...step.members];
    this.decided.set(workload, { victim: workload, preemptor, members, orphans });
  }
}

/** The `waitId` of the workload that last took cards from this one, unless this one has been admitted anew since. */
function preemptorOf({ state, claim: { status } }: WorkloadInfo): string | undefined {
  return state === "admitted" ? status?.shrink?.for : status?.eviction?.for;
}

/**
 * Whether a workload waits for its first pods, and not because it was preempted. Plain pods that no Job owns never
 * do, since they may be a victim's replacements under a new claim.
 */
function isFirstWait({ state, claim: { spec, status } }: WorkloadInfo): boolean {
  const mayBeReplacement = spec.workload !== undefined && spec.workload.kind !== "Job";
  return state === "waiting" && status?.eviction?.reason !== "Preempted" && !mayBeReplacement;
}
