import { keyOf, parseMilli, type ResourceClaim, type ResourceSlice } from "@remuda/core/resources";
import type { DeviceBackend } from "../backend.ts";
import { type Report, readCards } from "../report.ts";

export const DRA_DRIVER = "gpu.nvidia.com";

/** NVIDIA's driver for Dynamic Resource Allocation. */
export const dra: DeviceBackend = {
  source: "DRA",
  manages: ({ slices }) => slices.length > 0,
  readCards: ({ slices }) => draReport(slices),
  addUnbooked(cards, _, facts): undefined {
    for (const card of cards) {
      const [claim] = facts.claimsAt(card.address ?? "");
      if (!claim) continue;
      const user = claim.status?.reservedFor?.find(({ resource }) => resource === "pods") ?? claim.metadata;
      const name = keyOf({ namespace: claim.metadata.namespace, name: user.name });
      card.unbooked.push({ name, memoryMiB: card.memoryMiB, cores: 100 });
    }
  },
};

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
  const records = gpus.map(({ name, attributes, capacity }, position) => ({
    uuid: attributes?.uuid?.string,
    index: Number(/\d{1,4}$/.exec(name)?.[0] ?? position),
    type: attributes?.productName?.string ?? "",
    memoryMiB: Number((parseMilli(capacity?.memory?.value ?? "") ?? 0n) / (1000n * 2n ** 20n)),
    slots: 1,
    cores: 100,
    numa: 0,
    healthy: true,
  }));
  const cards = readCards("its ResourceSlice", records).map((card, i) => ({
    ...card,
    address: `${gpus[i]?.pool}/${gpus[i]?.name}`,
  }));
  return { cards, unbookable: "kube-scheduler allocates its cards through DRA" };
}

/** The `address` of each card that a ResourceClaim has been given. */
export function addressesOf({ status }: ResourceClaim): string[] {
  const results = status?.allocation?.devices?.results ?? [];
  return results.filter(({ driver }) => driver === DRA_DRIVER).map(({ pool, device }) => `${pool}/${device}`);
}
