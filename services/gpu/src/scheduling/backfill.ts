import { type Contender, type Quota, withinLimit } from "./contender.ts";
import { Earmarks } from "./earmark.ts";
import { type Grant, totalOf } from "./grant.ts";
import type { Plan } from "./plan.ts";

const MOST_GUARDED = 32;

/**
 * Lets later claims fill the gaps that a blocked one cannot use, until they have been given as many cards as it asks
 * for or it has waited too long. From then on, what comes free for it is held.
 */
export class Backfill {
  /** The counts to hand to the next pass. */
  readonly overtaken = new Map<string, number>();
  private readonly lines = new Map<Quota, Set<string>>();
  private readonly exposed = new Set<Contender>();
  private earmarks: Earmarks | undefined;

  constructor(
    private readonly plan: Plan,
    private readonly before: ReadonlyMap<string, number>,
    /** Claims that have waited since before this are overtaken no more. */
    private readonly patientSince: number,
  ) {}

  /** Only the first blocked claim of each queue is guarded, for each set of cards that claims may use. */
  blocked(contender: Contender): void {
    const { claim, quota, reach, ticket } = contender;
    const lines = this.lines.get(quota) ?? new Set();
    if (lines.has(reach) || this.overtaken.size >= MOST_GUARDED) return;
    this.lines.set(quota, lines.add(reach));
    this.overtaken.set(ticket, this.before.get(ticket) ?? 0);
    const since = Date.parse(claim.status?.lifecycle?.since ?? claim.metadata.creationTimestamp);
    if (since > this.patientSince && !this.hasYielded(contender)) this.exposed.add(contender);
    else if (!this.guard(contender)) lines.delete(reach);
  }

  admitted({ quota }: Contender, grants: readonly Grant[]): void {
    for (const waiting of this.exposed) {
      const competes = ({ spot }: Grant): boolean =>
        (quota === waiting.quota && !withinLimit(quota, this.plan.gpusFor(waiting))) ||
        waiting.needs.some(
          ({ demand }) =>
            spot &&
            demand.seats.length > 0 &&
            demand.mayUse(spot.host) &&
            spot.seats.some(({ card }) => demand.accepts(card)),
        );
      this.overtaken.set(waiting.ticket, (this.overtaken.get(waiting.ticket) ?? 0) + totalOf(grants.filter(competes)));
      if (this.hasYielded(waiting) && this.exposed.delete(waiting)) this.guard(waiting);
    }
  }

  private hasYielded(contender: Contender): boolean {
    return (this.overtaken.get(contender.ticket) ?? 0) >= this.plan.gpusFor(contender);
  }

  private guard(contender: Contender): boolean {
    const { plan } = this;
    const { quota, needs } = contender;
    const gpus = plan.gpusFor(contender);
    const waitsForRoom = quota.places && withinLimit(quota, gpus) && plan.roomy.length > 0;
    const spots = waitsForRoom ? (this.earmarks ??= new Earmarks(plan.sites)).take(needs) : [];
    if (spots) plan.holdBack(contender, spots, gpus);
    return spots !== undefined;
  }
}
