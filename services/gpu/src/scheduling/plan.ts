import type { Site } from "../ledger/site.ts";
import type { Demand } from "../placement/demand.ts";
import { anywhere, type Policy } from "../placement/fit.ts";
import { giveBack, placeGang, type Want } from "../placement/gang.ts";
import { give, type Host, hasRoom, type Spot, take } from "../placement/host.ts";
import { type Contender, charge, leastGpus, withinLimit } from "./contender.ts";
import { type Grant, type Refusal, revoke, totalOf, tryGrant } from "./grant.ts";
import { HELD, noRoom, quotaInUse, type Verdict } from "./words.ts";

export interface Admission {
  contender: Contender;
  grants: Grant[];
}

const LAST_RESORT = 1e9;

/** What one pass has given out so far. It marks the sites as it goes, and `close` wipes the marks. */
export class Plan {
  readonly admissions = new Map<Contender, Admission>();
  /** The sites that had any part of a card free when the pass began. In a full cluster there are few. */
  readonly roomy: Site[];
  private readonly largestMiB: number;
  private readonly held: Spot[] = [];
  /** Room only shrinks during a pass, so what did not fit once need not be tried again. */
  private readonly misfits = new Map<string, Refusal & { by: "room" }>();
  private readonly explained = new Map<Refusal, Verdict>();
  private readonly amounts = new Map<string, number>();

  constructor(
    readonly sites: readonly Site[],
    private readonly policy: Policy,
  ) {
    this.roomy = sites.filter(({ cards }) => cards.some((card) => card.usable && hasRoom(card, 0, 0)));
    this.largestMiB = sites.reduce((most, { cards }) => Math.max(most, ...cards.map((card) => card.memoryMiB)), 0);
  }

  /** The least that a claim's needs count as. */
  gpusFor({ signature, needs }: Contender): number {
    const gpus = this.amounts.get(signature) ?? leastGpus(needs, this.largestMiB);
    this.amounts.set(signature, gpus);
    return gpus;
  }

  /** Admits all of the pods or none. With `places` false, on quota alone. */
  admit(contender: Contender, wants: readonly Want[], places: boolean): Grant[] | Refusal {
    const { quota, needs, state } = contender;
    const gpus = wants === needs ? this.gpusFor(contender) : leastGpus(wants, this.largestMiB);
    if (!withinLimit(quota, gpus)) return { by: "quota" };
    const signature = places && wants === needs && state === "waiting" ? contender.signature : undefined;
    const known = signature && this.misfits.get(signature);
    if (known) return known;

    const result = tryGrant(wants, quota, places ? this.hostsFor : undefined, this.policyFor(contender));
    if (!Array.isArray(result)) {
      if (signature && result.by === "room") this.misfits.set(signature, result);
      return result;
    }
    charge(quota, totalOf(result));
    const grants = [...(this.admissions.get(contender)?.grants ?? []), ...result];
    this.admissions.set(contender, { contender, grants });
    return result;
  }

  /** Takes places on any site without admitting anyone, for asking what would fit after evictions. */
  rehearse({ needs, quota }: Contender): Grant[] | undefined {
    const result = tryGrant(needs, quota, quota.places ? () => this.sites : undefined, anywhere);
    return Array.isArray(result) ? result : undefined;
  }

  /** Keeps spots that the caller has taken, and their quota, from the claims that come later. */
  holdBack({ quota }: Contender, spots: readonly Spot[], gpus: number): void {
    this.held.push(...spots);
    quota.earmarked += gpus;
  }

  explain({ quota }: Contender, wants: readonly Want[], refusal: Refusal): Verdict {
    if (refusal.by === "quota") return quotaInUse(quota);
    let verdict = this.explained.get(refusal);
    if (verdict) return verdict;
    this.held.forEach(give);
    const { placed, misfit } =
      this.held.length > 0 ? placeGang(this.hostsFor, wants, anywhere) : { ...refusal, placed: [] };
    giveBack(placed ?? []);
    verdict = misfit ? noRoom(this.hostsFor(misfit.demand), misfit) : HELD;
    this.held.forEach(take);
    this.explained.set(refusal, verdict);
    return verdict;
  }

  close(): void {
    this.held.forEach(give);
    for (const { grants } of this.admissions.values()) revoke(grants);
  }

  /** Nodes on which a claim's pods have failed to start come after all others. */
  private policyFor({ claim }: Contender): Policy {
    const avoid = claim.status?.avoid;
    if (!avoid) return this.policy;
    return (spot, demand) => this.policy(spot, demand) + LAST_RESORT * (avoid.indexOf(spot.host.name) + 1);
  }

  private readonly hostsFor = (demand: Demand): readonly Host[] => (demand.seats.length > 0 ? this.roomy : this.sites);
}
