import type { ClaimGroup } from "@remuda/core/resources";
import { membersOf } from "../claims/status.ts";
import { demandOf } from "../placement/demand.ts";
import type { Want } from "../placement/gang.ts";
import { Backfill } from "./backfill.ts";
import { type Contender, type Quota, withinGuarantee } from "./contender.ts";
import { type Eviction, Evictions } from "./evictions.ts";
import type { Refusal } from "./grant.ts";
import type { Memory } from "./memory.ts";
import { type Admission, Plan } from "./plan.ts";
import { type Snapshot, type Standings, standingsOf } from "./standings.ts";
import { aboveLimit, missingClass, needsPlacement, PREEMPTING, type Verdict } from "./words.ts";

export interface Explanation extends Verdict {
  queue: string | undefined;
  gpus: number;
}

export interface Outcome extends Standings {
  admissions: Admission[];
  evictions: Eviction[];
  /** By UID, why each claim in the line did not get all that it wants. */
  explanations: Map<string, Explanation>;
  /** When a pass may decide otherwise although nothing has changed. */
  wakeAt: number;
}

export interface PassOptions {
  backfillMs: number;
  /** Bounds how long a pass's writes take. A pass that reaches it stops, and asks for another at once. */
  mostAdmissions: number;
  /** When a claim may next be tried, if its last admission could not be written. */
  notBefore?(uid: string): number | undefined;
}

/** Decides who is admitted and who is evicted. It leaves the snapshot as it found it. */
export function schedule(snapshot: Snapshot, memory: Memory, options: PassOptions): Outcome {
  return new Pass(snapshot, memory, options).run();
}

class Pass {
  private readonly standings: Standings;
  private readonly plan: Plan;
  private readonly backfill: Backfill;
  private readonly evictions: Evictions;
  private readonly explanations = new Map<string, Explanation>();
  private readonly considered = new Set<Contender>();
  private wakeAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly memory: Memory,
    private readonly options: PassOptions,
  ) {
    this.standings = standingsOf(snapshot);
    this.plan = new Plan(snapshot.sites, memory.packing.policyFor(snapshot.sites));
    this.backfill = new Backfill(this.plan, memory.overtaken, snapshot.now - options.backfillMs);
    this.evictions = new Evictions(this.plan, this.standings.contenders, this.standings.remnants);
  }

  run(): Outcome {
    const { plan, evictions } = this;
    const line = this.standings.line.filter((contender) => this.isEligible(contender));

    // 1. Those for whom others were evicted.
    for (const contender of line) if (evictions.owed.has(contender.ticket)) this.consider(contender);
    // 2. Each queue's claims, for as long as they stay within its guarantee.
    const borrowing = new Set<Quota>();
    for (const contender of line) {
      if (!withinGuarantee(contender.quota, plan.gpusFor(contender))) borrowing.add(contender.quota);
      if (!borrowing.has(contender.quota)) this.consider(contender);
    }
    // 3. Those that must borrow.
    for (const contender of line) this.consider(contender);
    // 4. What elastic gangs would like beyond their minimum.
    for (const contender of line) this.grow(contender, isElastic);

    plan.close();
    if (this.isFull()) this.wakeAt = this.snapshot.now;
    this.memory.overtaken = this.backfill.overtaken;
    const { explanations, wakeAt } = this;
    const admissions = [...plan.admissions.values()];
    return { ...this.standings, admissions, evictions: evictions.decided, explanations, wakeAt };
  }

  private isFull(): boolean {
    return this.plan.admissions.size >= this.options.mostAdmissions;
  }

  /** A claim that no amount of waiting would admit is told so, and stands in nobody's way. */
  private isEligible(contender: Contender): boolean {
    const { claim, uid, state } = contender;
    const retryAt = state === "waiting" && claim.status?.eviction?.retryAt;
    const notBefore = Math.max(retryAt ? Date.parse(retryAt) : 0, this.options.notBefore?.(uid) ?? 0);
    if (notBefore > this.snapshot.now) {
      this.wakeAt = Math.min(this.wakeAt, notBefore);
      return false;
    }
    const obstacle = state === "waiting" ? this.obstacleTo(contender) : undefined;
    if (obstacle) this.tell(contender, obstacle);
    return !obstacle;
  }

  private obstacleTo(contender: Contender): Verdict | undefined {
    const { quota } = contender;
    const gpus = this.plan.gpusFor(contender);
    if (contender.missingClass) return missingClass(contender.missingClass);
    if (gpus > quota.limit) return aboveLimit(quota, gpus);
    if (this.places(contender)) return this.memory.obstacleTo(contender, this.snapshot);
    return needsChoosing(contender) ? needsPlacement(quota) : undefined;
  }

  /** A claim whose queue is gone, and that fits no present node, is left to kube-scheduler like any other pod. */
  private places(contender: Contender): boolean {
    const { quota, claim } = contender;
    if (quota.name !== undefined) return quota.places;
    const member = this.plan.admissions.get(contender)?.grants[0]?.spot ?? claim.status?.members?.[0]?.node;
    return Boolean(member) || needsChoosing(contender) || !this.memory.obstacleTo(contender, this.snapshot);
  }

  private consider(contender: Contender): void {
    if (this.considered.has(contender) || this.isFull() || this.isEvicted(contender)) return;
    this.considered.add(contender);
    const { needs, state } = contender;
    const refusal = needs.length > 0 || state === "waiting" ? this.admit(contender, needs) : undefined;
    if (!refusal) return this.grow(contender, (group) => !isElastic(group));
    if (state === "waiting" && this.evictions.makeRoomFor(contender)) return this.tell(contender, PREEMPTING);
    this.tell(contender, this.plan.explain(contender, needs, refusal));
    this.backfill.blocked(contender);
  }

  /** Adds members to a running gang, a step at a time. Growth evicts nobody and holds nothing back. */
  private grow(contender: Contender, chosen: (group: ClaimGroup) => boolean): void {
    const { claim, needs, state } = contender;
    const isWhole =
      this.plan.admissions.has(contender) || (state === "admitted" && needs.length === 0 && !this.isFull());
    if (!isWhole || this.isEvicted(contender)) return;
    for (const group of claim.spec.groups.filter(chosen)) {
      const granted = this.plan.admissions.get(contender)?.grants.filter(({ want }) => want.group === group.name) ?? [];
      const nodes = [
        ...membersOf(claim.status, group.name).map(({ node }) => node),
        ...granted.map(({ spot }) => spot?.host.name),
      ];
      const beside = new Set(nodes.filter((node) => node !== undefined));
      for (let lacking = group.count - nodes.length; lacking > 0; ) {
        const want = {
          group: group.name,
          demand: demandOf(group.shape),
          count: Math.min(group.step ?? 1, lacking),
          beside,
        };
        const refusal = this.admit(contender, [want], beside);
        if (refusal) this.tell(contender, this.plan.explain(contender, [want], refusal));
        lacking = refusal ? 0 : lacking - want.count;
      }
    }
  }

  private admit(contender: Contender, wants: readonly Want[], nodes?: Set<string>): Refusal | undefined {
    const result = this.plan.admit(contender, wants, this.places(contender));
    if (!Array.isArray(result)) return result;
    for (const { spot } of result) if (spot) nodes?.add(spot.host.name);
    this.backfill.admitted(contender, result);
    return undefined;
  }

  private isEvicted(contender: Contender): boolean {
    return contender.state === "admitted" && this.evictions.decided.some(({ victim }) => victim === contender);
  }

  private tell(contender: Contender, { reason, message }: Verdict): void {
    const gpus = this.plan.gpusFor(contender);
    this.explanations.set(contender.uid, { reason, message, queue: contender.quota.name, gpus });
  }
}

function isElastic({ step }: ClaimGroup): boolean {
  return step === undefined;
}

function needsChoosing({ claim }: Contender): boolean {
  return claim.spec.groups.some(({ shape }) => shape.cards !== undefined || demandOf(shape).needsChoice);
}
