import type { ContainerGpus } from "../resources/index.ts";

/** What a pod needs of one card for as long as it lives. Its memory is the larger of the two figures. */
export interface Seat {
  memoryMiB: number;
  memoryPercent: number;
  cores: number;
  /** Those that use it, one after another. Seats that have a container in common are on different cards. */
  containers: string[];
}

/** Containers that run together each get seats. An init container borrows those of the containers that start after it. */
export function seatsOf(requests: readonly ContainerGpus[]): Seat[] {
  const seats: Seat[] = [];
  const sit = (request: ContainerGpus, vacant: readonly Seat[]): void => {
    for (let i = 0; i < request.count; i++) {
      const seat = vacant[i] ?? { memoryMiB: 0, memoryPercent: 0, cores: 0, containers: [] };
      if (!vacant[i]) seats.push(seat);
      seat.memoryMiB = Math.max(seat.memoryMiB, request.memoryMiB ?? 0);
      seat.memoryPercent = Math.max(seat.memoryPercent, request.memoryPercent ?? 0);
      seat.cores = Math.max(seat.cores, request.cores);
      seat.containers.push(request.container);
    }
  };
  for (const request of requests) if (request.stage !== "init") sit(request, []);

  const running = new Set<string>();
  for (const request of requests) {
    if (request.stage === "sidecar") running.add(request.container);
    if (request.stage !== "init") continue;
    const vacant = seats.filter(({ containers }) => !containers.some((name) => running.has(name)));
    vacant.sort((a, b) => b.memoryPercent - a.memoryPercent || b.memoryMiB - a.memoryMiB);
    sit(request, vacant);
  }
  return seats;
}

type Size = Pick<Seat, "memoryMiB" | "memoryPercent" | "cores">;

export function isWhole({ memoryPercent, cores }: Size): boolean {
  return memoryPercent === 100 && cores === 100;
}

export function memoryOn({ memoryMiB, memoryPercent }: Size, cardMiB: number): number {
  return Math.max(memoryMiB, Math.floor((cardMiB * memoryPercent) / 100));
}

/** The part of a card that a seat counts as: its memory or its compute, whichever is more. */
export function shareOf({ memoryMiB, memoryPercent, cores }: Size, cardMiB?: number): number {
  const memory = memoryMiB === 0 ? 0 : cardMiB ? Math.min(1, memoryMiB / cardMiB) : 1;
  return Math.max(roundGpus(Math.max(memory, memoryPercent / 100, cores / 100)), 0.001);
}

/** Cards are counted in thousandths, so that sums compare exactly. */
export function roundGpus(gpus: number): number {
  return Math.round(gpus * 1000) / 1000;
}
