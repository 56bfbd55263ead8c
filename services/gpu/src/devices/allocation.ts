import { keyOf, type Pod } from "@remuda/core/resources";
import type { InventoryCard } from "./backend.ts";
import type { Portion } from "./report.ts";

export interface Allocated extends Portion {
  uuid: string;
}

/** HAMi's and Volcano's format: `uuid,NVIDIA,MiB,cores:` for each card, and `;` after each container. */
export function encodeAllocation(containers: readonly (readonly Allocated[])[]): string {
  const entry = ({ uuid, memoryMiB, cores }: Allocated): string => `${uuid},NVIDIA,${memoryMiB},${cores}:`;
  return containers.map((cards) => `${cards.map(entry).join("")};`).join("");
}

export function decodeAllocation(text: string): Allocated[][] | undefined {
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
      const card = cards.find((each) => each.uuid === uuid.split("[")[0]);
      card?.unbooked.push({ name: keyOf(pod.metadata), pod, memoryMiB: memoryMiB || card.memoryMiB, cores });
    }
  }
  return unknown;
}
