import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import { fairShareOf, GpuQueue, groupBy, QueueView, sumBy } from "@remuda/core/resources";
import { listObjects } from "../reading.ts";
import { listQueues, type QueueReport } from "./queues.ts";

export interface QueueInTree extends QueueReport {
  /** How many parents are above it. */
  depth: number;
  hasChildren: boolean;
  namespaces: string[];
  /** Why it is not ready. */
  problem: string | undefined;
}

/** The queues of `listQueues`, each after its parent. A user who may not list GpuQueues sees no parent. */
export async function listQueueTree(kube: Kube, namespace: string | undefined): Promise<QueueInTree[]> {
  const [reports, queues = []] = await Promise.all([
    listQueues(kube, namespace),
    listObjects(kube, GpuQueue).catch(ignore(isForbidden)),
  ]);
  const views = queues.length > 0 ? await listObjects(kube, QueueView).catch(ignore(isForbidden)) : undefined;
  const cards = views?.[0] && sumBy(views[0].spec.pools, (pool) => pool.cards * pool.nodes);
  return asTree(reports, queues, cards);
}

/** A queue whose parent is missing, or that is part of a cycle, is a root. `cards` gives parents a fair share too. */
export function asTree(reports: readonly QueueReport[], queues: readonly GpuQueue[], cards?: number): QueueInTree[] {
  const byName = new Map(queues.map((queue) => [queue.metadata.name, queue]));
  const parentOf = ({ name }: QueueReport): string | undefined =>
    byName.get(byName.get(name)?.spec.parent ?? "")?.metadata.name;
  const children = groupBy(reports, parentOf);
  const tree = new Map<string, QueueInTree>();

  function add(report: QueueReport, depth: number): void {
    if (tree.has(report.name)) return;
    const queue = byName.get(report.name);
    const own = children.get(report.name) ?? [];
    tree.set(report.name, {
      ...report,
      fairShare: report.fairShare ?? (queue && cards !== undefined ? fairShareOf(queue, queues, cards) : undefined),
      depth,
      hasChildren: own.length > 0,
      namespaces: queue?.spec.namespaces ?? [],
      problem: queue?.status?.conditions?.find(({ type, status }) => type === "Ready" && status === "False")?.message,
    });
    for (const child of own) add(child, depth + 1);
  }
  for (const report of [...(children.get(undefined) ?? []), ...reports]) add(report, 0);
  return [...tree.values()];
}
