import type { Admitter } from "../admitter.ts";
import { type Grant, totalOf } from "../grant.ts";
import { modelsFor } from "../models.ts";
import { hasRoomFor, type Quota, withinLimit } from "../quota.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { Endings } from "./endings.ts";
import { BackfillReservations } from "./reservations.ts";

const MOST_PROTECTED = 32;

/**
 * Lets later claims fill the gaps that a blocked one cannot use, until they have been given as many cards as it asks
 * for or it has waited too long. From then on, what comes free for it is held, and lent only to claims whose
 * time limits end before it can start.
 */
export class Backfill {
  /** The counts to hand to the next cycle. */
  readonly overtaken = new Map<string, number>();
  private readonly nodeClasses = new Map<Quota, Set<string>>();
  private readonly overtakable = new Set<WorkloadInfo>();
  private reservations: BackfillReservations | undefined;
  private endings: Endings | undefined;

  constructor(
    private readonly admitter: Admitter,
    private readonly workloads: readonly WorkloadInfo[],
    private readonly before: ReadonlyMap<string, number>,
    /** Claims that have waited since before this are overtaken no more. */
    private readonly oldestOvertakable: number,
  ) {}

  /** Only the first blocked claim of each queue is protected, for each set of cards that claims may use. */
  blocked(workload: WorkloadInfo): void {
    const { claim, quota, nodeClass, waitId } = workload;
    const nodeClasses = this.nodeClasses.get(quota) ?? new Set();
    if (nodeClasses.has(nodeClass) || this.overtaken.size >= MOST_PROTECTED) return;
    this.nodeClasses.set(quota, nodeClasses.add(nodeClass));
    this.overtaken.set(waitId, this.before.get(waitId) ?? 0);
    const since = Date.parse(claim.status?.lifecycle?.since ?? claim.metadata.creationTimestamp);
    if (since > this.oldestOvertakable && !this.isOvertakenEnough(workload)) this.overtakable.add(workload);
    else if (!this.reserveFor(workload)) nodeClasses.delete(nodeClass);
  }

  admitted({ quota }: WorkloadInfo, grants: readonly Grant[]): void {
    for (const waiting of this.overtakable) {
      const competes = ({ assignment }: Grant): boolean =>
        quota.path.some(
          (each) => waiting.quota.path.includes(each) && !hasRoomFor(each, this.admitter.gpusFor(waiting)),
        ) ||
        waiting.needs.some(
          ({ demand }) =>
            assignment &&
            demand.mayUse(assignment.node) &&
            (demand.cardRequests.length > 0
              ? assignment.portions.some(({ card }) => demand.accepts(card))
              : demand.countedGpus > 0 && demand.requests.every(([name]) => assignment.node.capacity[name])),
        );
      this.overtaken.set(waiting.waitId, (this.overtaken.get(waiting.waitId) ?? 0) + totalOf(grants.filter(competes)));
      if (this.isOvertakenEnough(waiting) && this.overtakable.delete(waiting)) this.reserveFor(waiting);
    }
  }

  private isOvertakenEnough(workload: WorkloadInfo): boolean {
    return (this.overtaken.get(workload.waitId) ?? 0) >= this.admitter.gpusFor(workload);
  }

  /**
   * A queue that has the first turn, and borrows less for its weight than another that waits, is owed more nodes. Those that
   * it fills would come to it anyway, so holding them would leave it with as few as it has.
   */
  private ownNodesIfOwed(quota: Quota): Set<string | undefined> {
    const borrowing = ({ used, guaranteed, weight }: Quota): number => Math.max(used - guaranteed, 0) / weight;
    const borrowsMore = (other: WorkloadInfo): boolean => other.wantsMore && borrowing(other.quota) > borrowing(quota);
    const [first] = this.nodeClasses.keys();
    if (first !== quota || !this.workloads.some(borrowsMore)) return new Set();

    const own = new Set(
      this.workloads
        .filter((each) => each.quota === quota)
        .flatMap(({ claim }) => claim.status?.members?.map(({ id }) => id) ?? []),
    );
    const filled = this.admitter.cluster.nodes.filter(({ booked }) => booked.every(({ member }) => own.has(member)));
    return new Set(filled.map(({ name }) => name));
  }

  private reserveFor(workload: WorkloadInfo): boolean {
    const { admitter } = this;
    const { quota, needs } = workload;
    const gpus = admitter.gpusFor(workload);
    const anyIsFree = admitter.withRoom.length > 0 || needs.some(({ demand }) => demand.countedGpus > 0);
    const waitsForRoom = quota.places && withinLimit(quota, gpus) && anyIsFree;
    const endings = (this.endings ??= new Endings(this.workloads, admitter));
    const hold = waitsForRoom
      ? (this.reservations ??= new BackfillReservations(admitter.cluster, endings.on)).take(
          needs,
          this.ownNodesIfOwed(quota),
        )
      : { assignments: [], freeAt: 0 };
    if (!hold) return false;

    const neededAt = Math.max(hold.freeAt, ...quota.path.map((each) => endings.roomIn(each, gpus)));
    // It could neither reclaim nor start if all of its own queue's work ended, so keeping that work back gains nothing.
    const waitsForOthers = quota.places && gpus > quota.guaranteed && gpus > admitter.idleGpus + quota.used;
    const models = quota.countsModels
      ? needs.flatMap(({ demand }) => modelsFor(demand, admitter.cluster.nodes))
      : undefined;
    admitter.reservations.add({
      quota,
      assignments: hold.assignments,
      cards: [{ gpus, models }],
      yieldsTo: waitsForOthers ? "any queue" : "other queues",
      neededAt: Number.isFinite(neededAt) ? neededAt : undefined,
    });
    return true;
  }
}
