import { type GpuQueue, type QueueStatus, queueFor, setCondition, sumBy } from "@remuda/core/resources";
import { ifAny, roundGpus } from "@remuda/core/workload";
import type { CycleResult } from "./cycle.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** A queue's figures, from a cycle that admitted nothing. */
export function queueStatus(
  queue: GpuQueue,
  queues: readonly GpuQueue[],
  { tree, workloads, explanations, heldNodes, behind }: CycleResult,
  now: Date,
): QueueStatus {
  const quota = tree.totals.get(queue.metadata.name);
  const own = workloads.filter((workload) => quota && workload.quota.path.includes(quota));
  const waiting = own.filter(({ state }) => state === "waiting");
  const used = quota?.used ?? 0;
  const standsFor = ({ uid }: WorkloadInfo): number => 1 + (behind?.get(uid) ?? 0);
  const wanted = ({ uid, claim }: WorkloadInfo): number =>
    (explanations.get(uid) ?? claim.status?.lifecycle)?.gpus ?? 0;

  const lost = queue.spec.namespaces.find((namespace) => queueFor(namespace, queues) !== queue);
  const conflict = lost && {
    reason: "NamespaceTaken",
    message: `spec.namespaces: "${lost}" is also named by the older queue ${queueFor(lost, queues)?.metadata.name}, which has it`,
  };
  const problem = conflict || tree.problems.get(queue.metadata.name);
  return {
    used,
    borrowed: roundGpus(Math.max(used - (quota?.guaranteed ?? 0), 0)),
    models: ifAny(quota?.models.map((account) => ({ model: account.model, used: account.used }))),
    admitted: own.filter(({ state }) => state === "admitted").length,
    waiting: sumBy(waiting, standsFor),
    waitingGpus: roundGpus(sumBy(waiting, (workload) => standsFor(workload) * wanted(workload))),
    heldNodes: ifAny(heldNodes.get(queue.metadata.name)),
    conditions: setCondition(
      queue.status?.conditions,
      { type: "Ready", status: !problem, reason: "Ready", ...problem },
      now,
    ),
  };
}
