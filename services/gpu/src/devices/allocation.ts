import { keyOf, type Pod, type PodShape } from "@remuda/core/resources";
import { cardRequestsOf, memoryOn } from "@remuda/core/workload";
import type { InventoryCard } from "./backend.ts";
import type { Portion, Reported } from "./report.ts";

export interface Allocated extends Portion {
  uuid: string;
}

/** What one container gets of a pod's cards, of which there is one for each card request of its shape. */
export function allocatedTo(
  name: string,
  { gpus = [] }: PodShape,
  cards: readonly Pick<Reported, "uuid" | "memoryMiB">[],
): Allocated[] {
  const requests = cardRequestsOf(gpus);
  const { memoryMiB = 0, memoryPercent = 0, cores = 0 } = gpus.find(({ container }) => container === name) ?? {};
  const own = cards.filter((_, i) => requests[i]?.containers.includes(name));
  // The limiter takes 0 MiB for no limit at all.
  return own.map((card) => ({
    uuid: card.uuid ?? "",
    memoryMiB: Math.max(memoryOn({ memoryMiB, memoryPercent, cores }, card.memoryMiB), 1),
    cores,
  }));
}

/** HAMi's and Volcano's format: `uuid,NVIDIA,MiB,cores:` for each card, and `;` after each container. */
export function encodeAllocation(containers: readonly (readonly Allocated[])[]): string {
  const entry = ({ uuid, memoryMiB, cores }: Allocated): string => `${uuid},NVIDIA,${memoryMiB},${cores}:`;
  return containers.map((cards) => `${cards.map(entry).join("")};`).join("");
}

const LONGEST_ALLOCATION = 64 * 1024;

export function decodeAllocation(text: string): Allocated[][] | undefined {
  if (text.length > LONGEST_ALLOCATION) return undefined;
  const containers: Allocated[][] = [];
  for (const container of text.replace(/;$/, "").split(";")) {
    const cards: Allocated[] = [];
    for (const entry of container.split(":").filter(Boolean)) {
      const [, uuid, memory, cores] = /^([^,]*),[^,]*,(\d{1,9}),(\d{1,3})(?:,.*)?$/.exec(entry) ?? [];
      if (uuid === undefined) return undefined;
      if (uuid) cards.push({ uuid, memoryMiB: Number(memory), cores: Number(cores) });
    }
    containers.push(cards);
  }
  return containers;
}

/** What a pod takes of each card at its peak. Older plugins list no init containers. */
export function peakOf({ spec }: Pod, containers: readonly (readonly Allocated[])[]): Allocated[] {
  const inits = containers.length > spec.containers.length ? (spec.initContainers ?? []) : [];
  const running = new Map<string, Allocated>();
  const peak = new Map<string, Allocated>();
  for (const [index, cards] of containers.entries()) {
    for (const { uuid, memoryMiB, cores } of cards) {
      const [beside, most] = [running.get(uuid), peak.get(uuid)];
      const now = { uuid, memoryMiB: memoryMiB + (beside?.memoryMiB ?? 0), cores: cores + (beside?.cores ?? 0) };
      if (!inits[index] || inits[index].restartPolicy === "Always") running.set(uuid, now);
      const mostMiB = Math.max(now.memoryMiB, most?.memoryMiB ?? 0);
      peak.set(uuid, { uuid, memoryMiB: mostMiB, cores: Math.max(now.cores, most?.cores ?? 0) });
    }
  }
  return [...peak.values()];
}

/** `DeviceBackend.addUnbooked`, for a scheduler that writes each pod's cards into this annotation. */
export function addAnnotatedUses(
  annotation: string,
  cards: readonly InventoryCard[],
  pods: readonly Pod[],
): Pod | undefined {
  let unknown: Pod | undefined;
  for (const pod of pods) {
    const portions = peakOf(pod, decodeAllocation(pod.metadata.annotations?.[annotation] ?? "") ?? []);
    if (portions.length === 0) unknown ??= pod;
    for (const { uuid, memoryMiB, cores } of portions) {
      // A MIG slice is written as its card's UUID and a suffix in brackets.
      const [whole] = uuid.split("[", 1);
      const card = cards.find((each) => each.uuid === whole);
      card?.unbooked.push({ name: keyOf(pod.metadata), pod, memoryMiB: memoryMiB || card.memoryMiB, cores });
    }
  }
  return unknown;
}
