import { give, type Spot, take } from "../placement/host.ts";
import { type Contender, charge, type Quota, withinGuarantee } from "./contender.ts";
import { revoke, totalOf } from "./grant.ts";
import type { Plan } from "./plan.ts";
import { chooseVictims, mayEvict, restore, type Tenant, vacate } from "./preemption.ts";
import type { Standings } from "./standings.ts";

export interface Eviction {
  victim: Contender;
  preemptor: Contender;
}

const MOST_SIMULATIONS = 64;

interface Tenancy {
  staying: Set<Tenant>;
  leaving: Tenant[];
  /** Places that no claim lists any more. */
  abandoned: Spot[];
}

/** The preemptions of one pass. */
export class Evictions {
  readonly decided: Eviction[] = [];
  /** The tickets of the claims for which others have already been evicted. */
  readonly owed = new Set<string | undefined>();
  /** The admitted claim of the lowest priority in each queue. If it may not be evicted, none there may. */
  private readonly weakest = new Map<Quota, Contender>();
  private readonly hopeless = new Set<string>();
  private tenancy: Tenancy | undefined;
  private simulations = 0;

  constructor(
    private readonly plan: Plan,
    private readonly contenders: readonly Contender[],
    private readonly remnants: Standings["remnants"],
  ) {
    for (const contender of contenders) {
      const { state, claim, quota, priority, held, lone } = contender;
      if (state !== "admitted") this.owed.add(claim.status?.eviction?.for);
      else if (held > 0 && !lone && priority < (this.weakest.get(quota)?.priority ?? Number.POSITIVE_INFINITY))
        this.weakest.set(quota, contender);
    }
  }

  /** Whether a claim will fit once some gangs have stopped. If so, those are marked and its places are held. */
  makeRoomFor(preemptor: Contender): boolean {
    const { quota, priority, signature, ticket, preempts } = preemptor;
    const gpus = this.plan.gpusFor(preemptor);
    const owed = this.owed.has(ticket);
    if (!owed && !(preempts && this.hasPrey(preemptor, withinGuarantee(quota, gpus)))) return false;
    const situation = `${quota.name} ${priority} ${signature}`;
    if (!owed && (this.hopeless.has(situation) || this.simulations++ >= MOST_SIMULATIONS)) return false;

    const { staying, leaving, abandoned } = (this.tenancy ??= this.survey());
    leaving.forEach(vacate);
    abandoned.forEach(give);
    for (const remnant of this.remnants) charge(remnant.quota, -remnant.gpus);
    const victims = this.victimsFor(preemptor, gpus, staying);
    for (const victim of victims ?? []) {
      vacate(victim);
      staying.delete(victim);
      leaving.push(victim);
      this.decided.push({ victim: victim.contender, preemptor });
    }
    const grants = victims && this.plan.rehearse(preemptor);
    leaving.forEach(restore);
    abandoned.forEach(take);
    for (const remnant of this.remnants) charge(remnant.quota, remnant.gpus);

    if (grants)
      this.plan.holdBack(
        preemptor,
        grants.flatMap(({ spot }) => spot ?? []),
        totalOf(grants),
      );
    else this.hopeless.add(situation);
    return grants !== undefined;
  }

  private hasPrey(preemptor: Contender, reclaims: boolean): boolean {
    for (const weakest of this.weakest.values()) if (mayEvict(preemptor, reclaims, weakest)) return true;
    return false;
  }

  private victimsFor(preemptor: Contender, gpus: number, staying: ReadonlySet<Tenant>): Tenant[] | undefined {
    const fits = (): boolean => {
      const grants = this.plan.rehearse(preemptor);
      revoke(grants ?? []);
      return grants !== undefined;
    };
    if (fits()) return [];
    const reclaims = withinGuarantee(preemptor.quota, gpus + preemptor.quota.earmarked);
    const candidates = [...staying].filter(
      ({ contender }) => !this.plan.admissions.has(contender) && mayEvict(preemptor, reclaims, contender),
    );
    return preemptor.preempts ? chooseVictims(preemptor, candidates, fits) : undefined;
  }

  private survey(): Tenancy {
    const holders = this.contenders.filter(({ held }) => held > 0);
    const tenants = new Map<string | undefined, Tenant>(
      holders.map((contender) => [contender.uid, { contender, gpus: contender.held, spots: [] }]),
    );
    const abandoned: Spot[] = [];
    for (const { lodgings } of this.plan.sites)
      for (const lodging of lodgings) (lodging.claim ? tenants.get(lodging.claim)?.spots : abandoned)?.push(lodging);
    const all = [...tenants.values()];
    return {
      staying: new Set(all.filter(({ contender }) => contender.state === "admitted")),
      leaving: all.filter(({ contender }) => contender.state !== "admitted"),
      abandoned,
    };
  }
}
