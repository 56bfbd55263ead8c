import { groupBy } from "@remuda/core/resources";
import { type Assignment, assume, forget } from "../ledger/node-info.ts";
import { add, type Cards, type Entitlement, type Quota } from "./quota.ts";

/** Places and quota that are kept for a workload that waits. */
export interface Reservation {
  quota: Quota;
  assignments: readonly Assignment[];
  cards: readonly Cards[];
  /** Whose workloads may take it, as long as they stay within a guarantee. */
  yieldsTo: "nobody" | "other queues" | "any queue";
  /** When its workload can start, if time limits tell. Any workload that must end by then may use it. */
  neededAt?: number | undefined;
}

/** The reservations of one cycle. Their assignments are assumed on the nodes until `close`. */
export class Reservations {
  private readonly all: Reservation[] = [];

  /** The caller has assumed the assignments. */
  add(reservation: Reservation): void {
    this.all.push(reservation);
    add(reservation.quota, "reserved", reservation.cards);
  }

  /** Those that must not keep a queue below its guarantee. */
  yieldingTo({ quota }: Entitlement): Reservation[] {
    return this.all.filter(
      (each) => each.yieldsTo === "any queue" || (each.yieldsTo === "other queues" && !each.quota.path.includes(quota)),
    );
  }

  /** Those that are not needed before this time. */
  idleUntil(time: number): Reservation[] {
    return this.all.filter(({ neededAt }) => neededAt !== undefined && time <= neededAt);
  }

  /** Equal for equal lists. */
  keyOf(some: readonly Reservation[]): string {
    return some.map((each) => this.all.indexOf(each)).join();
  }

  /** Runs `work` as if some of them, or else all, had not been made. */
  without<T>(some: readonly Reservation[] | undefined, work: () => T): T {
    const lifted = [...(some ?? this.all)];
    for (const { quota, assignments, cards } of lifted) {
      assignments.forEach(forget);
      add(quota, "reserved", cards, -1);
    }
    const result = work();
    for (const { quota, assignments, cards } of lifted) {
      assignments.forEach(assume);
      add(quota, "reserved", cards);
    }
    return result;
  }

  get holdsPlaces(): boolean {
    return this.all.some(({ assignments }) => assignments.length > 0);
  }

  /** By the name of a queue, the nodes on which places are kept for its workloads. */
  heldNodes(): Map<string | undefined, string[]> {
    const byQueue = [...groupBy(this.all, ({ quota }) => quota.name)];
    const nodesOf = ({ assignments }: Reservation): string[] => assignments.map(({ node }) => node.name);
    return new Map(byQueue.map(([queue, own]) => [queue, [...new Set(own.flatMap(nodesOf))].sort()]));
  }

  close(): void {
    for (const { assignments } of this.all) assignments.forEach(forget);
  }
}
