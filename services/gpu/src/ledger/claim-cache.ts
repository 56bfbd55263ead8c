import { Cache, Controller } from "@remuda/core/controller";
import type { ClaimStatus, Ref } from "@remuda/core/resources";
import { GpuClaim, groupBy, oncePerObject, Pod, packed, timestamp, unpacked } from "@remuda/core/resources";
import { injectController } from "@remuda/core/service";
import { injectable } from "tsyringe";
import type { ListedMember } from "../devices/backend.ts";
import { inPhase } from "./claim-status.ts";
import { gangKey } from "./pods.ts";

const BY_NODE = "node";
const BY_GANG = "gang";
const BY_POD = "pod";

const membersByNode = oncePerObject(({ status }: GpuClaim) => groupBy(status?.members ?? [], ({ node }) => node));
const membersByPod = oncePerObject(({ status }: GpuClaim) => groupBy(status?.members ?? [], ({ pod }) => pod?.uid));

export function nodesOf(claim: GpuClaim): (string | undefined)[] {
  return [...membersByNode(claim).keys()];
}

/** Where a deleted claim is kept. No stored object can have this name. */
export function tombstoneRef({ metadata: { namespace, uid } }: GpuClaim): Ref {
  return { namespace, name: `deleted:${uid}` };
}

/**
 * The bookings in force: every valid claim with its members unpacked, and a tombstone for each claim that was deleted
 * with members. A tombstone looks like a claim that is being evicted. It keeps the cards until no gate of the
 * gang can be lifted any more, since such a write may still be on its way. From then on its pods count as unbooked.
 */
@injectable()
export class ClaimCache {
  readonly cache = new Cache(GpuClaim);

  constructor(@injectController(GpuClaim) private readonly claims: Controller<GpuClaim>) {
    this.cache.addIndexer(BY_NODE, nodesOf);
    this.cache.addIndexer(BY_POD, (claim) => [...membersByPod(claim).keys()]);
    this.cache.addIndexer(BY_GANG, ({ metadata, spec }) => [gangKey(metadata.namespace, spec.gang)]);
    claims.cache.listen((before, after) => {
      if (after)
        this.cache.set(after.metadata, claims.cache.schemaProblemOf(after) ? undefined : unpacked(after), true);
      else if (before) this.remove(before.metadata);
    });
  }

  /** Where a claim or a tombstone is kept. */
  refOf(claim: GpuClaim): Ref {
    return this.cache.get(tombstoneRef(claim)) ? tombstoneRef(claim) : claim.metadata;
  }

  isTombstone(claim: GpuClaim): boolean {
    return this.cache.get(tombstoneRef(claim)) === claim;
  }

  /** Whether a change ends some booking. A claim's deletion does not: the end of its tombstone does. */
  hasLostMembers(before: GpuClaim | undefined, after: GpuClaim | undefined): boolean {
    const count = (claim: GpuClaim | undefined): number => claim?.status?.members?.length ?? 0;
    return before !== undefined && count(after) < count(before) && !this.cache.get(tombstoneRef(before));
  }

  dropTombstone(claim: GpuClaim): void {
    this.cache.set(tombstoneRef(claim), undefined);
  }

  membersOn(node: string): ListedMember[] {
    const claims = this.cache.getByIndex(BY_NODE, node);
    return claims.flatMap((claim) => (membersByNode(claim).get(node) ?? []).map((member) => ({ claim, member })));
  }

  /** The member that a pod fills, whatever its labels now are. */
  memberOf({ metadata: { uid } }: Pod): ListedMember | undefined {
    const [claim] = this.cache.getByIndex(BY_POD, uid);
    const member = claim && membersByPod(claim).get(uid)?.[0];
    return member && { claim, member };
  }

  ofGang(gang: string | undefined): GpuClaim[] {
    return this.cache.getByIndex(BY_GANG, gang ?? "");
  }

  /** Fails if the claim has changed since this copy of it. */
  write(claim: GpuClaim, status: ClaimStatus): Promise<GpuClaim> {
    return this.claims.client.updateStatus(claim, packed(status));
  }

  private remove(ref: Ref): void {
    const claim = this.cache.get(ref);
    // A standby keeps none. It looks for the pods of deleted claims when it takes the ledger over.
    if (claim?.status?.members && this.claims.controllers.active) {
      const status = inPhase(claim.status, "Evicting", new Date());
      const lifecycle = status.lifecycle && { ...status.lifecycle, since: timestamp(new Date()) };
      this.cache.set(tombstoneRef(claim), { ...claim, status: { ...status, lifecycle } }, true);
    }
    this.cache.set(ref, undefined);
  }
}
