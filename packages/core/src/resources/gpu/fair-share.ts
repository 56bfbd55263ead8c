import { sumBy } from "../collections.ts";
import type { GpuQueue } from "./queue.ts";

/**
 * The cards that a queue comes to hold if it and its busy siblings all want more: its guarantee, and its weight's part of
 * what their guarantees leave of the parent's share, or of the cluster's `cards`.
 */
export function fairShareOf(queue: GpuQueue, queues: readonly GpuQueue[], cards: number): number {
  const parentOf = ({ spec }: GpuQueue): GpuQueue | undefined =>
    queues.find(({ metadata }) => metadata.name === spec.parent);
  const path = [queue];
  for (let next = parentOf(queue); next && !path.includes(next); next = parentOf(next)) path.unshift(next);

  return path.reduce((available, own) => {
    const isBusy = ({ status }: GpuQueue): boolean => Boolean(status?.used || status?.waiting);
    const rivals = queues.filter((each) => each === own || (parentOf(each) === parentOf(own) && isBusy(each)));
    const spare = Math.max(available - sumBy(rivals, ({ spec }) => spec.guaranteed ?? 0), 0);
    const weights = sumBy(rivals, ({ spec }) => spec.weight ?? 1);
    const { guaranteed = 0, weight = 1, limit = Infinity } = own.spec;
    const part = weights > 0 ? weight / weights : 1 / rivals.length;
    return Math.round(10 * Math.min(guaranteed + spare * part, limit, available)) / 10;
  }, cards);
}
