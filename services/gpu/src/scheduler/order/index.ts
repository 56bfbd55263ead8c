import type { WorkloadInfo } from "../workload-info.ts";

/** One criterion of the order in which pending workloads are considered. Negative puts `a` first, and 0 is a tie. */
export type QueueOrder = (a: WorkloadInfo, b: WorkloadInfo) => number;

const byPriority: QueueOrder = (a, b) => b.priority - a.priority;
const byAge: QueueOrder = (a, b) => (a.seniority < b.seniority ? -1 : 1);

/** Each breaks the ties of those before it. */
const QUEUE_ORDER: readonly QueueOrder[] = [byPriority, byAge];

export function inQueueOrder(a: WorkloadInfo, b: WorkloadInfo): number {
  for (const compare of QUEUE_ORDER) {
    const order = compare(a, b);
    if (order !== 0) return order;
  }
  return 0;
}
