import { deletedWorkloads, groupSweeps, label, listWorkloads, readEventLogs, type Summary } from "@remuda/client";
import { RAY_CLUSTER_OWNERS } from "@remuda/core/resources";
import { z } from "zod";
import { scope, type View } from "./view.ts";

const text = z.string().optional();
const params = scope.extend({
  search: text,
  state: text,
  kind: text,
  queue: text,
  user: text,
  sweep: text,
  /** Adds those that are gone, as far as the event logs go back. */
  deleted: z.boolean().optional(),
});

export type WorkloadRow = Summary & { key: string; uid?: string; deleted?: string };

export interface Workloads {
  items: WorkloadRow[];
  /** How many there are, whatever the filters. */
  total: number;
  /** The values that each filter can take. */
  choices: Record<"state" | "kind" | "queue" | "user", string[]>;
  /** The kinds that the user may not list. */
  forbidden: string[];
}

/** A RayJob or a RayService stands for its cluster, which would count the same cards again. */
export function withoutChildren(rows: readonly Summary[]): Summary[] {
  const owners = rows.filter(({ kind }) => RAY_CLUSTER_OWNERS.includes(kind));
  const keys = new Set(owners.map(({ namespace, kind, name }) => `${namespace}/${label(kind, name)}`));
  return rows.filter(({ namespace, owner }) => !owner || !keys.has(`${namespace}/${owner}`));
}

export const workloads: View<typeof params, Workloads> = {
  params,
  async read({ kube }, { namespace, search = "", deleted, ...wanted }) {
    const [{ rows, forbidden }, history] = await Promise.all([
      listWorkloads(kube, { namespace }),
      deleted ? readEventLogs(kube, { namespace, since: new Date(0) }) : undefined,
    ]);
    const present = wanted.kind === "RayCluster" ? rows : withoutChildren(rows);
    const all: Omit<WorkloadRow, "key">[] = [...present, ...deletedWorkloads(history?.events ?? [])];
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const filters = (["state", "kind", "queue", "user", "sweep"] as const).filter((key) => wanted[key]);
    const matching = all.filter((row) => filters.every((key) => row[key] === wanted[key]) && hasWords(row, words));
    const shown: typeof all = wanted.sweep ? matching : groupSweeps(matching);
    const valuesOf = (key: keyof Workloads["choices"], among: readonly Summary[] = all): string[] =>
      [...new Set(among.flatMap((row) => row[key] ?? []))].sort();
    return {
      items: shown.map((row) => ({ ...row, key: row.uid ?? `${row.namespace}/${row.kind}/${row.name}` })),
      total: all.length,
      choices: {
        state: valuesOf("state"),
        kind: valuesOf("kind", [...rows, ...all]),
        queue: valuesOf("queue"),
        user: valuesOf("user"),
      },
      forbidden: forbidden.map(({ plural }) => plural),
    };
  },
};

function hasWords({ namespace, kind, name, user, queue, reason, message }: Summary, words: readonly string[]): boolean {
  if (words.length === 0) return true;
  const all = [namespace, label(kind, name), user, queue, reason, message].join(" ").toLowerCase();
  return words.every((word) => all.includes(word));
}
