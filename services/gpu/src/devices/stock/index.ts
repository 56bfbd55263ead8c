import { type GpuDevice, keyOf, type Node, nameSuffix, type Pod, toUnits } from "@remuda/core/resources";
import { NVIDIA, requestsOf } from "@remuda/core/workload";
import type { DeviceBackend, InventoryCard } from "../backend.ts";
import type { Report } from "../report.ts";

const MOST_CARDS = 256;

/** NVIDIA's own device plugin, with the labels of GPU feature discovery. */
export const stock: DeviceBackend = {
  source: "Stock",
  manages: ({ node }) => allocatableGpus(node) > 0,
  readCards: ({ node, devices }) => stockReport(node, devices),
  addUnbooked: addByCount,
};

/** Nothing says which cards a pod has, so it is counted from the last card down, as bookings start from the first. */
function addByCount(cards: readonly InventoryCard[], pods: readonly Pod[]): undefined {
  const vacant = cards.filter(({ holds }) => holds.length === 0).sort((a, b) => Number(a.healthy) - Number(b.healthy));
  const units = vacant.flatMap((card) => Array.from({ length: Math.min(card.slots, 100) }, () => card));
  for (const pod of pods) {
    const count = requestsOf(pod)[NVIDIA.count] ?? 0;
    for (const card of count > 0 ? units.splice(-count) : []) {
      const [memoryMiB, cores] = [Math.floor(card.memoryMiB / card.slots), Math.floor(100 / card.slots)];
      card.unbooked.push({ name: keyOf(pod.metadata), memoryMiB, cores });
    }
  }
}

export function allocatableGpus(node: Node): number {
  return toUnits(node.status?.allocatable?.[NVIDIA.count] ?? 0);
}

function stockName(node: string, index: number): string {
  return `${node.length > 240 ? `${node.slice(0, 230)}x-${nameSuffix(node)}` : node}-gpu-${index}`;
}

/**
 * The stock plugin gives a count and no identities, so cards are named by ordinal. When fewer are allocatable than
 * exist, those that nothing holds are taken as the unhealthy ones, which keeps the count of free cards true.
 */
function stockReport(node: Node, devices: readonly GpuDevice[]): Report {
  const label = (name: string): string | undefined => node.metadata.labels?.[`nvidia.com/gpu.${name}`];
  const figure = (name: string): number => (/^\d{1,9}$/.test(label(name) ?? "") ? Number(label(name)) : 0);
  const replicas = Math.max(figure("replicas"), 1);
  const working = Math.floor(allocatableGpus(node) / replicas);

  const known = new Map(devices.map(({ metadata, status }) => [metadata.name, status]));
  const held = devices.filter(({ status }) => status?.source === "Stock" && status.holds?.length);
  const count = Math.max(figure("count"), working, ...held.map(({ status }) => (status?.index ?? 0) + 1));
  const cards = Array.from({ length: Math.min(count, MOST_CARDS) }, (_, index) => ({
    name: stockName(node.metadata.name, index),
    index,
    type: label("product") ?? "",
    slots: replicas,
    memoryMiB: figure("memory"),
    cores: 100,
    numa: 0,
    healthy: true,
  }));

  // Those that were unhealthy before come first, and those that are held come last.
  const rank = ({ name }: { name: string }): number =>
    known.get(name)?.holds?.length ? 2 : known.get(name)?.state === "Unhealthy" ? 0 : 1;
  const ranked = cards.toSorted((a, b) => rank(a) - rank(b) || b.index - a.index);
  for (const card of ranked.slice(0, Math.max(cards.length - working, 0))) card.healthy = false;
  return { cards, unbookable: replicas > 1 ? "its cards are time-sliced" : undefined };
}
