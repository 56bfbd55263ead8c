import { keyOf, type Pod, sumBy } from "@remuda/core/resources";
import { type Requests, requestsOf, roundGpus } from "@remuda/core/workload";
import type { InventoryCard } from "../backend.ts";

/**
 * Shows pods on the cards that are booked by count. Nothing says which a pod has, so the cards are filled in order.
 * This is for GPUDevices alone: fit and charges go by the counts.
 */
export function addCountedUses(
  cards: readonly InventoryCard[],
  pods: readonly Pod[],
  gpusPerUnit: Requests = {},
): void {
  const room = new Map(cards.filter(({ countedAs, healthy }) => countedAs && healthy).map((card) => [card, 1]));
  if (room.size === 0) return;
  for (const pod of pods) {
    const requests = requestsOf(pod);
    let placed = 0;
    for (const [card, free] of room) {
      const wanted = sumBy(card.countedAs ?? [], (name) => (requests[name] ?? 0) * (gpusPerUnit[name] ?? 0));
      const part = Math.min(free, wanted - placed);
      if (roundGpus(part) <= 0) continue;
      room.set(card, free - part);
      placed += part;
      const [memoryMiB, cores] = [Math.round(card.memoryMiB * part), Math.round(100 * part)];
      card.unbooked.push({ name: keyOf(pod.metadata), memoryMiB, cores });
    }
  }
}
