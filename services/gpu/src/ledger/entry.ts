import { type Attempt, type ClaimStatus, controllerOf, type GpuClaim, type Hold } from "@remuda/core/resources";
import { admitted } from "../claims/status.ts";
import { seatShares, totalOf } from "../scheduling/grant.ts";
import type { Admission } from "../scheduling/plan.ts";

/** The three writes of one admission: the quota, the holds, and the claim's status, which is the commit. */
export interface Entry {
  claim: GpuClaim;
  queue: string | undefined;
  reservation: { claim: Attempt; gpus: number };
  holds: { device: string; hold: Hold }[];
  status: ClaimStatus;
}

/** `nonce` makes the members' ids differ from those of every other attempt. */
export function entryOf({ contender, grants }: Admission, nonce: string, now: Date): Entry {
  const { claim } = contender;
  const queue = contender.quota.name;
  const { namespace = "", name, uid, resourceVersion } = claim.metadata;
  const attempt = { namespace, name, uid, version: resourceVersion };
  const owner = controllerOf(claim) ?? { kind: claim.kind, name };
  const common = { claim: attempt, gang: claim.spec.gang, workload: `${owner.kind}/${owner.name}`, queue };

  const members = grants.map(({ want, spot, gpus }, i) => ({
    id: `${nonce}-${i}`,
    group: want.group,
    shape: want.demand.digest,
    gpus: gpus || undefined,
    node: spot?.host.name,
    cards: spot?.seats.length ? spot.seats.map(({ card }) => card.name) : undefined,
  }));
  const holds = grants.flatMap(({ want, spot }, i) => {
    const shares = spot ? seatShares(want.demand, spot) : [];
    return (spot?.seats ?? []).map(({ card, memoryMiB, cores }, seat) => ({
      device: card.name,
      hold: { ...common, member: `${nonce}-${i}`, memoryMiB, cores, gpus: shares[seat] ?? 1 },
    }));
  });
  const shapes = Object.fromEntries(grants.map(({ want: { demand } }) => [demand.digest, demand.shape]));
  const status = admitted(claim, { members, shapes, queue }, now);
  return { claim, queue, reservation: { claim: attempt, gpus: totalOf(grants) }, holds, status };
}
