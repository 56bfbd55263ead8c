import { compareVersions, type GpuClaim, type GpuQueue, type PriorityClass, queueFor } from "@remuda/core/resources";
import type { Site } from "../ledger/site.ts";
import { byRank, type Contender, charge, contenderOf, type Quota, quotaOf } from "./contender.ts";

/** All that a pass decides from. */
export interface Snapshot {
  sites: readonly Site[];
  claims: readonly GpuClaim[];
  queues: readonly GpuQueue[];
  classes: readonly PriorityClass[];
  /** Changes whenever an empty cluster would look different. */
  epoch: number;
  now: number;
}

export interface Standings {
  quotas: Map<string | undefined, Quota>;
  contenders: Contender[];
  /** Those that want more than they have, by priority and then age. */
  line: Contender[];
  /** What each queue is charged for deleted claims whose pods have yet to stop. */
  remnants: { quota: Quota; gpus: number }[];
}

/** Who holds what, and who is next. An admitted claim stays with the queue that admitted it while that queue exists. */
export function standingsOf({ sites, claims, queues, classes }: Snapshot): Standings {
  const none = quotaOf(undefined);
  const quotas = new Map<string | undefined, Quota>([[undefined, none]]);
  for (const { metadata, spec } of queues) quotas.set(metadata.name, quotaOf(metadata.name, spec));
  const homes = new Map<string, Quota>();
  const quotaFor = (namespace: string, charged: string | undefined): Quota => {
    if (!homes.has(namespace)) homes.set(namespace, quotas.get(queueFor(namespace, queues)?.metadata.name) ?? none);
    return (charged === undefined ? undefined : quotas.get(charged)) ?? homes.get(namespace) ?? none;
  };

  const contenders = claims.map((claim) => {
    const { members, lifecycle } = claim.status ?? {};
    const quota = quotaFor(claim.metadata.namespace ?? "", members?.length ? lifecycle?.queue : undefined);
    const contender = contenderOf(claim, quota, classes);
    charge(quota, contender.held);
    return contender;
  });
  const remnants = sites
    .flatMap((site) => site.remnants)
    .map(({ namespace, queue, gpus }) => ({ quota: quotaFor(namespace, queue), gpus }));
  for (const { quota, gpus } of remnants) charge(quota, gpus);

  for (const { metadata, status } of queues) {
    for (const { claim, gpus } of status?.reservations ?? []) {
      const now = claims.find((each) => each.metadata.uid === claim.uid)?.metadata.resourceVersion;
      const decided = now !== undefined && compareVersions(now, claim.version) > 0;
      if (!decided) charge(quotas.get(metadata.name) ?? none, gpus);
    }
  }
  const line = contenders.filter(({ hungry, state }) => hungry || state === "waiting").sort(byRank);
  return { quotas, contenders, line, remnants };
}
