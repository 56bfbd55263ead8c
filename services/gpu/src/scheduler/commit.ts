import { ifAny } from "@remuda/core/workload";
import { admitted } from "../ledger/claim-status.ts";
import type { Entry } from "../ledger/ledger.ts";
import type { Admission } from "./admitter.ts";

/** What the ledger must write for an admission. `nonce` makes the members' ids differ from those of every other attempt. */
export function entryOf(
  { workload, grants, leftToScheduler, isBackfilled }: Admission,
  nonce: string,
  now: Date,
): Entry {
  const { claim, quota } = workload;
  const podSets = new Map(workload.podSets.map((podSet) => [podSet.group.name, podSet]));
  const members = grants.map(({ podSet, assignment, gpus }, i) => ({
    id: `${nonce}-${i}`,
    group: podSet.group,
    shape: podSets.get(podSet.group)?.digest ?? "",
    gpus: gpus || undefined,
    node: assignment?.node.name,
    cards: ifAny(assignment?.portions.map(({ card }) => card.name)),
  }));
  const shapes = Object.fromEntries(workload.podSets.map(({ digest, shape }) => [digest, shape]));
  const status = admitted(claim, { members, shapes, queue: quota.name, leftToScheduler }, now);
  return { claim, status: isBackfilled ? { ...status, promisedRunSeconds: workload.limitMs / 1000 } : status };
}
