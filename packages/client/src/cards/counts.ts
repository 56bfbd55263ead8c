import { type QueueView, sumBy } from "@remuda/core/resources";
import type { Summary } from "../workloads/summary.ts";
import type { CardUse, MappedNode } from "./map.ts";

/** A share of a card counts as that share, as it does in a queue. */
export type CardCounts = Record<CardUse, number>;

export function countCards(nodes: readonly MappedNode[]): CardCounts {
  const counts = { working: 0, idle: 0, free: 0, out: 0 };
  for (const { cards, cordoned, quarantined } of nodes) {
    for (const { use, used } of cards) {
      const taken = use === "working" || use === "idle" ? Math.min(used, 1) : 1;
      counts[use] += taken;
      counts[cordoned || quarantined ? "out" : "free"] += 1 - taken;
    }
  }
  return counts;
}

/** For a user who may not list cards: those of these workloads, which must not repeat a child, and any free ones. */
export function countOwnCards(rows: readonly Summary[], view: QueueView | undefined): Partial<CardCounts> {
  const running = rows.filter(({ state }) => state === "Running");
  const idle = sumBy(running, ({ gpus, measured }) => (measured?.idleSince ? gpus : 0));
  const free = view && sumBy(view.spec.pools, (pool) => pool.free * pool.nodes);
  return { working: sumBy(running, ({ gpus }) => gpus) - idle, idle, free };
}
