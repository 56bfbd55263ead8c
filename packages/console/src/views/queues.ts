import { label, listQueueTree, listWorkloads, type QueueInTree, type QueueReport, type Summary } from "@remuda/client";
import { scope, type View } from "./view.ts";

export type WaitingRow = Omit<QueueReport["waiters"][number], "workload"> & {
  key: string;
  queue: string;
  /** Absent if it is another namespace's, and the user may not see it. */
  workload: Pick<Summary, "namespace" | "kind" | "name" | "user" | "since" | "reason" | "message"> | undefined;
};

export interface Queues {
  queues: Omit<QueueInTree, "waiters">[];
  /** By queue, and in each queue's order. */
  items: WaitingRow[];
}

export const queues: View<typeof scope, Queues> = {
  params: scope,
  async read({ kube }, { namespace }) {
    const [tree, { rows }] = await Promise.all([listQueueTree(kube, namespace), listWorkloads(kube, { namespace })]);
    const byLabel = new Map(rows.map((row) => [`${row.namespace}/${label(row.kind, row.name)}`, row]));
    const items = tree.flatMap(({ name: queue, waiters }) =>
      waiters.map((waiter): WaitingRow => {
        const row = byLabel.get(`${waiter.namespace}/${waiter.workload}`);
        return { ...waiter, key: `${queue}/${waiter.position}`, queue, workload: row && brief(row) };
      }),
    );
    return { queues: tree.map(({ waiters: _, ...queue }) => queue), items };
  },
};

function brief({ namespace, kind, name, user, since, reason, message }: Summary): WaitingRow["workload"] {
  return { namespace, kind, name, user, since, reason, message };
}
