import { compareVersions, type GpuClaim, type GpuQueue, type PriorityClass, queueFor } from "@remuda/core/resources";
import type { NodeInfo } from "../ledger/node-info.ts";
import { inQueueOrder } from "./order/index.ts";
import { charge, type Quota, quotaOf } from "./quota.ts";
import { type WorkloadInfo, workloadInfo } from "./workload-info.ts";

/** All that a scheduling cycle decides from. */
export interface Snapshot {
  nodes: readonly NodeInfo[];
  claims: readonly GpuClaim[];
  queues: readonly GpuQueue[];
  classes: readonly PriorityClass[];
  /** Changes whenever an empty cluster would look different. */
  epoch: number;
  now: number;
}

export interface QueueUsage {
  quotas: Map<string | undefined, Quota>;
  workloads: WorkloadInfo[];
  /** Those that ask for more than they have, in queue order. */
  pending: WorkloadInfo[];
  /** What each queue is charged for deleted claims whose pods have yet to stop. */
  terminating: { quota: Quota; gpus: number }[];
}

/** Who holds what, and who is next. An admitted claim stays with the queue that admitted it while that queue exists. */
export function queueUsage({ nodes, claims, queues, classes }: Snapshot): QueueUsage {
  const none = quotaOf(undefined);
  const quotas = new Map<string | undefined, Quota>([[undefined, none]]);
  for (const { metadata, spec } of queues) quotas.set(metadata.name, quotaOf(metadata.name, spec));
  const homes = new Map<string, Quota>();
  const quotaFor = (namespace: string, charged: string | undefined): Quota => {
    if (!homes.has(namespace)) homes.set(namespace, quotas.get(queueFor(namespace, queues)?.metadata.name) ?? none);
    return (charged === undefined ? undefined : quotas.get(charged)) ?? homes.get(namespace) ?? none;
  };

  const workloads = claims.map((claim) => {
    const { members, lifecycle } = claim.status ?? {};
    const quota = quotaFor(claim.metadata.namespace ?? "", members?.length ? lifecycle?.queue : undefined);
    const workload = workloadInfo(claim, quota, classes);
    charge(quota, workload.held);
    return workload;
  });
  const terminating = nodes
    .flatMap((node) => node.terminating)
    .map(({ namespace, queue, gpus }) => ({ quota: quotaFor(namespace, queue), gpus }));
  for (const { quota, gpus } of terminating) charge(quota, gpus);

  for (const { metadata, status } of queues) {
    for (const { claim, gpus } of status?.reservations ?? []) {
      const now = claims.find((each) => each.metadata.uid === claim.uid)?.metadata.resourceVersion;
      const decided = now !== undefined && compareVersions(now, claim.version) > 0;
      if (!decided) charge(quotas.get(metadata.name) ?? none, gpus);
    }
  }
  const pending = workloads.filter(({ wantsMore, state }) => wantsMore || state === "waiting").sort(inQueueOrder);
  return { quotas, workloads, pending, terminating };
}
