import { type GpuDevice, type Node, nameSuffix, toUnits } from "@remuda/core/resources";
import { NVIDIA } from "@remuda/core/workload";
import type { Report } from "./report.ts";

const MOST_CARDS = 256;

export function allocatableGpus(node: Node): number {
  return toUnits(node.status?.allocatable?.[NVIDIA.count] ?? 0);
}

function stockName(node: string, index: number): string {
  return `${node.length > 240 ? `${node.slice(0, 230)}x-${nameSuffix(node)}` : node}-gpu-${index}`;
}

/**
 * The stock plugin gives a count and no identities, so cards are named by ordinal. When fewer are allocatable than
 * exist, the blame goes to those that nothing holds, which keeps the count of free cards true.
 */
export function stockReport(node: Node, devices: readonly GpuDevice[]): Report {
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

  const innocence = ({ name }: { name: string }): number =>
    known.get(name)?.holds?.length ? 2 : known.get(name)?.state === "Unhealthy" ? 0 : 1;
  const suspects = cards.toSorted((a, b) => innocence(a) - innocence(b) || b.index - a.index);
  for (const card of suspects.slice(0, Math.max(cards.length - working, 0))) card.healthy = false;
  return { source: "Stock", cards, unbookable: replicas > 1 ? "its cards are time-sliced" : undefined };
}
