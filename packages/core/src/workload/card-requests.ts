import type { ContainerGpus } from "../resources/index.ts";

/** What a pod needs of one card for as long as it lives. Its memory is the larger of the two figures. */
export interface CardRequest {
  memoryMiB: number;
  memoryPercent: number;
  cores: number;
  /** The containers that use it, one after another. Requests that have a container in common need different cards. */
  containers: string[];
}

/**
 * One request for each card of each container that runs for the pod's life. An init container adds none where it can
 * reuse those of containers that start after it.
 */
export function cardRequestsOf(containers: readonly ContainerGpus[]): CardRequest[] {
  const requests: CardRequest[] = [];
  const add = (gpus: ContainerGpus, reusable: readonly CardRequest[]): void => {
    for (let i = 0; i < gpus.count; i++) {
      const request = reusable[i] ?? { memoryMiB: 0, memoryPercent: 0, cores: 0, containers: [] };
      if (!reusable[i]) requests.push(request);
      request.memoryMiB = Math.max(request.memoryMiB, gpus.memoryMiB ?? 0);
      request.memoryPercent = Math.max(request.memoryPercent, gpus.memoryPercent ?? 0);
      request.cores = Math.max(request.cores, gpus.cores);
      request.containers.push(gpus.container);
    }
  };
  for (const gpus of containers) if (gpus.stage !== "init") add(gpus, []);

  const running = new Set<string>();
  for (const gpus of containers) {
    if (gpus.stage === "sidecar") running.add(gpus.container);
    if (gpus.stage !== "init") continue;
    const reusable = requests.filter((request) => !request.containers.some((name) => running.has(name)));
    reusable.sort((a, b) => b.memoryPercent - a.memoryPercent || b.memoryMiB - a.memoryMiB);
    add(gpus, reusable);
  }
  return requests;
}

type Size = Pick<CardRequest, "memoryMiB" | "memoryPercent" | "cores">;

export function isWhole({ memoryPercent, cores }: Size): boolean {
  return memoryPercent === 100 && cores === 100;
}

export function memoryOn({ memoryMiB, memoryPercent }: Size, cardMiB: number): number {
  return Math.max(memoryMiB, Math.floor((cardMiB * memoryPercent) / 100));
}

/** The part of a card that a request counts as: its memory or its compute, whichever is more. */
export function shareOf({ memoryMiB, memoryPercent, cores }: Size, cardMiB?: number): number {
  const memory = memoryMiB === 0 ? 0 : cardMiB ? Math.min(1, memoryMiB / cardMiB) : 1;
  return Math.max(roundGpus(Math.max(memory, memoryPercent / 100, cores / 100)), 0.001);
}

/** Cards are counted in thousandths, so that sums compare exactly. */
export function roundGpus(gpus: number): number {
  return Math.round(gpus * 1000) / 1000;
}
