import { type Assignment, assume, forget } from "../../ledger/node-info.ts";
import type { Admitter } from "../admitter.ts";
import { revoke, totalOf } from "../grant.ts";
import { charge, type Quota, withinGuarantee } from "../quota.ts";
import type { QueueUsage } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { type Candidate, mayEvict } from "./choice.ts";
import { chooseVictims, restore, vacate } from "./search.ts";

export interface Eviction {
  victim: WorkloadInfo;
  preemptor: WorkloadInfo;
}

const MOST_SIMULATIONS = 64;

interface Holders {
  staying: Set<Candidate>;
  leaving: Candidate[];
  /** Places that no claim lists any more. */
  abandoned: Assignment[];
}

/** The preemptions of one cycle. */
export class Preemption {
  readonly decided: Eviction[] = [];
  /** The `waitId`s of the claims for which others have already been evicted. */
  readonly owed = new Set<string | undefined>();
  /** The admitted claim of the lowest priority in each queue. If it may not be evicted, none there may. */
  private readonly lowest = new Map<Quota, WorkloadInfo>();
  private readonly failedSimulations = new Set<string>();
  private holders: Holders | undefined;
  private simulations = 0;

  constructor(
    private readonly admitter: Admitter,
    private readonly workloads: readonly WorkloadInfo[],
    private readonly terminating: QueueUsage["terminating"],
  ) {
    for (const workload of workloads) {
      const { state, claim, quota, priority, held, isBarePod } = workload;
      if (state !== "admitted") this.owed.add(claim.status?.eviction?.for);
      else if (held > 0 && !isBarePod && priority < (this.lowest.get(quota)?.priority ?? Infinity))
        this.lowest.set(quota, workload);
    }
  }

  /** Whether a claim will fit once some gangs have stopped. If so, those are marked and its assignments are reserved. */
  makeRoomFor(preemptor: WorkloadInfo): boolean {
    const { quota, priority, signature, waitId, preempts } = preemptor;
    const gpus = this.admitter.gpusFor(preemptor);
    const owed = this.owed.has(waitId);
    if (!owed && !(preempts && this.hasCandidates(preemptor, withinGuarantee(quota, gpus)))) return false;
    const situation = `${quota.name} ${priority} ${signature}`;
    if (!owed && (this.failedSimulations.has(situation) || this.simulations++ >= MOST_SIMULATIONS)) return false;

    const { staying, leaving, abandoned } = (this.holders ??= this.findHolders());
    leaving.forEach(vacate);
    abandoned.forEach(forget);
    for (const use of this.terminating) charge(use.quota, -use.gpus);
    const victims = this.victimsFor(preemptor, gpus, staying);
    for (const victim of victims ?? []) {
      vacate(victim);
      staying.delete(victim);
      leaving.push(victim);
      this.decided.push({ victim: victim.workload, preemptor });
    }
    const grants = victims && this.admitter.simulate(preemptor);
    leaving.forEach(restore);
    abandoned.forEach(assume);
    for (const use of this.terminating) charge(use.quota, use.gpus);

    const assignments = grants?.flatMap(({ assignment }) => assignment ?? []) ?? [];
    if (grants) this.admitter.reserve(preemptor, assignments, totalOf(grants));
    else this.failedSimulations.add(situation);
    return grants !== undefined;
  }

  private hasCandidates(preemptor: WorkloadInfo, reclaims: boolean): boolean {
    for (const lowest of this.lowest.values()) if (mayEvict(preemptor, reclaims, lowest)) return true;
    return false;
  }

  private victimsFor(preemptor: WorkloadInfo, gpus: number, staying: ReadonlySet<Candidate>): Candidate[] | undefined {
    const fits = (): boolean => {
      const grants = this.admitter.simulate(preemptor);
      revoke(grants ?? []);
      return grants !== undefined;
    };
    if (fits()) return [];
    const reclaims = withinGuarantee(preemptor.quota, gpus + preemptor.quota.reserved);
    const candidates = [...staying].filter(
      ({ workload }) => !this.admitter.admissions.has(workload) && mayEvict(preemptor, reclaims, workload),
    );
    return preemptor.preempts ? chooseVictims(preemptor, candidates, fits) : undefined;
  }

  private findHolders(): Holders {
    const withCards = this.workloads.filter(({ held }) => held > 0);
    const candidates = new Map<string | undefined, Candidate>(
      withCards.map((workload) => [workload.uid, { workload, gpus: workload.held, assignments: [] }]),
    );
    const abandoned: Assignment[] = [];
    for (const { booked } of this.admitter.nodes)
      for (const assignment of booked)
        (assignment.claim ? candidates.get(assignment.claim)?.assignments : abandoned)?.push(assignment);
    const all = [...candidates.values()];
    return {
      staying: new Set(all.filter(({ workload }) => workload.state === "admitted")),
      leaving: all.filter(({ workload }) => workload.state !== "admitted"),
      abandoned,
    };
  }
}
