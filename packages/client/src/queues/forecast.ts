import { type NodePool, type QueueView, sumBy } from "@remuda/core/resources";
import type { PodDemand } from "./demand.ts";

export interface Forecast {
  /** `unknown` where the namespace has no queue to ask. */
  starts: "now" | "later" | "never" | "unknown";
  gpus: number;
  message: string;
}

/** Whether a gang would start, from its queue's quota and the nodes' cards. CPU, memory, taints and preemption are left out. */
export function forecast(demand: readonly PodDemand[], view: QueueView | undefined): Forecast {
  const gpus = sumBy(demand, (pods) => pods.count * pods.gpus);
  const says = (starts: Forecast["starts"], message: string): Forecast => ({ starts, gpus, message });
  if (gpus === 0) return says("now", "it asks for no GPU, so it would wait in no queue");
  if (!view)
    return says("unknown", "no GpuQueue is known for this namespace, so kube-scheduler would decide when it starts");

  const { limit = Infinity, used, waiting, waitingGpus, pools } = view.spec;
  const queue = `queue ${view.metadata.name}`;
  const needs = `it needs ${gpus} GPU${gpus === 1 ? "" : "s"}`;
  if (gpus > limit) return says("never", `it would never start: ${needs}, and ${queue} has a limit of ${limit}`);
  if (!fits(demand, pools, "cards"))
    return says("never", `it would not fit the cluster's nodes even if they were empty: ${offer(pools)}`);

  const startsAt = view.spec.waiters.at(-1)?.startsAt;
  const last = startsAt ? `, and the last is expected to start at ${startsAt}` : "";
  const behind =
    waiting > 0 ? `; ${waiting} already wait${waiting === 1 ? "s" : ""} for ${waitingGpus} GPUs${last}` : "";
  if (used + gpus > limit)
    return says("later", `it fits, and would wait: ${needs}, and ${queue} holds ${used} of its ${limit}${behind}`);
  if (!fits(demand, pools, "free"))
    return says("later", `it fits, and would wait: ${needs}, and too few are free${behind}`);
  if (waiting > 0) return says("later", `it fits the free GPUs, which may be held for work ahead of it${behind}`);
  return says("now", `it fits, and would start now: ${needs}, which ${queue} and the nodes have free`);
}

/** Places the largest pods first, each on the first node with room. */
function fits(demand: readonly PodDemand[], pools: readonly NodePool[], room: "cards" | "free"): boolean {
  const nodes = pools.flatMap((pool) =>
    Array.from({ length: pool.nodes }, () => ({ model: pool.model ?? "", left: pool[room] })),
  );
  return demand
    .filter(({ gpus }) => gpus > 0)
    .toSorted((a, b) => b.gpus - a.gpus)
    .every(({ count, gpus, models }) => {
      // Shares do not span cards: three of 0.6 need three cards.
      const size = gpus < 1 ? 1 / Math.floor(1 / gpus + 1e-9) : gpus;
      let left = count;
      for (const node of nodes) {
        if (models && !models.some((model) => node.model.toLowerCase().includes(model.toLowerCase()))) continue;
        const placed = Math.min(left, Math.floor(node.left / size + 1e-9));
        node.left -= placed * size;
        left -= placed;
      }
      return left === 0;
    });
}

function offer(pools: readonly NodePool[]): string {
  const sizes = new Map<string, number>();
  for (const { cards, model = "GPUs", nodes } of pools)
    sizes.set(`${cards} ${model}`, (sizes.get(`${cards} ${model}`) ?? 0) + nodes);
  const listed = [...sizes].map(([size, nodes]) => `${nodes} with ${size}`);
  return listed.length > 0 ? `it has ${listed.join(", ")}` : "none has GPUs";
}
