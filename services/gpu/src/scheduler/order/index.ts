import type { WorkloadInfo } from "../workload-info.ts";

/** One criterion of the order in which pending workloads are considered. Negative puts `a` first, and 0 is a tie. */
export type QueueOrder = (a: WorkloadInfo, b: WorkloadInfo) => number;

const byPriority: QueueOrder = (a, b) => b.priority - a.priority;
/** Under `ShortestFirst`, a workload counts as having come later by this many times its time limit. So none starves. */
const AGEING = 4;
/** What the limit of a workload that has none, or a longer one, is taken to be. */
const LONGEST_MS = 30 * 86_400_000;

function dueAt({ quota, queuedAt, limitMs }: WorkloadInfo): number {
  return queuedAt + (quota.shortestFirst ? AGEING * Math.min(limitMs, LONGEST_MS) : 0);
}

const byLength: QueueOrder = (a, b) => dueAt(a) - dueAt(b);
const byAge: QueueOrder = (a, b) => (a.seniority < b.seniority ? -1 : 1);

/** Each breaks the ties of those before it. */
const QUEUE_ORDER: readonly QueueOrder[] = [byPriority, byLength, byAge];

/** The order that does not change with time, and that evictions therefore go by. `turns.ts` puts fair shares over it. */
export function inQueueOrder(a: WorkloadInfo, b: WorkloadInfo): number {
  for (const compare of QUEUE_ORDER) {
    const order = compare(a, b);
    if (order !== 0) return order;
  }
  return 0;
}
