import { GpuClaim, GpuQueue, PriorityClass } from "@remuda/core/resources";
import { createNamespace } from "@remuda/sandbox";
import type { Arena, Operator } from "./arena.ts";

/** A queue for the namespace of its name. It may borrow all that the rest of its cohort leaves idle. */
export interface Team {
  name: string;
  cohort: string;
  guaranteed: number;
}

/** A request for quota that no job stands behind. */
export interface BareWorkload {
  namespace: string;
  name: string;
  gpus: number;
  priority: number;
}

/** What a queueing system says of one. `evicted` waits for its owner to answer. */
export interface Sighting {
  name: string;
  state: "waiting" | "admitted" | "evicted";
  finish: () => Promise<unknown>;
  acknowledge: () => Promise<unknown>;
}

/** One queueing system's words for what the scenarios do. */
export interface Queueing {
  /** The labels that put a job into its namespace's queue. */
  labels: Record<string, string>;
  /** With `quotaOnly`, admission looks at no node. */
  createTeams(arena: Arena, teams: Team[], options?: { quotaOnly?: boolean; priorities?: number[] }): Promise<void>;
  submit(arena: Arena, workload: BareWorkload): Promise<unknown>;
  follow(arena: Arena, seen: (sighting: Sighting) => void): Promise<void>;
}

export interface QueueOperator extends Operator {
  /** Remuda's, unless given. */
  queueing?: Queueing;
}

export const remudaQueueing: Queueing = {
  labels: {},

  async createTeams(arena, teams, { quotaOnly, priorities = [] } = {}) {
    const queues = arena.client(GpuQueue);
    for (const value of priorities)
      await arena.client(PriorityClass).create({ metadata: { name: `priority-${value}` }, value });
    // Cards are the limit where there are nodes. Without any, each cohort's quota must be.
    for (const name of quotaOnly ? new Set(teams.map(({ cohort }) => cohort)) : []) {
      const limit = teams.reduce((total, team) => total + (team.cohort === name ? team.guaranteed : 0), 0);
      await queues.create({ metadata: { name }, spec: { guaranteed: limit, limit } });
    }
    for (const { name, cohort, guaranteed } of teams) {
      await createNamespace(arena.sandbox.kube, name);
      const terms = quotaOnly && { parent: cohort, placement: "Scheduler" };
      await queues.create({ metadata: { name }, spec: { namespaces: [name], guaranteed, ...terms } });
    }
  },

  submit(arena, { namespace, name, gpus: count, priority }) {
    const gpus = [{ container: "main", stage: "app", count, memoryPercent: 100, cores: 100 }];
    const groups = [{ name: "main", count: 1, shape: { gpus, priorityClassName: `priority-${priority}` } }];
    return arena.client(GpuClaim).create({ metadata: { namespace, name }, spec: { gang: name, groups } });
  },

  follow: (arena, seen) =>
    arena.follow(GpuClaim, ({ metadata, status }, type) => {
      if (type === "DELETED") return;
      seen({
        name: metadata.name,
        state: status?.lifecycle?.phase === "Admitted" ? "admitted" : "waiting",
        finish: () => arena.client(GpuClaim).delete(metadata),
        // A claim with no owner and no pods rejoins its queue by itself.
        acknowledge: async () => undefined,
      });
    }),
};
