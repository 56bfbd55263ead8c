import {
  type GpuDevice,
  type GpuQueue,
  groupBy,
  type NodePool,
  type QueueView,
  sameJson,
  type Waiter,
} from "@remuda/core/resources";

/** A claim that waits, with what its own namespace may know of it. */
export interface Standing extends Pick<Waiter, "startsAt" | "unknown"> {
  namespace: string | undefined;
  claim: string;
  workload: string;
  position: number;
  gpus: number;
}

const LISTED = { first: 100, own: 500 };
/** An estimate moves with every change, and is written again only when it has moved this far. */
const ESTIMATE_MS = 300_000;

/** Whether a stored view says all that a new one does. */
export function isUpToDate(stored: QueueView["spec"] | undefined, view: QueueView["spec"]): boolean {
  const waiters = view.waiters.map((waiter, i) => {
    const startsAt = stored?.waiters[i]?.startsAt;
    const isClose = Math.abs(Date.parse(startsAt ?? "") - Date.parse(waiter.startsAt ?? "")) < ESTIMATE_MS;
    return isClose ? { ...waiter, startsAt } : waiter;
  });
  return sameJson(stored, { ...view, waiters });
}

/** What one namespace may see of its queue. Of another namespace's claims it gets the place and the size. */
export function viewOf(
  namespace: string,
  { spec, status }: GpuQueue,
  standings: readonly Standing[],
  cluster: Pick<QueueView["spec"], "pools" | "fairShare">,
): QueueView["spec"] {
  const { used = 0, admitted = 0, waiting = 0, waitingGpus = 0 } = status ?? {};
  const inOrder = standings.toSorted((a, b) => a.position - b.position);
  const own = new Set(inOrder.filter((each) => each.namespace === namespace).slice(0, LISTED.own));
  const waiters = inOrder
    .filter((each, i) => i < LISTED.first || i === inOrder.length - 1 || own.has(each))
    .map(({ position, gpus, startsAt, claim, workload, unknown, ...owner }) => ({
      position,
      gpus,
      startsAt,
      ...(owner.namespace === namespace && { claim, workload, unknown }),
    }));
  return {
    guaranteed: spec.guaranteed ?? 0,
    limit: spec.limit,
    used,
    admitted,
    waiting,
    waitingGpus,
    waiters,
    ...cluster,
  };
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
