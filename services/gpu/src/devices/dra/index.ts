import { keyOf, parseMilli, type ResourceClaim, type ResourceSlice } from "@remuda/core/resources";
import type { DeviceBackend, ListedMember, NodeFacts } from "../backend.ts";
import { type Report, type Reported, readCards } from "../report.ts";

export const DRA_DRIVER = "gpu.nvidia.com";

/** NVIDIA's driver for Dynamic Resource Allocation. */
export const dra: DeviceBackend = {
  source: "DRA",
  manages: ({ slices }) => slices.length > 0,
  readCards: ({ slices }) => draReport(slices),
  asAllocated,
  addUnbooked(cards, _, facts): undefined {
    for (const card of cards) {
      const [claim] = facts.claimsAt(card.address ?? "");
      if (!claim || card.holds.length > 0) continue;
      const user = claim.status?.reservedFor?.find(({ resource }) => resource === "pods") ?? claim.metadata;
      const name = keyOf({ namespace: claim.metadata.namespace, name: user.name });
      card.unbooked.push({ name, memoryMiB: card.memoryMiB, cores: 100 });
    }
  },
};

/**
 * The ledger chooses a pod's node, and kube-scheduler its cards there. A member holds those that its pod was given.
 * Until then it holds those that it was booked, or others in place of any that another pod has been given.
 */
function asAllocated(cards: readonly Reported[], facts: NodeFacts): ListedMember[] {
  const claimOn = ({ address = "" }: Reported): ResourceClaim | undefined => facts.claimsAt(address)[0];
  const givenTo = ({ member }: ListedMember): string[] => {
    const isOwn = (card: Reported): boolean =>
      claimOn(card)?.metadata.ownerReferences?.some(({ uid }) => uid === member.pod?.uid) ?? false;
    return cards.filter(isOwn).map(({ name }) => name);
  };
  const waiting = facts.members.filter((listed) => givenTo(listed).length === 0);
  const unallocated = new Set(cards.filter((card) => !claimOn(card)).map(({ name }) => name));
  const kept = new Map(
    waiting.map((listed) => [listed, listed.member.cards?.filter((name) => unallocated.delete(name)) ?? []]),
  );
  const spare = [...unallocated];

  return facts.members.map((listed) => {
    const booked = listed.member.cards?.length ?? 0;
    const held = (kept.get(listed) ?? givenTo(listed)).slice(0, booked);
    return { ...listed, member: { ...listed.member, cards: [...held, ...spare.splice(0, booked - held.length)] } };
  });
}

/** The cards in one node's slices. Undefined while a pool's newest generation is only partly published. */
export function draReport(slices: readonly ResourceSlice[]): Report | undefined {
  const devices = [];
  for (const pool of new Set(slices.map(({ spec }) => spec.pool.name))) {
    const all = slices.filter(({ spec }) => spec.pool.name === pool);
    const newest = Math.max(...all.map(({ spec }) => spec.pool.generation));
    const current = all.filter(({ spec }) => spec.pool.generation === newest);
    if (current.some(({ spec }) => spec.pool.resourceSliceCount > current.length)) return undefined;
    devices.push(...current.flatMap(({ spec }) => spec.devices ?? []).map((device) => ({ ...device, pool })));
  }

  const gpus = devices.filter(({ attributes }) => attributes?.type?.string === "gpu");
  const records = gpus.map(({ name, attributes, capacity, taints = [] }, position) => ({
    uuid: attributes?.uuid?.string,
    index: Number(/\d{1,4}$/.exec(name)?.[0] ?? position),
    type: attributes?.productName?.string ?? "",
    memoryMiB: Number((parseMilli(capacity?.memory?.value ?? "") ?? 0n) / (1000n * 2n ** 20n)),
    slots: 1,
    cores: 100,
    numa: 0,
    healthy: taints.every(({ effect }) => effect === "None"),
  }));
  const cards = readCards("its ResourceSlice", records).map((card, i) => ({
    ...card,
    address: `${gpus[i]?.pool}/${gpus[i]?.name}`,
    device: gpus[i],
  }));
  return { cards };
}

/** The `address` of each card that a ResourceClaim has been given. */
export function addressesOf({ status }: ResourceClaim): string[] {
  const results = status?.allocation?.devices?.results ?? [];
  return results.filter(({ driver }) => driver === DRA_DRIVER).map(({ pool, device }) => `${pool}/${device}`);
}
