import type { Problem } from "@remuda/core/controller";
import { sumBy } from "@remuda/core/resources";
import type { Assignment, NodeInfo } from "../ledger/node-info.ts";
import { assume, forget, hasRoom, idleOn } from "../ledger/node-info.ts";
import type { Score } from "../placement/fit.ts";
import { anywhere } from "../placement/fit.ts";
import type { PodSetRequest, Room } from "../placement/gang.ts";
import { anyNodeOf, giveBack, placeGang } from "../placement/gang.ts";
import type { Cluster } from "../placement/peers/rule.ts";
import { withPreferences } from "../placement/scores/preferences.ts";
import type { Grant, NoFit } from "./grant.ts";
import { revoke, totalOf, tryGrant } from "./grant.ts";
import type { Quota } from "./quota.ts";
import { charge, withinGuarantee, withinLimit } from "./quota.ts";
import { HELD, noRoom, quotaInUse } from "./reasons.ts";
import type { WorkloadInfo } from "./workload-info.ts";
import { labelsKey, leastGpus } from "./workload-info.ts";

export interface Admission {
  workload: WorkloadInfo;
  grants: Grant[];
  /** Why kube-scheduler chooses its nodes, although its queue would. */
  leftToScheduler?: string | undefined;
}

/** Places that are kept for a workload that waits. */
interface Reservation {
  quota: Quota;
  assignments: readonly Assignment[];
  gpus: number;
  yieldsTo: Yielding;
}

/** Whose workloads may take a reservation's places, as long as they stay within their queue's guarantee. */
type Yielding = "nobody" | "other queues" | "any queue";

const LAST_RESORT = 1e12;

/** What one cycle has given out so far. It assumes each assignment on its node, and `close` forgets them all. */
export class Admitter {
  readonly admissions = new Map<WorkloadInfo, Admission>();
  /** The nodes that had any part of a card free when the cycle began. In a full cluster there are few. */
  readonly withRoom: NodeInfo[];
  /** The cards that were idle then. */
  readonly idleGpus: number;
  private readonly room: Room;
  private readonly score: Score;
  private readonly largestMiB: number;
  private readonly reservations: Reservation[] = [];
  /** Room only shrinks during a cycle, so what did not fit once need not be tried again. */
  private readonly noFits = new Map<string, NoFit & { by: "room" }>();
  private readonly explanations = new Map<NoFit, Problem>();
  private readonly amounts = new Map<string, number>();

  constructor(
    readonly cluster: Cluster,
    packing: Score,
  ) {
    const { nodes } = cluster;
    this.withRoom = nodes.filter(({ cards }) => cards.some((card) => card.usable && hasRoom(card, 0, 0)));
    this.idleGpus = sumBy(this.withRoom, idleOn) / 1000;
    this.room = { cluster, nodesFor: ({ demand }) => (demand.cardRequests.length > 0 ? this.withRoom : nodes) };
    this.score = withPreferences(packing);
    this.largestMiB = nodes.reduce((most, { cards }) => Math.max(most, ...cards.map((card) => card.memoryMiB)), 0);
  }

  /** The least that some pods of a claim count as: those that it needs, unless others are given. */
  gpusFor({ signature, needs }: WorkloadInfo, podSets: readonly PodSetRequest[] = needs): number {
    if (podSets !== needs) return leastGpus(podSets, this.largestMiB);
    const gpus = this.amounts.get(signature) ?? leastGpus(needs, this.largestMiB);
    this.amounts.set(signature, gpus);
    return gpus;
  }

  /** Equal for requests that fit in the same places. */
  signatureOf(workload: WorkloadInfo, podSets: readonly PodSetRequest[]): string {
    const { needs, signature, selectsPods } = workload;
    const shapes =
      podSets === needs ? signature : podSets.map(({ count, demand }) => `${count} ${demand.digest}`).join();
    return selectsPods || this.cluster.hasAntiAffinity ? shapes + labelsKey(workload.podSets) : shapes;
  }

  /** Admits all of the pods or none. With `places` false, on quota alone. */
  admit(workload: WorkloadInfo, podSets: readonly PodSetRequest[], places: boolean): Grant[] | NoFit {
    const { quota } = workload;
    const gpus = this.gpusFor(workload, podSets);
    const attempt = (view: string): Grant[] | NoFit => {
      if (!withinLimit(quota, gpus)) return { by: "quota" };
      return places ? this.place(workload, podSets, view) : tryGrant(podSets, quota, undefined, anywhere);
    };
    let result = attempt("");
    if (!Array.isArray(result) && withinGuarantee(quota, gpus) && this.yielding(quota).length > 0)
      result = this.forGuaranteeOf(quota, () => attempt(` ${quota.name}`));
    if (!Array.isArray(result)) return result;

    charge(quota, totalOf(result));
    const admission = this.admissions.get(workload) ?? { workload, grants: [] };
    this.admissions.set(workload, admission);
    for (const grant of result) admission.grants.push(grant);
    return result;
  }

  /** Runs `work` without the reservations that must not keep a queue below its guarantee. */
  forGuaranteeOf<T>(quota: Quota, work: () => T): T {
    const yielding = this.yielding(quota);
    const assignments = yielding.flatMap((each) => each.assignments);
    const own = totalOf(yielding.filter((each) => each.quota === quota));
    assignments.forEach(forget);
    quota.reserved -= own;
    const result = work();
    quota.reserved += own;
    assignments.forEach(assume);
    return result;
  }

  /** Assumes assignments on any node without admitting anyone, for asking what would fit after evictions. */
  simulate({ quota }: WorkloadInfo, podSets: readonly PodSetRequest[], places: boolean): Grant[] | undefined {
    const result = tryGrant(podSets, quota, places ? anyNodeOf(this.cluster) : undefined, anywhere);
    return Array.isArray(result) ? result : undefined;
  }

  /** Keeps assignments that the caller has assumed, and their quota, from the claims that come later. */
  reserve({ quota }: WorkloadInfo, assignments: readonly Assignment[], gpus: number, yieldsTo: Yielding): void {
    this.reservations.push({ quota, assignments, gpus, yieldsTo });
    quota.reserved += gpus;
  }

  explain({ quota }: WorkloadInfo, podSets: readonly PodSetRequest[], noFit: NoFit): Problem {
    if (noFit.by === "quota") return quotaInUse(quota);
    let problem = this.explanations.get(noFit);
    if (problem) return problem;

    const reserved = this.reservations.flatMap(({ assignments }) => assignments);
    reserved.forEach(forget);
    const { placed, unplaced } =
      reserved.length > 0 ? placeGang(this.room, podSets, anywhere) : { ...noFit, placed: [] };
    giveBack(placed ?? []);
    problem = unplaced ? noRoom(this.room, unplaced) : HELD;
    reserved.forEach(assume);
    this.explanations.set(noFit, problem);
    return problem;
  }

  close(): void {
    for (const { assignments } of this.reservations) assignments.forEach(forget);
    for (const { grants } of this.admissions.values()) revoke(grants);
  }

  /** `view` tells apart the tries that leave out different reservations. */
  private place(workload: WorkloadInfo, podSets: readonly PodSetRequest[], view: string): Grant[] | NoFit {
    const signature = this.signatureOf(workload, podSets) + view;
    const isShared = podSets === workload.needs;
    const result =
      (isShared && this.noFits.get(signature)) || tryGrant(podSets, workload.quota, this.room, this.scoreFor(workload));
    if (isShared && !Array.isArray(result) && result.by === "room") this.noFits.set(signature, result);
    return result;
  }

  private yielding(quota: Quota): Reservation[] {
    return this.reservations.filter(
      (each) => each.yieldsTo === "any queue" || (each.yieldsTo === "other queues" && each.quota !== quota),
    );
  }

  /** Nodes on which a claim's pods have failed to start come after all others. */
  private scoreFor({ claim }: WorkloadInfo): Score {
    const avoid = claim.status?.avoid;
    if (!avoid) return this.score;
    return (assignment, demand) =>
      this.score(assignment, demand) + LAST_RESORT * (avoid.indexOf(assignment.node.name) + 1);
  }
}
