import type { Problem } from "@remuda/core/controller";
import { type Assignment, assume, forget, hasRoom, type NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "../placement/demand.ts";
import { anywhere, type Score } from "../placement/fit.ts";
import { giveBack, type PodSetRequest, placeGang } from "../placement/gang.ts";
import { type Grant, type NoFit, revoke, totalOf, tryGrant } from "./grant.ts";
import { charge, withinLimit } from "./quota.ts";
import { HELD, noRoom, quotaInUse } from "./reasons.ts";
import { leastGpus, type WorkloadInfo } from "./workload-info.ts";

export interface Admission {
  workload: WorkloadInfo;
  grants: Grant[];
}

const LAST_RESORT = 1e9;

/** What one cycle has given out so far. It assumes each assignment on its node, and `close` forgets them all. */
export class Admitter {
  readonly admissions = new Map<WorkloadInfo, Admission>();
  /** The nodes that had any part of a card free when the cycle began. In a full cluster there are few. */
  readonly withRoom: NodeInfo[];
  private readonly largestMiB: number;
  private readonly reserved: Assignment[] = [];
  /** Room only shrinks during a cycle, so what did not fit once need not be tried again. */
  private readonly noFits = new Map<string, NoFit & { by: "room" }>();
  private readonly explanations = new Map<NoFit, Problem>();
  private readonly amounts = new Map<string, number>();

  constructor(
    readonly nodes: readonly NodeInfo[],
    private readonly score: Score,
  ) {
    this.withRoom = nodes.filter(({ cards }) => cards.some((card) => card.usable && hasRoom(card, 0, 0)));
    this.largestMiB = nodes.reduce((most, { cards }) => Math.max(most, ...cards.map((card) => card.memoryMiB)), 0);
  }

  /** The least that a claim's needs count as. */
  gpusFor({ signature, needs }: WorkloadInfo): number {
    const gpus = this.amounts.get(signature) ?? leastGpus(needs, this.largestMiB);
    this.amounts.set(signature, gpus);
    return gpus;
  }

  /** Admits all of the pods or none. With `places` false, on quota alone. */
  admit(workload: WorkloadInfo, podSets: readonly PodSetRequest[], places: boolean): Grant[] | NoFit {
    const { quota, needs, state } = workload;
    const gpus = podSets === needs ? this.gpusFor(workload) : leastGpus(podSets, this.largestMiB);
    if (!withinLimit(quota, gpus)) return { by: "quota" };
    const signature = places && podSets === needs && state === "waiting" ? workload.signature : undefined;
    const known = signature && this.noFits.get(signature);
    if (known) return known;

    const result = tryGrant(podSets, quota, places ? this.nodesFor : undefined, this.scoreFor(workload));
    if (!Array.isArray(result)) {
      if (signature && result.by === "room") this.noFits.set(signature, result);
      return result;
    }
    charge(quota, totalOf(result));
    const grants = [...(this.admissions.get(workload)?.grants ?? []), ...result];
    this.admissions.set(workload, { workload, grants });
    return result;
  }

  /** Assumes assignments on any node without admitting anyone, for asking what would fit after evictions. */
  simulate({ needs, quota }: WorkloadInfo): Grant[] | undefined {
    const result = tryGrant(needs, quota, quota.places ? () => this.nodes : undefined, anywhere);
    return Array.isArray(result) ? result : undefined;
  }

  /** Keeps assignments that the caller has assumed, and their quota, from the claims that come later. */
  reserve({ quota }: WorkloadInfo, assignments: readonly Assignment[], gpus: number): void {
    this.reserved.push(...assignments);
    quota.reserved += gpus;
  }

  explain({ quota }: WorkloadInfo, podSets: readonly PodSetRequest[], noFit: NoFit): Problem {
    if (noFit.by === "quota") return quotaInUse(quota);
    let problem = this.explanations.get(noFit);
    if (problem) return problem;
    this.reserved.forEach(forget);
    const { placed, unplaced } =
      this.reserved.length > 0 ? placeGang(this.nodesFor, podSets, anywhere) : { ...noFit, placed: [] };
    giveBack(placed ?? []);
    problem = unplaced ? noRoom(this.nodesFor(unplaced.demand), unplaced) : HELD;
    this.reserved.forEach(assume);
    this.explanations.set(noFit, problem);
    return problem;
  }

  close(): void {
    this.reserved.forEach(forget);
    for (const { grants } of this.admissions.values()) revoke(grants);
  }

  /** Nodes on which a claim's pods have failed to start come after all others. */
  private scoreFor({ claim }: WorkloadInfo): Score {
    const avoid = claim.status?.avoid;
    if (!avoid) return this.score;
    return (assignment, demand) =>
      this.score(assignment, demand) + LAST_RESORT * (avoid.indexOf(assignment.node.name) + 1);
  }

  private readonly nodesFor = (demand: Demand): readonly NodeInfo[] =>
    demand.cardRequests.length > 0 ? this.withRoom : this.nodes;
}
