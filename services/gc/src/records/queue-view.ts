import { type GpuDevice, type GpuQueue, groupBy, type NodePool, type QueueView } from "@remuda/core/resources";

/** A claim that waits, with what its own namespace may know of it. */
export interface Standing {
  namespace: string | undefined;
  claim: string;
  workload: string;
  position: number;
  gpus: number;
}

/** What one namespace may see of its queue. Of another namespace's claims it gets the place and the size. */
export function viewOf(
  namespace: string,
  { spec, status }: GpuQueue,
  standings: readonly Standing[],
  pools: NodePool[],
): QueueView["spec"] {
  const { used = 0, admitted = 0, waiting = 0, waitingGpus = 0 } = status ?? {};
  const waiters = standings
    .toSorted((a, b) => a.position - b.position)
    .map(({ position, gpus, claim, workload, ...owner }) => ({
      position,
      gpus,
      ...(owner.namespace === namespace && { claim, workload }),
    }));
  return { guaranteed: spec.guaranteed ?? 0, limit: spec.limit, used, admitted, waiting, waitingGpus, waiters, pools };
}

export function poolsOf(devices: readonly GpuDevice[]): NodePool[] {
  const cards = devices.flatMap(({ status }) => status ?? []);
  const nodes = [...groupBy(cards, ({ nodeName, devName }) => `${nodeName} ${devName}`).values()].map((own) => ({
    model: own[0]?.devName,
    cards: own.length,
    free: own.filter(({ state, used, cordoned }) => state === "Healthy" && !used && !cordoned).length,
  }));
  return [...groupBy(nodes, (node) => JSON.stringify(node))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, alike]) => alike.slice(0, 1).map((node) => ({ ...node, nodes: alike.length })));
}
