import type { RayCluster } from "@remuda/core/resources";
import { MOST_WORKERS } from "./limits.ts";

// For each replica index of a group, status records how many replicas have had that index: its incarnations. Pod names
// follow from that count, so a create that is repeated meets AlreadyExists, and a dead pod's name is never used again.

/** A group may have any name, `constructor` included. */
export function historyOf({ status }: RayCluster, group: string): number[] {
  const { incarnations = {} } = status ?? {};
  return Object.hasOwn(incarnations, group) ? decodeIncarnations(incarnations[group]) : [];
}

/** `1x3,2x1` is `[1, 1, 1, 2]`. Whatever is not of that form counts as no history. */
export function decodeIncarnations(text: string | undefined): number[] {
  const counts: number[] = [];
  for (const run of text?.split(",") ?? []) {
    const [, count, length] = /^(\d{1,9})x(\d{1,5})$/.exec(run) ?? [];
    if (count === undefined || counts.length + Number(length) > 2 * MOST_WORKERS) return [];
    for (let i = 0; i < Number(length); i++) counts.push(Number(count));
  }
  return counts;
}

export function encodeIncarnations(counts: readonly (number | undefined)[]): string {
  const runs: { count: number; length: number }[] = [];
  for (const count of counts) {
    const last = runs.at(-1);
    if (last?.count === (count ?? 0)) last.length++;
    else runs.push({ count: count ?? 0, length: 1 });
  }
  return runs.map(({ count, length }) => `${count}x${length}`).join(",");
}
