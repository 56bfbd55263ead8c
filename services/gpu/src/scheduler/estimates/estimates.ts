import type { Problem } from "@remuda/core/controller";
import { usualGpusPerUnit } from "@remuda/core/workload";
import type { NodeInfo } from "../../ledger/node-info.ts";
import type { Demand } from "../../placement/demand.ts";
import { type Ending, freedAt } from "../backfill/reservations.ts";
import { gpusNeededBy, waitingInOrder } from "../order/forecast.ts";
import type { History } from "../order/history.ts";
import type { Quota } from "../quota.ts";
import { MIN_RUN, PREEMPTING, TEMPORARY_REASONS } from "../reasons.ts";
import { type QueueUsage, queueUsage, type Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { expectedDuration } from "./durations.ts";

export type Estimate = { startsAt: number; unknown?: undefined } | { startsAt?: undefined; unknown: string };

const NO_END = "it waits for work that has no time limit, and none like that has ended yet";
const CARDS = "";

/**
 * When each waiting workload would start if all ran for as long as expected, each took the first cards to come free in its
 * turn, and nothing else arrived. It goes by cards and limits alone, and counts a share as a card.
 */
export function estimateStarts(
  snapshot: Snapshot,
  history: History,
  reasonOf: (workload: WorkloadInfo) => Problem | undefined,
): Map<WorkloadInfo, Estimate> {
  const { now } = snapshot;
  const usage = queueUsage(snapshot);
  const timeline = new Timeline(snapshot, usage, history);
  const estimates = new Map<WorkloadInfo, Estimate>();
  for (const workload of waitingInOrder(usage, history, now)) {
    const { reason = "NoRoom", message = "" } = reasonOf(workload) ?? {};
    if (reason === PREEMPTING.reason)
      estimates.set(workload, { startsAt: now + 1000 * workload.quota.maxGraceSeconds });
    else if (reason === MIN_RUN.reason) estimates.set(workload, { startsAt: lastProtectionEnds(usage, now) });
    else if (!TEMPORARY_REASONS.has(reason)) estimates.set(workload, { unknown: message });
    else {
      const startsAt = timeline.start(workload);
      estimates.set(workload, Number.isFinite(startsAt) ? { startsAt } : { unknown: NO_END });
    }
  }
  return estimates;
}

function lastProtectionEnds({ workloads }: QueueUsage, now: number): number {
  return workloads.reduce(
    (last, { admittedAt = 0, quota }) => Math.max(last, admittedAt + 1000 * quota.minRunSeconds),
    now,
  );
}

/** What a pod is short of: cards, or a resource that is booked by count. */
function unitsOf({ cardRequests, requests, requestedAs }: Demand): readonly [resource: string, count: number] {
  const counted = requests.find(
    ([name]) => usualGpusPerUnit(name) > 0 || (requestedAs === "TimeSlices" && name.endsWith("/gpu")),
  );
  return cardRequests.length > 0 || !counted ? [CARDS, cardRequests.length] : counted;
}

/** When each card, and each queue's quota, is expected to be free. */
class Timeline {
  private readonly now: number;
  private readonly endOfMember = new Map<string, number>();
  private readonly endings = new Map<Quota, Ending[]>();
  /** By resource and node, the time for each unit, earliest first. */
  private readonly units = new Map<string, number[]>();
  private readonly durations = new Map<string, number>();
  private readonly offers = new Map<Demand, number[][]>();

  constructor(
    private readonly snapshot: Snapshot,
    { workloads }: QueueUsage,
    private readonly history: History,
  ) {
    this.now = snapshot.now;
    for (const workload of workloads) {
      const { admittedAt, held, claim, quota } = workload;
      if (held === 0) continue;
      const duration = admittedAt && expectedDuration(workload, held, this.now - admittedAt, history.runsOf(quota));
      const at = Math.max((admittedAt ?? 0) + (duration ?? 0), this.now);
      for (const { id } of claim.status?.members ?? []) this.endOfMember.set(id, at);
      this.endsIn(quota, { at, gpus: held });
    }
  }

  /** Gives a workload the first units to come free. Infinity, and nothing is taken, if it cannot be told when they do. */
  start(workload: WorkloadInfo): number {
    const { quota, needs } = workload;
    const gpus = gpusNeededBy(workload);
    const limited = quota.path.filter(({ limit }) => Number.isFinite(limit));
    let at = Math.max(
      this.now,
      ...limited.map((each) => freedAt(this.endings.get(each) ?? [], each.used + gpus - each.limit)),
    );

    const taken: [times: number[], units: number[]][] = [];
    for (const { demand, count } of needs) {
      const [, size] = unitsOf(demand);
      for (let pod = 0; size > 0 && pod < count && at < Infinity; pod++) {
        const readyAt = (times: number[]): number => times[size - 1] ?? Infinity;
        const best = this.offersFor(demand).reduce((a, b) => (readyAt(b) < readyAt(a) ? b : a), []);
        at = Math.max(at, readyAt(best));
        taken.push([best, best.splice(0, size)]);
      }
    }

    const end = at + this.durationOf(workload, gpus);
    for (const [times, units] of taken) times.push(...(at < Infinity ? units.map(() => end) : units));
    for (const [times] of taken) times.sort((a, b) => a - b || 0);
    if (at === Infinity) return at;
    for (const each of quota.path) each.used += gpus;
    this.endsIn(quota, { at: end, gpus });
    return at;
  }

  private durationOf(workload: WorkloadInfo, gpus: number): number {
    const { quota, user, limitMs } = workload;
    const key = [quota.name, user, gpus, limitMs].join();
    const duration = this.durations.get(key) ?? expectedDuration(workload, gpus, 0, this.history.runsOf(quota));
    this.durations.set(key, duration);
    return duration;
  }

  private endsIn({ path }: Quota, ending: Ending): void {
    for (const each of path) {
      if (!this.endings.has(each)) this.endings.set(each, []);
      this.endings.get(each)?.push(ending);
    }
  }

  private offersFor(demand: Demand): number[][] {
    const [resource] = unitsOf(demand);
    const suits = (node: NodeInfo): boolean =>
      demand.mayUse(node) && (resource !== CARDS || node.cards.some((card) => demand.accepts(card)));
    const offers =
      this.offers.get(demand) ?? this.snapshot.nodes.filter(suits).map((node) => this.unitsOn(node, resource));
    this.offers.set(demand, offers);
    return offers;
  }

  /** Pods that Remuda did not book have no known end. */
  private unitsOn(node: NodeInfo, resource: string): number[] {
    const key = `${resource} ${node.name}`;
    const known = this.units.get(key);
    if (known) return known;
    const endOf = ({ member }: NodeInfo["booked"][number]): number => this.endOfMember.get(member) ?? Infinity;
    const ofCards = node.cards
      .filter(({ usable }) => usable)
      .map((card) => {
        const users = node.booked.filter(({ portions }) => portions.some((portion) => portion.card === card));
        return users.length < card.users ? Infinity : Math.max(this.now, ...users.map(endOf));
      });
    const inUse = node.booked.flatMap((each) =>
      Array<number>(Object.fromEntries(each.requests)[resource] ?? 0).fill(endOf(each)),
    );
    const idle = Array<number>(Math.min(Math.max(node.free[resource] ?? 0, 0), 4096)).fill(this.now);
    const times = (resource === CARDS ? ofCards : [...idle, ...inUse]).sort((a, b) => a - b || 0);
    this.units.set(key, times);
    return times;
  }
}
