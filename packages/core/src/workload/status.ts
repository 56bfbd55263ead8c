import type { StatusOf } from "../kube/index.ts";
import { advance, type LifecycleUpdate } from "../resources/index.ts";
import type { StatusUpdate, Workload } from "./contract.ts";

/** A workload's place in its queue. It has a phase only while the workload must wait. */
type QueuePlace = Partial<LifecycleUpdate>;

/** The place that a workload's status already shows, for a reconcile that did not get as far as its claim. */
export function storedPlace({ status }: Workload): QueuePlace {
  const { phase, queue, gpus } = status?.lifecycle ?? {};
  return { queue, gpus, ...(phase === "Queued" && { phase }) };
}

/**
 * The status that an update leads to. Of the reasons for a phase, a problem comes first, then the queue's, then the
 * kind's own. With no `place`, a workload stays in the queue that it was in, unless it is suspended.
 */
export function statusAfter<T extends Workload>(
  workload: T,
  { status, problem, ...own }: StatusUpdate<T>,
  now: Date,
  place?: QueuePlace,
): StatusOf<T> {
  const before = workload.status?.lifecycle;
  const kept = place || own.phase === "Suspended" ? {} : { queue: before?.queue, gpus: before?.gpus };
  const phase = own.phase ?? (before?.phase === "Running" || before?.phase === "Suspended" ? before.phase : "Pending");
  // One that is admitted before its first status has still been through the queue.
  const previous = before ?? (place?.admitted ? advance(undefined, { phase: "Queued" }, now) : undefined);
  const lifecycle = advance(previous, { ...kept, ...own, phase, ...place, ...problem }, now);
  // A kind's status is its own fields and the lifecycle.
  return { ...(status ? status(lifecycle) : workload.status), lifecycle } as StatusOf<T>;
}
