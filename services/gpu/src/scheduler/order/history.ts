import {
  type DecayedUse,
  type GpuQueue,
  type PastRun,
  type QueueHistory,
  sumBy,
  timestamp,
} from "@remuda/core/resources";
import { ifAny, roundGpus } from "@remuda/core/workload";
import type { Quota } from "../quota.ts";
import type { QueueUsage } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";

export const HALF_LIFE_SECONDS = 7 * 86_400;
/** For each queue. */
const MOST = { users: 100, runs: 50 };

/** Use that decays, and grows at a constant rate from `at`. It changes only when that rate does, so waiting costs no write. */
interface Use {
  at: number;
  gpuSeconds: number;
  gpus: number;
}

interface Past {
  borrowed: Use | undefined;
  /** What a parent's own workloads have borrowed from its children. It is not stored. */
  own?: Use | undefined;
  users: Map<string, Use>;
  runs: PastRun[];
}

/** What the queues and their users have had so far. */
export class History {
  private readonly queues = new Map<string | undefined, Past>();
  /** How long the workloads that ended last ran on average, if any has. */
  meanRunSeconds: number | undefined;
  private running = new Map<string, WorkloadInfo>();

  constructor(private readonly halfLifeMs = 1000 * HALF_LIFE_SECONDS) {}

  /** Takes note of who holds what from now on. A queue that is seen for the first time brings its stored history. */
  observe({ tree, workloads }: QueueUsage, queues: readonly GpuQueue[], now: number): void {
    for (const name of this.queues.keys()) if (!tree.totals.has(name ?? "")) this.queues.delete(name);
    for (const { metadata, status } of queues)
      if (!this.queues.has(metadata.name)) this.queues.set(metadata.name, restored(status?.history));

    const held = heldByUser(workloads);
    for (const [name, past] of this.queues) {
      const [total, own] = [tree.totals.get(name ?? ""), tree.quotas.get(name)];
      past.borrowed = this.holding(past.borrowed, borrowedBy(total), now);
      past.own = own === total ? undefined : this.holding(past.own, borrowedBy(own), now);
      const users = (own && held.get(own)) ?? new Map<string, number>();
      for (const user of new Set([...past.users.keys(), ...users.keys()])) {
        const use = this.holding(past.users.get(user), users.get(user) ?? 0, now);
        if (use) past.users.set(user, use);
      }
      this.forgetLightest(past, now);
    }
    this.noteEndings(workloads, now);
  }

  /** In GPU seconds. */
  borrowedBy(quota: Quota, now: number): number {
    const past = this.queues.get(quota.name);
    const isParentsOwn = quota.path[1]?.name === quota.name;
    return this.valueOf(isParentsOwn ? past?.own : past?.borrowed, now);
  }

  usedBy({ name }: Quota, user: string, now: number): number {
    return this.valueOf(this.queues.get(name)?.users.get(user), now);
  }

  runsOf({ name }: Quota): readonly PastRun[] {
    return this.queues.get(name)?.runs ?? [];
  }

  stored(queue: string): QueueHistory | undefined {
    const { borrowed, users, runs } = this.queues.get(queue) ?? restored();
    if (!borrowed && users.size === 0) return undefined;
    const byName = [...users].map(([name, use]) => ({ name, ...storedUse(use) }));
    return { borrowed: borrowed && storedUse(borrowed), users: ifAny(byName), runs: ifAny(runs) };
  }

  private valueOf(use: Use | undefined, now: number): number {
    if (!use) return 0;
    const left = 0.5 ** (Math.max(now - use.at, 0) / this.halfLifeMs);
    return use.gpuSeconds * left + ((use.gpus * this.halfLifeMs) / 1000 / Math.LN2) * (1 - left);
  }

  private holding(use: Use | undefined, gpus: number, now: number): Use | undefined {
    return gpus === (use?.gpus ?? 0) ? use : { at: now, gpuSeconds: this.valueOf(use, now), gpus };
  }

  private forgetLightest({ users }: Past, now: number): void {
    if (users.size <= MOST.users) return;
    const idle = [...users].filter(([, { gpus }]) => gpus === 0);
    idle.sort(([, a], [, b]) => this.valueOf(a, now) - this.valueOf(b, now));
    for (const [user] of idle.slice(0, users.size - MOST.users)) users.delete(user);
  }

  /** A workload has ended if its claim went while it was admitted. An eviction says nothing of how long it needed. */
  private noteEndings(workloads: readonly WorkloadInfo[], now: number): void {
    const before = this.running;
    this.running = new Map();
    for (const workload of workloads) {
      if (workload.state === "admitted" && workload.held > 0) this.running.set(workload.waitId, workload);
      const evictions = workload.eviction?.count;
      if (evictions) before.delete(`${workload.uid}/${evictions - 1}`);
    }
    for (const [waitId, { quota, admittedAt = now, limitMs, held: gpus, user }] of before) {
      const past = this.queues.get(quota.name);
      if (!past || this.running.has(waitId)) continue;
      const seconds = Math.max(Math.round((now - admittedAt) / 1000), 1);
      const limitSeconds = Number.isFinite(limitMs) ? limitMs / 1000 : undefined;
      past.runs = [...past.runs, { seconds, limitSeconds, gpus, user }].slice(-MOST.runs);
      this.meanRunSeconds = undefined;
    }
    this.meanRunSeconds ??= meanOf([...this.queues.values()].flatMap(({ runs }) => runs));
  }
}

function meanOf(runs: readonly PastRun[]): number | undefined {
  return runs.length > 0 ? sumBy(runs, ({ seconds }) => seconds) / runs.length : undefined;
}

function borrowedBy(quota: Quota | undefined): number {
  return quota ? roundGpus(Math.max(quota.used - quota.guaranteed, 0)) : 0;
}

export function heldByUser(workloads: readonly WorkloadInfo[]): Map<Quota, Map<string, number>> {
  const byQuota = new Map<Quota, Map<string, number>>();
  for (const { quota, user, held } of workloads) {
    if (held === 0) continue;
    const users = byQuota.get(quota) ?? new Map<string, number>();
    byQuota.set(quota, users.set(user, roundGpus((users.get(user) ?? 0) + held)));
  }
  return byQuota;
}

function storedUse({ at, gpuSeconds, gpus }: Use): DecayedUse {
  return { at: timestamp(new Date(at)), gpuSeconds: Math.round(gpuSeconds), gpus };
}

function restored({ borrowed, users = [], runs = [] }: QueueHistory = {}): Past {
  const use = ({ at, gpuSeconds, gpus }: DecayedUse): Use => ({ at: Date.parse(at), gpuSeconds, gpus });
  return { borrowed: borrowed && use(borrowed), users: new Map(users.map((each) => [each.name, use(each)])), runs };
}
