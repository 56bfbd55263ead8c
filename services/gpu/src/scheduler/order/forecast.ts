import { gpusOfDemand } from "../grant.ts";
import type { QueueUsage } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import type { History } from "./history.ts";
import { inTurn } from "./turns.ts";

export function gpusNeededBy({ needs }: WorkloadInfo): number {
  return needs.reduce((gpus, { demand, count }) => gpus + count * gpusOfDemand(demand), 0);
}

/** The waiting workloads in the order in which they would start, if each did in its turn. */
export function waitingInOrder(usage: QueueUsage, history: History, now: number): WorkloadInfo[] {
  const started = new Set<WorkloadInfo>();
  const waiting = usage.pending.filter(({ state }) => state === "waiting");
  const gainOf = (workload: WorkloadInfo): number => (started.has(workload) ? gpusNeededBy(workload) : 0);
  for (const workload of inTurn(waiting, { usage, history, now }, gainOf)) started.add(workload);
  return [...started];
}
