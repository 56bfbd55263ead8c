import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import { GpuQueue, groupBy, QueueView, type Waiter } from "@remuda/core/resources";
import { listObjects } from "../reading.ts";

export interface QueueReport {
  name: string;
  guaranteed: number;
  limit: number | undefined;
  used: number;
  /** The part of `used` above the guarantee. */
  borrowed: number;
  /** What it comes to hold if all busy queues want more. Known of a queue that has namespaces. */
  fairShare: number | undefined;
  admitted: number;
  waiting: number;
  waitingGpus: number;
  /** In order. Only those in a namespace that was asked for have a name. */
  waiters: (Waiter & { namespace?: string | undefined })[];
}

/** The queue that a namespace draws on, if it has one and the user may read it. */
export async function queueViewOf(kube: Kube, namespace: string): Promise<QueueView | undefined> {
  return (await listObjects(kube, QueueView, { namespace }).catch(ignore(isForbidden)))?.[0];
}

/** Every queue for a user who may list GpuQueues, and otherwise that of the namespace. Undefined is every namespace. */
export async function listQueues(kube: Kube, namespace: string | undefined): Promise<QueueReport[]> {
  const queues = await listObjects(kube, GpuQueue).catch(ignore(isForbidden));
  const everyView = queues && (await listObjects(kube, QueueView).catch(ignore(isForbidden)));
  const views = groupBy(
    everyView ?? (await listObjects(kube, QueueView, { namespace })),
    ({ metadata }) => metadata.name,
  );
  const figures = queues
    ? queues.map(({ metadata, spec, status }) => ({ name: metadata.name, ...spec, ...status }))
    : [...views].map(([name, [view]]) => ({ name, ...view?.spec }));
  return figures.map(({ name, guaranteed = 0, limit, used = 0, admitted = 0, waiting = 0, waitingGpus = 0 }) => {
    const borrowed = Math.max(used - guaranteed, 0);
    return {
      name,
      guaranteed,
      limit,
      used,
      borrowed,
      fairShare: views.get(name)?.[0]?.spec.fairShare,
      admitted,
      waiting,
      waitingGpus,
      waiters: waitersIn(views.get(name) ?? []),
    };
  });
}

/** Each view lists the whole queue, and names its own namespace's part. */
function waitersIn(views: readonly QueueView[]): QueueReport["waiters"] {
  const all = views.flatMap(({ metadata: { namespace }, spec }) =>
    spec.waiters.map((each) => (each.claim ? { ...each, namespace } : each)),
  );
  return [...groupBy(all, ({ position }) => position).values()]
    .flatMap((same) => same.find(({ claim }) => claim) ?? same.slice(0, 1))
    .sort((a, b) => a.position - b.position);
}

export interface Place extends Pick<Waiter, "startsAt" | "unknown"> {
  position: number;
  waiting: number;
}

/** Where a workload of the view's own namespace stands, given as `kind/name`. */
export function placeIn(view: QueueView | undefined, workload: string): Place | undefined {
  const { position, startsAt, unknown } = view?.spec.waiters.find((each) => each.workload === workload) ?? {};
  return view && position ? { position, waiting: Math.max(view.spec.waiting, position), startsAt, unknown } : undefined;
}
