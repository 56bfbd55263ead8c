import { controllerOf } from "@remuda/core/resources";
import { admitted } from "../ledger/claim-status.ts";
import type { Entry } from "../ledger/ledger.ts";
import type { Admission } from "./admitter.ts";
import { cardShares, totalOf } from "./grant.ts";

/** What the ledger must write for an admission. `nonce` makes the members' ids differ from those of every other attempt. */
export function entryOf({ workload, grants }: Admission, nonce: string, now: Date): Entry {
  const { claim } = workload;
  const queue = workload.quota.name;
  const { namespace = "", name, uid, resourceVersion } = claim.metadata;
  const attempt = { namespace, name, uid, version: resourceVersion };
  const owner = controllerOf(claim) ?? { kind: claim.kind, name };
  const common = { claim: attempt, gang: claim.spec.gang, workload: `${owner.kind}/${owner.name}`, queue };

  const members = grants.map(({ podSet, assignment, gpus }, i) => ({
    id: `${nonce}-${i}`,
    group: podSet.group,
    shape: podSet.demand.digest,
    gpus: gpus || undefined,
    node: assignment?.node.name,
    cards: assignment?.portions.length ? assignment.portions.map(({ card }) => card.name) : undefined,
  }));
  const holds = grants.flatMap(({ podSet, assignment }, i) => {
    const shares = assignment ? cardShares(podSet.demand, assignment) : [];
    return (assignment?.portions ?? []).map(({ card, memoryMiB, cores }, request) => ({
      device: card.name,
      hold: { ...common, member: `${nonce}-${i}`, memoryMiB, cores, gpus: shares[request] ?? 1 },
    }));
  });
  const shapes = Object.fromEntries(grants.map(({ podSet: { demand } }) => [demand.digest, demand.shape]));
  const status = admitted(claim, { members, shapes, queue }, now);
  return { claim, queue, reservation: { claim: attempt, gpus: totalOf(grants) }, holds, status };
}
