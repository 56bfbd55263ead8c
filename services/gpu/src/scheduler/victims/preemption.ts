import type { NodeInfo } from "../../ledger/node-info.ts";
import { wasBooked } from "../../ledger/pods.ts";
import type { PodSetRequest } from "../../placement/gang.ts";
import { domainOf } from "../../placement/topology/levels.ts";
import { Admitter } from "../admitter.ts";
import type { Grant } from "../grant.ts";
import { revoke, totalOf } from "../grant.ts";
import { add, type Entitlement, entitlementsOf, type Quota } from "../quota.ts";
import type { QueueUsage, Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { harm } from "./choice.ts";
import type { Eviction } from "./eviction.ts";
import type { Candidate, Holders } from "./holders.ts";
import { findHolders, restore, restoreHolding, vacate, vacateHolding } from "./holders.ts";
import { fitElsewhere, isMovableFor } from "./moves.ts";
import { guaranteedWork, mayEvict, protectedUntil } from "./rights.ts";
import { chooseVictims } from "./search.ts";
import { Simulations } from "./simulations.ts";

/** What a preemptor now waits for: pods that are stopping, or gangs that have yet to run their minimum time. */
export type Making = "stopping" | "minRun";

/** A preemptor's pods, and who is to choose their nodes. */
interface Request {
  preemptor: WorkloadInfo;
  podSets: readonly PodSetRequest[];
  places: boolean;
  /** The only model that they may take. */
  model?: string | undefined;
}

/** The places that a preemptor will have, which are assumed. */
interface Plan {
  grants: Grant[];
  making: Making;
}

/** The preemptions of one cycle. */
export class Preemption {
  /** The workloads for which others were evicted in earlier cycles, by `waitId`. */
  private readonly preemptors = new Map<string | undefined, WorkloadInfo>();
  private readonly decided = new Map<WorkloadInfo, Eviction>();
  private readonly waiting = new Set<WorkloadInfo>();
  /** The lowest priority that holds cards in each queue. */
  private readonly lowest = new Map<Quota, number>();
  private holders: Holders | undefined;
  private hasMovable = false;
  private unprotectedAt = Infinity;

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
      this.hasMovable ||= state === "admitted" && workload.claim.spec.terms?.movable === true;
    }
    for (const { quota, assignment } of usage.unbooked)
      if (wasBooked(assignment.pod)) holds(quota, assignment.pod.spec.priority ?? 0);
  }

  /** When a pod that was counted on to go will have taken too long, or a gang that is in the way will have had its time. */
  get wakeAt(): number {
    return Math.min(this.holders?.stuckAt ?? Infinity, this.unprotectedAt);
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

  /** Stops a gang that has reached its time limit. Call it before any `makeRoomFor`. */
  expire(workload: WorkloadInfo): void {
    const holders = (this.holders ??= findHolders(this.snapshot, this.usage));
    for (const each of holders.staying) {
      if (each.workload !== workload) continue;
      holders.staying.delete(each);
      if (!each.step) holders.leaving.push(...each.holdings);
    }
    this.decided.set(workload, { victim: workload, preemptor: undefined });
  }

  /** Makes some pods fit once others have stopped, if it can. Those are then marked, and the places are reserved. */
  makeRoomFor(preemptor: WorkloadInfo, podSets: readonly PodSetRequest[], places: boolean): Making | undefined {
    const { quota } = preemptor;
    const gpus = this.admitter.gpusFor(preemptor, podSets);
    const isFollowUp = this.hasEvictedOthers(preemptor);
    const mayMove = this.hasMovable && places && isFirstWait(preemptor) && gpus <= this.admitter.idleGpus;
    if (!isFollowUp && !mayMove && !this.hasCandidates(preemptor, gpus)) return undefined;
    const key = this.simulationKey(preemptor, podSets);
    if (!isFollowUp && !this.simulations.mayTry(key)) return undefined;

    // 1. Take away all that is leaving already.
    const holders = (this.holders ??= findHolders(this.snapshot, this.usage));
    holders.leaving.forEach(vacateHolding);

    // 2. Choose victims on the first ground that serves, and find the preemptor's places with them gone.
    const request = { preemptor, podSets, places };
    const entitlements = entitlementsOf(quota, gpus);
    let plan = mayMove ? this.move(request, holders) : undefined;
    for (const entitlement of entitlements.some(({ model }) => !model) ? entitlements : [...entitlements, undefined]) {
      const lifted = entitlement ? this.admitter.reservations.yieldingTo(entitlement) : [];
      plan ??= this.admitter.reservations.without(lifted, () => this.preempt(request, entitlement, holders));
    }
    holders.leaving.forEach(restoreHolding);

    // 3. Keep those places for it.
    if (!plan) {
      this.simulations.fail(key);
      return undefined;
    }
    const { grants: cards, making } = plan;
    const assignments = cards.flatMap(({ assignment }) => assignment ?? []);
    this.admitter.reservations.add({
      quota,
      assignments,
      cards,
      yieldsTo: entitlements.length > 0 ? "nobody" : "other queues",
    });
    add(quota, "promised", cards);
    this.waiting.add(preemptor);
    return making;
  }

  private preempt(asked: Request, entitlement: Entitlement | undefined, holders: Holders): Plan | undefined {
    const request = { ...asked, model: entitlement?.model };
    const { preemptor, podSets } = request;
    const gpus = this.admitter.gpusFor(preemptor, podSets);
    const guaranteed = isFirstWait(preemptor) ? undefined : guaranteedWork(holders.staying, preemptor, gpus);
    const allows = (each: Candidate): boolean =>
      preemptor.preempts && mayEvict({ preemptor, entitlement, guaranteed }, each);
    const isProtected = (each: Candidate): boolean => protectedUntil(each) > this.snapshot.now;

    const victims = this.victimsFor(request, (each) => !isProtected(each) && allows(each), holders);
    for (const victim of victims ?? []) this.evict(victim, preemptor, holders);
    if (victims) return this.planFor(request, "stopping");

    // What only a minimum run time keeps from it is held, or ever new gangs with that time could keep it out.
    const later = [...holders.staying].some(isProtected) ? this.victimsFor(request, allows, holders) : undefined;
    if (!later) return undefined;
    this.unprotectedAt = Math.min(this.unprotectedAt, ...later.filter(isProtected).map(protectedUntil));
    later.forEach(vacate);
    const plan = this.planFor(request, "minRun");
    later.forEach(restore);
    return plan;
  }

  /** Gathers scattered free cards, by restarting elsewhere gangs that allow it and that together are smaller than the preemptor. */
  private move(request: Request, holders: Holders): Plan | undefined {
    const { preemptor, podSets } = request;
    const gpus = this.admitter.gpusFor(preemptor, podSets);
    const victims = this.victimsFor(request, (each) => isMovableFor(each, gpus, this.snapshot.now), holders);
    if (!victims?.length || totalOf(victims) >= gpus) return undefined;

    victims.forEach(vacate);
    const plan = this.planFor(request, "stopping");
    add(preemptor.quota, "used", plan?.grants ?? []);
    const pays = plan !== undefined && fitElsewhere(victims, this.admitter);
    add(preemptor.quota, "used", plan?.grants ?? [], -1);
    victims.forEach(restore);
    if (!pays) {
      revoke(plan?.grants ?? []);
      return undefined;
    }
    for (const victim of victims) this.evict(victim, preemptor, holders, true);
    return plan;
  }

  private planFor({ preemptor, podSets, places, model }: Request, making: Making): Plan | undefined {
    const grants = this.admitter.simulate(preemptor, podSets, places, model);
    return grants && { grants, making };
  }

  /** A quick test that spares most workloads a simulation. */
  private hasCandidates({ quota, priority, preempts, state }: WorkloadInfo, gpus: number): boolean {
    if (!preempts) return false;
    const entitlements = entitlementsOf(quota, gpus);
    for (const [other, lowest] of this.lowest) {
      if (other === quota && state === "waiting" && lowest < priority) return true;
      if (other !== quota && entitlements.some(({ model }) => model ?? other.used > other.guaranteed)) return true;
    }
    return false;
  }

  /** Equal for requests whose simulations would have the same result. */
  private simulationKey(preemptor: WorkloadInfo, podSets: readonly PodSetRequest[]): string {
    const { quota, priority, state } = preemptor;
    return [quota.name, priority, state, isFirstWait(preemptor), this.admitter.signatureOf(preemptor, podSets)].join();
  }

  private victimsFor(
    request: Request,
    allows: (candidate: Candidate) => boolean,
    { staying }: Holders,
  ): Candidate[] | undefined {
    const { preemptor, podSets } = request;
    const fits = (): boolean => {
      const plan = this.planFor(request, "stopping");
      revoke(plan?.grants ?? []);
      return plan !== undefined;
    };
    if (fits()) return [];

    const context = { preemptor, budgetsIn: this.snapshot.budgetsIn };
    const key = podSets.map(({ demand }) => demand.shape.topology?.required).find(Boolean);
    const inDomain = key
      ? (node: NodeInfo): string | undefined => domainOf(node, key, this.admitter.cluster)
      : undefined;
    const candidates = [...staying].filter((each) => !this.admitter.admissions.has(each.workload) && allows(each));
    return chooseVictims(
      { podSets, fits, allows, harm: (victims) => harm(victims, context), domainOf: inDomain },
      candidates,
    );
  }

  /** Marks a victim, which is vacated from here on like the rest of what is leaving. */
  private evict(victim: Candidate, preemptor: WorkloadInfo, holders: Holders, moved?: true): void {
    const { workload, step, orphans } = victim;
    vacate(victim);
    holders.leaving.push(...victim.holdings);
    for (const each of step ? [victim] : holders.staying) if (each.workload === workload) holders.staying.delete(each);

    const earlier = this.decided.get(workload);
    const isWhole = !step || (earlier !== undefined && !earlier.members);
    const members = isWhole ? undefined : [...(earlier?.members ?? []), ...step.members];
    this.decided.set(workload, { victim: workload, preemptor, members, orphans, moved });
  }
}

/** The `waitId` of the workload that last took cards from this one, unless this one has been admitted anew since. */
function preemptorOf({ state, claim, eviction }: WorkloadInfo): string | undefined {
  return state === "admitted" ? claim.status?.shrink?.for : eviction?.for;
}

/**
 * Whether a workload waits for its first pods, and not because it was preempted. Plain pods that no Job owns never
 * do, since they may be a victim's replacements under a new claim.
 */
function isFirstWait({ state, claim: { spec, status } }: WorkloadInfo): boolean {
  const mayBeReplacement = spec.workload !== undefined && spec.workload.kind !== "Job";
  return state === "waiting" && status?.eviction?.reason !== "Preempted" && !mayBeReplacement;
}
