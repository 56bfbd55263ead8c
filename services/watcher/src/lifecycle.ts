import { CLAIM_EVENTS, DEVICE_EVENTS, type EventType, type RemudaEvent, toEvent } from "@remuda/core/events";
import {
  controllerOf,
  type Kind,
  type KubeObject,
  type Lifecycle,
  lifecycleOf,
  mirroredKinds,
  timestamp,
  workloadKinds,
} from "@remuda/core/resources";

/** All that events need to know of an object. It holds nothing from the spec. */
export interface Facts {
  namespace?: string | undefined;
  name: string;
  uid: string;
  createdAt?: string | undefined;
  owner?: { kind: string; name: string; uid: string } | undefined;
  lifecycle?: Lifecycle | undefined;
}

/** The events that one kind has. */
export interface KindEvents {
  onCreate?: EventType;
  /** Counted in `status.lifecycle`, in the order in which they follow one another. */
  counted: readonly EventType[];
  onDelete(last: Lifecycle | undefined): EventType | undefined;
}

const WORKLOAD: KindEvents = {
  onCreate: "created",
  counted: ["suspended", "resumed", "preempted", "restarted", "queued", "admitted", "running", "succeeded", "failed"],
  onDelete: () => "deleted",
};
const OTHERS: Record<string, KindEvents> = {
  GPUDevice: { onCreate: "added", counted: DEVICE_EVENTS.slice(1, -1), onDelete: () => "removed" },
  GpuClaim: {
    counted: CLAIM_EVENTS,
    onDelete: (last) =>
      last?.counts?.admitted && last.phase !== "Released" && last.phase !== "Queued" ? "released" : undefined,
  },
};

/** A count can be written by anyone who may write status, and must not flood the stream. */
const MOST_OF_A_TYPE = 100;

export function eventsOfKind(kind: Kind): KindEvents | undefined {
  // Any other kind that is watched comes from WORKLOAD_KINDS.
  return workloadKinds.includes(kind) || !mirroredKinds.includes(kind) ? WORKLOAD : OTHERS[kind.kind];
}

export function factsOf(object: KubeObject): Facts {
  const { namespace, name, uid, creationTimestamp } = object.metadata;
  const controller = controllerOf(object);
  const owner = controller && { kind: controller.kind, name: controller.name, uid: controller.uid };
  return { namespace, name, uid, createdAt: creationTimestamp, owner, lifecycle: lifecycleOf(object) };
}

/** What happened to the holder of one name between two observations, in order. Undefined means that there was none. */
export function eventsBetween(
  kind: string,
  eventTypes: KindEvents,
  before: Facts | undefined,
  after: Facts | undefined,
  now: Date,
): RemudaEvent[] {
  const same = before?.uid === after?.uid ? before : undefined;
  const events: RemudaEvent[] = [];
  const add = (facts: Facts, type: EventType, count: number, time = timestamp(now)): void => {
    const { namespace, name, uid, owner, lifecycle } = facts;
    const { phase, reason, message, queue, gpus } = lifecycle ?? {};
    const details = type === eventTypes.onCreate ? { queue, gpus } : { phase, reason, message, queue, gpus };
    const data = { type, kind, namespace, name, uid, owner, ...details };
    events.push(toEvent({ id: `${uid}:${type}:${count}`, service: "watcher", time, data }));
  };

  const deletion = before && !same && eventTypes.onDelete(before.lifecycle);
  if (deletion) add(before, deletion, (before.lifecycle?.counts?.[deletion] ?? 0) + 1);
  if (!after) return events;
  if (!same && eventTypes.onCreate) add(after, eventTypes.onCreate, 1, after.createdAt);

  const { phase = "", since, counts } = after.lifecycle ?? {};
  const entered = phase.toLowerCase();
  const rises = risesBetween(same?.lifecycle?.counts, counts, endingWith(eventTypes.counted, entered));
  const isFresh = since && phase !== same?.lifecycle?.phase && !Number.isNaN(Date.parse(since));
  for (const { type, count } of rises) add(after, type, count, isFresh ? timestamp(new Date(since)) : undefined);
  return events;
}

type Counts = Lifecycle["counts"];
type Rise = { type: EventType; count: number };

/** One entry for each rise of a count. If counts rose by several, their true order is unknown, so they are interleaved. */
function risesBetween(before: Counts, after: Counts, order: readonly EventType[]): Rise[] {
  const rises = order.flatMap((type) => {
    const last = after?.[type] ?? 0;
    const length = Math.min(Math.max(last - (before?.[type] ?? 0), 0), MOST_OF_A_TYPE);
    return Array.from({ length }, (_, roundsAgo) => ({ type, count: last - roundsAgo, roundsAgo }));
  });
  return rises.sort((a, b) => b.roundsAgo - a.roundsAgo);
}

/** The cycle of types, rotated so that the one that tells of the present phase comes last. */
function endingWith(cycle: readonly EventType[], last: string): EventType[] {
  const cut = cycle.findIndex((type) => type === last) + 1;
  return [...cycle.slice(cut), ...cycle.slice(0, cut)];
}

export interface Gap {
  kind: string;
  namespace: string | undefined;
  /** Tells this gap from every other of the same watch, and is the same if it is announced again. */
  mark: string;
  since: string | undefined;
  reason: "WatchExpired" | "MirrorMissing";
}

export function gapEvent({ kind, namespace, mark, since, reason }: Gap, now: Date): RemudaEvent {
  const message = `changes to ${kind} objects may have been missed; events for what their status proves follow`;
  const data = { type: "gap" as const, kind, namespace, since, reason, message };
  return toEvent({ id: `gap:${kind}:${namespace ?? ""}:${mark}`, service: "watcher", time: timestamp(now), data });
}
