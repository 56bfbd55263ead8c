import type { ClaimStatus } from "@remuda/core/resources";
import { controllerOf, Pod } from "@remuda/core/resources";
import type { EvictionCause } from "../../ledger/claim-status.ts";
import { evicting, shrinking } from "../../ledger/claim-status.ts";
import { wasBooked } from "../../ledger/pods.ts";
import type { PodSetRequest } from "../../placement/gang.ts";
import { Admitter } from "../admitter.ts";
import type { Grant } from "../grant.ts";
import { revoke, totalOf } from "../grant.ts";
import type { Quota } from "../quota.ts";
import { graceSecondsFor, withinGuarantee } from "../quota.ts";
import type { QueueUsage, Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { harm } from "./choice.ts";
import type { Candidate, Holders } from "./holders.ts";
import { findHolders, restoreUnit, vacate, vacateUnit } from "./holders.ts";
import type { Rights } from "./rights.ts";
import { guaranteedWork, mayEvict } from "./rights.ts";
import { chooseVictims } from "./search.ts";
import { Simulations } from "./simulations.ts";

export interface Eviction {
  victim: WorkloadInfo;
  preemptor: WorkloadInfo;
  /** If the gang only shrinks, the ids of the members that it loses. */
  members?: string[] | undefined;
  /** If the gang has no claim, its pods. */
  orphans?: Pod[] | undefined;
}

/** The preemptions of one cycle. */
export class Preemption {
  /** The `waitId`s of the claims for which others have already been evicted. */
  readonly owed = new Set<string | undefined>();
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
    for (const { state, claim, quota, priority, held, isBarePod } of usage.workloads) {
      this.owed.add(state === "admitted" ? claim.status?.shrink?.for : claim.status?.eviction?.for);
      if (state === "admitted" && held > 0 && !isBarePod) holds(quota, priority);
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

  /** Whether some pods will fit once others have stopped. If so, those are marked and the places are reserved. */
  makeRoomFor(preemptor: WorkloadInfo, podSets: readonly PodSetRequest[], places: boolean): boolean {
    const { quota, priority, waitId, state, claim } = preemptor;
    const gpus = this.admitter.gpusFor(preemptor, podSets);
    const reclaims = withinGuarantee(quota, gpus);
    const outranks = state === "waiting";
    const owed = this.owed.has(waitId);
    if (!owed && !(preemptor.preempts && this.hasCandidates(preemptor, reclaims, outranks))) return false;

    const isFirstWait = outranks && !claim.status?.eviction;
    const situation = [
      quota.name,
      priority,
      outranks,
      isFirstWait,
      this.admitter.signatureOf(preemptor, podSets),
    ].join();
    if (!owed && !this.simulations.mayTry(situation)) return false;

    // 1. Take away all that is leaving already.
    const holders = (this.holders ??= findHolders(this.snapshot, this.usage));
    holders.leaving.forEach(vacateUnit);
    const isGuaranteed = withinGuarantee(quota, gpus);

    // 2. Choose victims, and find the preemptor's places with them gone.
    const simulate = (): Grant[] | undefined => {
      const guaranteed = isFirstWait ? undefined : guaranteedWork(holders.staying, preemptor, gpus);
      const rights = { preemptor, reclaims: isGuaranteed, outranks, guaranteed };
      const victims = this.victimsFor(rights, podSets, places, holders);
      for (const victim of victims ?? []) this.evict(victim, preemptor, holders);
      return victims && this.admitter.simulate(preemptor, podSets, places);
    };
    const grants = isGuaranteed ? this.admitter.forGuaranteeOf(quota, simulate) : simulate();
    holders.leaving.forEach(restoreUnit);

    // 3. Keep those places for it.
    if (!grants) {
      this.simulations.fail(situation);
      return false;
    }
    const assignments = grants.flatMap(({ assignment }) => assignment ?? []);
    this.admitter.reserve(preemptor, assignments, totalOf(grants), isGuaranteed);
    quota.promised += totalOf(grants);
    this.waiting.add(preemptor);
    return true;
  }

  private hasCandidates({ quota, priority }: WorkloadInfo, reclaims: boolean, outranks: boolean): boolean {
    for (const [other, lowest] of this.lowest)
      if (other === quota ? outranks && lowest < priority : reclaims && other.used > other.guaranteed) return true;
    return false;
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
    holders.leaving.push(...victim.units);
    for (const each of step ? [victim] : holders.staying) if (each.workload === workload) holders.staying.delete(each);

    const earlier = this.decided.get(workload);
    const isWhole = !step || (earlier !== undefined && !earlier.members);
    const members = isWhole ? undefined : [...(earlier?.members ?? []), ...step.members];
    this.decided.set(workload, { victim: workload, preemptor, members, orphans });
  }
}

/** What a victim's status and its pods say of an eviction. */
export function causeOf({ victim, preemptor }: Eviction): EvictionCause & { graceSeconds: number } {
  const { namespace, name } = preemptor.claim.metadata;
  const owner = controllerOf(preemptor.claim) ?? { kind: "GpuClaim", name };
  const ground =
    victim.quota === preemptor.quota
      ? "which has a higher priority"
      : `as queue ${preemptor.quota.name} takes back GPUs that queue ${victim.quota.name} had borrowed`;
  const message = `preempted by ${owner.kind} ${namespace}/${owner.name}, ${ground}`;
  return {
    reason: "Preempted",
    message,
    for: preemptor.waitId,
    graceSeconds: graceSecondsFor(victim.quota, preemptor.quota),
  };
}

/** The victim's status once the eviction is carried out. */
export function statusAfterEviction(eviction: Eviction, now: Date): ClaimStatus {
  const { status = {} } = eviction.victim.claim;
  const cause = causeOf(eviction);
  return eviction.members ? shrinking(status, new Set(eviction.members), cause, now) : evicting(status, cause, now);
}
