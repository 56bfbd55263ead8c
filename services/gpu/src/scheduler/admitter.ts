import type { Problem } from "@remuda/core/controller";
import { sumBy } from "@remuda/core/resources";
import { avoidedNodes } from "../ledger/claim-status.ts";
import { hasRoom, idleOn, type NodeInfo } from "../ledger/node-info.ts";
import { anywhere, type Score } from "../placement/fit.ts";
import { anyNodeOf, giveBack, type PodSetRequest, type Room } from "../placement/gang.ts";
import type { Cluster } from "../placement/peers/rule.ts";
import { withPreferences } from "../placement/scores/preferences.ts";
import { placeInTopology } from "../placement/topology/place.ts";
import { type Grant, grantOnQuota, grantPlaces, type NoFit, revoke, withModels } from "./grant.ts";
import { add, entitlementsOf, hasRoomFor, isModel } from "./quota.ts";
import { HELD, noRoom, quotaInUse } from "./reasons.ts";
import { type Reservation, Reservations } from "./reservations.ts";
import { latestEnd } from "./time-limits.ts";
import type { WorkloadInfo } from "./workload-info.ts";
import { labelsKey, leastGpus } from "./workload-info.ts";

export interface Admission {
  workload: WorkloadInfo;
  grants: Grant[];
  /** Why kube-scheduler chooses its nodes, although its queue would. */
  leftToScheduler?: string | undefined;
  /** Whether it was given reserved cards because of its time limit, which can then no longer be raised. */
  isBackfilled?: boolean;
}

/** One try at an admission, with some reservations lifted. */
interface Attempt {
  lifted: Reservation[];
  /** The only model that it may take. */
  model?: string | undefined;
  isBackfill?: boolean;
}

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
  readonly reservations = new Reservations();
  /** Room only shrinks during a cycle, so what did not fit once need not be tried again. */
  private readonly noFits = new Map<string, NoFit & { by: "room" }>();
  private readonly explanations = new Map<NoFit, Problem>();
  private readonly amounts = new Map<string, number>();

  constructor(
    readonly cluster: Cluster,
    packing: Score,
    readonly now: number,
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
  admit(
    workload: WorkloadInfo,
    podSets: readonly PodSetRequest[],
    places: boolean,
    onlyModel?: string,
  ): Grant[] | NoFit {
    const attempt = ({ lifted, model = onlyModel }: Attempt): Grant[] | NoFit =>
      this.reservations.without(lifted, () => this.grant(workload, podSets, places, { lifted, model }));
    let result = attempt({ lifted: [] });
    if (Array.isArray(result)) return this.record(workload, result, false);
    for (const each of this.furtherAttempts(workload, podSets)) {
      const retry = attempt(each);
      if (Array.isArray(retry)) return this.record(workload, retry, each.isBackfill ?? false);
      if (!each.model && !each.isBackfill) result = retry;
    }
    return result;
  }

  /** Assumes assignments on any node without admitting anyone, for asking what would fit after evictions. */
  simulate(
    { quota }: WorkloadInfo,
    podSets: readonly PodSetRequest[],
    places: boolean,
    model?: string,
  ): Grant[] | undefined {
    const result = places
      ? grantPlaces(podSets, quota, keptTo(anyNodeOf(this.cluster), model), anywhere)
      : grantOnQuota(podSets, quota, this.cluster.nodes);
    return Array.isArray(result) ? result : undefined;
  }

  explain(podSets: readonly PodSetRequest[], noFit: NoFit): Problem {
    if (noFit.by === "quota") return quotaInUse(noFit.account);
    const explain = (): Problem => {
      if (!this.reservations.holdsPlaces) return noRoom(this.room, noFit.unplaced);
      const { placed, unplaced } = placeInTopology(this.room, podSets, anywhere);
      giveBack(placed ?? []);
      return unplaced ? noRoom(this.room, unplaced) : HELD;
    };
    const problem = this.explanations.get(noFit) ?? this.reservations.without(undefined, explain);
    this.explanations.set(noFit, problem);
    return problem;
  }

  close(): void {
    this.reservations.close();
    for (const { grants } of this.admissions.values()) revoke(grants);
  }

  /** A workload may take reserved cards for a guarantee, or if it must end before they are needed. */
  private furtherAttempts(workload: WorkloadInfo, podSets: readonly PodSetRequest[]): Attempt[] {
    const entitlements = entitlementsOf(workload.quota, this.gpusFor(workload, podSets));
    const attempts: Attempt[] = entitlements.map((each) => ({
      lifted: this.reservations.yieldingTo(each),
      model: each.model,
    }));
    attempts.push({ lifted: this.reservations.idleUntil(latestEnd(workload, this.now)), isBackfill: true });
    return attempts.filter(({ lifted }) => lifted.length > 0);
  }

  private grant(
    workload: WorkloadInfo,
    podSets: readonly PodSetRequest[],
    places: boolean,
    attempt: Attempt,
  ): Grant[] | NoFit {
    const { quota, needs, claim } = workload;
    const gpus = this.gpusFor(workload, podSets);
    const account = quota.path.find((each) => !hasRoomFor(each, gpus));
    if (account) return { by: "quota", account };
    if (!places) return grantOnQuota(podSets, quota, this.cluster.nodes);

    const key = `${this.signatureOf(workload, podSets)} ${this.reservations.keyOf(attempt.lifted)} ${attempt.model}`;
    const known = podSets === needs ? this.noFits.get(key) : undefined;
    if (known) return known;
    // Keeping a gang's pods close matters less than keeping them off nodes that have failed it.
    const room = { ...keptTo(this.room, attempt.model), compact: !avoidedNodes(claim) };
    const result = grantPlaces(podSets, quota, room, this.scoreFor(workload));
    if (podSets === needs && !Array.isArray(result) && result.by === "room") this.noFits.set(key, result);
    return result;
  }

  private record(workload: WorkloadInfo, grants: Grant[], isBackfilled: boolean): Grant[] {
    add(workload.quota, "used", grants);
    const admission = this.admissions.get(workload) ?? { workload, grants: [] };
    admission.isBackfilled ||= isBackfilled;
    this.admissions.set(workload, admission);
    for (const grant of grants) admission.grants.push(grant);
    return grants;
  }

  /** Nodes on which a claim's pods have failed to start come after all others. */
  private scoreFor({ claim }: WorkloadInfo): Score {
    const avoid = avoidedNodes(claim);
    if (!avoid) return this.score;
    return (assignment, demand) =>
      this.score(assignment, demand) + LAST_RESORT * (avoid.indexOf(assignment.node.name) + 1);
  }
}

function keptTo(room: Room, name: string | undefined): Room {
  return name === undefined ? room : withModels(room, (model) => isModel(model, name));
}
