import type { Problem } from "@remuda/core/controller";
import { GpuQueue, RayCluster } from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";

/** Says so if an upgrade waits for GPUs that the cluster which it replaces will never give back. */
export function upgradeQuotaProblem(
  active: RayCluster | undefined,
  pending: RayCluster | undefined,
  queues: readonly GpuQueue[],
): Problem | undefined {
  const [old, next] = [active?.status?.lifecycle, pending?.status?.lifecycle];
  if (!old?.gpus || old.phase === "Queued" || next?.phase !== "Queued" || !next.gpus) return undefined;

  const both = roundGpus(old.gpus + next.gpus);
  const limit = queues.find(({ metadata }) => metadata.name === next.queue)?.spec.limit ?? Infinity;
  const inPlace = `delete RayCluster ${active?.metadata.name}, which interrupts the service`;
  if (both > limit && next.gpus <= limit) {
    const problem = `an upgrade runs both clusters on ${both} GPUs, and queue ${next.queue} has a limit of ${limit}`;
    return { reason: "UpgradeAboveLimit", message: `${problem}. Raise the limit, undo the edit, or ${inPlace}` };
  }
  if (next.reason !== "NoRoom") return undefined;
  const problem = `the new cluster waits, as the old one keeps its ${old.gpus} GPUs until it serves: ${next.message}`;
  return { reason: next.reason, message: `${problem}. If no other work will free them, undo the edit or ${inPlace}` };
}
