import { parseMilli, type ResourceClaim, type ResourceSlice } from "@remuda/core/resources";
import { type Report, readCards } from "./report.ts";

export const DRA_DRIVER = "gpu.nvidia.com";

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
  return { source: "DRA", cards, unbookable: "kube-scheduler allocates its cards through DRA" };
}

/** The `address` of each card that a ResourceClaim has been given. */
export function addressesOf({ status }: ResourceClaim): string[] {
  const results = status?.allocation?.devices?.results ?? [];
  return results.filter(({ driver }) => driver === DRA_DRIVER).map(({ pool, device }) => `${pool}/${device}`);
}
