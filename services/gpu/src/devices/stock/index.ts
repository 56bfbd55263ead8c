import type { Labels } from "@remuda/core/resources";
import { keyOf, type Node, type Pod, toUnits } from "@remuda/core/resources";
import { MIG_SLICES, migSlicesOf, NVIDIA, type Requests, requestsOf, SHARED_GPU } from "@remuda/core/workload";
import type { DeviceBackend, InventoryCard, NodeFacts } from "../backend.ts";
import { MOST_CARDS, ordinalName, type Report, type Reported } from "../report.ts";
import { type CardLabels, cardLabels } from "./labels.ts";

/** NVIDIA's own device plugin, with the labels of GPU feature discovery or of a cloud. */
export const stock: DeviceBackend = {
  source: "Stock",
  manages: ({ node }) => allocatableGpus(node) > 0,
  readCards: stockReport,
  addUnbooked: addByCount,
};

/** Nothing says which cards a pod has, so it is counted from the last card down, as bookings start from the first. */
function addByCount(cards: readonly InventoryCard[], pods: readonly Pod[]): undefined {
  const vacant = cards
    .filter(({ holds, closed }) => holds.length === 0 && !closed)
    .sort((a, b) => Number(a.healthy) - Number(b.healthy));
  for (const pod of pods) {
    const count = requestsOf(pod)[NVIDIA.count] ?? 0;
    for (const card of count > 0 ? vacant.splice(-count) : [])
      card.unbooked.push({ name: keyOf(pod.metadata), memoryMiB: card.memoryMiB, cores: 100 });
  }
}

export function allocatableGpus(node: Node): number {
  return toUnits(node.status?.allocatable?.[NVIDIA.count] ?? 0);
}

/** What a unit of each MIG profile that a node offers is of a card. The A30 has 4 compute slices, and the rest 7. */
function migProfilesOf(allocatable: Labels, model: string, replicas: number): Requests {
  const slices = /\bA30\b/.test(model) ? 4 : MIG_SLICES;
  const offered = Object.keys(allocatable).filter((name) => migSlicesOf(name) && toUnits(allocatable[name] ?? 0) > 0);
  return Object.fromEntries(
    offered.map((name) => [name, (migSlicesOf(name) ?? 0) / slices / (name.endsWith(".shared") ? replicas : 1)]),
  );
}

/** How many units of `nvidia.com/gpu` each card is. */
function slotsOf({ count, replicas }: CardLabels, allocatable: number, capacity: number, hasRenamed: boolean): number {
  // The plugin may begin to offer time slices before feature discovery says so.
  if (count > 0 && allocatable > count && capacity % count === 0) return Math.max(capacity / count, replicas);
  return hasRenamed ? 1 : Math.max(replicas, 1);
}

/**
 * The stock plugin gives a count and no identities, so cards are named by ordinal. When fewer are allocatable than
 * exist, those that nothing holds are taken as the unhealthy ones, which keeps the count of free cards true.
 */
function stockReport({ node, devices, members }: NodeFacts): Report {
  const labels = cardLabels(node.metadata.labels);
  const { allocatable = {}, capacity = allocatable } = node.status ?? {};
  const units = (amounts: Labels, name: string): number => toUnits(amounts[name] ?? 0);

  // 1. Count the cards of each sort. Shared ones that are renamed leave `nvidia.com/gpu` to whole cards.
  const replicas = Math.max(labels.replicas, 1);
  const slots = slotsOf(labels, allocatableGpus(node), units(capacity, NVIDIA.count), units(capacity, SHARED_GPU) > 0);
  const working = Math.floor(allocatableGpus(node) / slots);
  const held = new Set(members.flatMap(({ member }) => member.cards ?? []));
  const highest = Math.max(0, ...[...held].map((name) => Number(/-gpu-(\d+)$/.exec(name)?.[1] ?? -1) + 1));
  // When the plugin renames its cards, the kubelet keeps the old name's capacity for five minutes. That is no more cards.
  const installed = labels.count || MOST_CARDS;
  const workingRenamed = Math.floor(units(allocatable, SHARED_GPU) / replicas);
  const atMost = (cards: number, room: number): number => Math.min(Math.floor(cards), room);
  const plain = Math.max(atMost(units(capacity, NVIDIA.count) / slots, installed - workingRenamed), working, highest);
  const renamed = Math.max(atMost(units(capacity, SHARED_GPU) / replicas, installed - plain), 0);
  const profiles = migProfilesOf(allocatable, labels.model, replicas);
  const hasMig = Object.keys(profiles).length > 0;
  const offersNone = working === 0 && !hasMig && units(allocatable, SHARED_GPU) === 0;
  // With no count in its labels, only the devices remember the cards of a node that has lost its plugin.
  const remembered = offersNone ? devices.filter(({ status }) => status?.source === "Stock").length : 0;
  const count = Math.min(Math.max(labels.count, plain + renamed, remembered), MOST_CARDS);

  const cards = Array.from({ length: count }, (_, index): Reported => {
    const name = ordinalName(node.metadata.name, index);
    return { name, index, type: labels.model, slots, memoryMiB: labels.memoryMiB, cores: 100, numa: 0, healthy: true };
  });

  // 2. Close the last ones, if they are offered under other names.
  for (const card of cards.slice(plain, plain + renamed)) {
    const healthy = (card.index - plain + 1) * replicas <= units(allocatable, SHARED_GPU);
    Object.assign(card, { closed: true, healthy, slots: replicas, countedAs: [SHARED_GPU] });
  }
  if (hasMig)
    for (const card of cards.slice(plain + renamed))
      Object.assign(card, { closed: true, countedAs: Object.keys(profiles) });

  // 3. Of the rest, those with a known fault are blamed first, then those that were unhealthy before, and those that are held last.
  const wasUnhealthy = new Set(
    devices.filter(({ status }) => status?.state === "Unhealthy").map(({ metadata }) => metadata.name),
  );
  const faulty = new Set(devices.filter(({ status }) => status?.fault).map(({ metadata }) => metadata.name));
  const rank = ({ name }: Reported): number =>
    faulty.has(name) ? -1 : held.has(name) ? 2 : wasUnhealthy.has(name) ? 0 : 1;
  const open = cards.filter(({ closed }) => !closed).sort((a, b) => rank(a) - rank(b) || b.index - a.index);
  for (const card of open.slice(0, Math.max(open.length - working, 0))) card.healthy = false;

  // 4. Close those too if each is offered as several units.
  if (slots > 1) for (const card of open) Object.assign(card, { closed: true, countedAs: [NVIDIA.count] });

  const isKnown = Object.keys(capacity).some((name) => name.startsWith("nvidia.com/") && units(capacity, name) > 0);
  return {
    cards,
    offersNoCard: working === 0 || slots > 1,
    gpusPerUnit: {
      ...profiles,
      ...(renamed > 0 && { [SHARED_GPU]: 1 / replicas }),
      ...(slots > 1 && { [NVIDIA.count]: 1 / slots }),
    },
    timeSliced: slots > 1 && working > 0,
    pluginDown: offersNone ? (isKnown ? "silent" : "absent") : undefined,
  };
}
