import { type EventFilter, type RemudaEvent, remudaEvent } from "@remuda/core/events";
import { isNotFound, type Kube, type ListOptions } from "@remuda/core/kube";
import { EventLog, type KubeObject, oncePerObject, RECORD_UNTIL } from "@remuda/core/resources";
import { type Watching, watchObjects } from "./watching.ts";

export type HistoryFilter = EventFilter & { since: Date };

/** The events in the EventLogs that match, oldest first and each once, and the gaps that may have hidden others. */
export async function readEventLogs(
  kube: Kube,
  filter: HistoryFilter,
): Promise<{ events: RemudaEvent[]; gaps: RemudaEvent[] }> {
  const { items } = await kube
    .client(EventLog)
    .list({ ...selection(filter), pageSize: 50 })
    .catch((error: unknown) => {
      throw isNotFound(error)
        ? new Error("the cluster has no EventLog CRD; have deploy/crds applied, or set NATS_URL")
        : error;
    });
  const all = [...new Map(eventsIn(items).map((event) => [event.id, event])).values()];
  const gaps = all.filter((event) => matches(event, { type: "gap", since: filter.since }));
  return { events: all.filter((event) => matches(event, filter)), gaps };
}

/** The same events, and then each new one, until the signal aborts. */
export async function* followEventLogs(
  kube: Kube,
  filter: HistoryFilter,
  watching: Watching,
): AsyncGenerator<RemudaEvent> {
  const read = new WeakSet<KubeObject>();
  const shown = new Map<string, number>();
  for await (const pages of watchObjects(kube, [{ kind: EventLog, ...selection(filter) }], watching)) {
    const changed = pages
      .filter((page) => !read.has(page))
      .flatMap((page) => {
        read.add(page);
        const { metadata, spec } = EventLog.schema.parse(page);
        const before = shown.get(metadata.uid) ?? 0;
        shown.set(metadata.uid, spec.events.length);
        return [{ ...page, spec: { events: spec.events.slice(before) } }];
      });
    yield* eventsIn(changed).filter((event) => matches(event, filter));
  }
}

function selection({ namespace, since }: HistoryFilter): ListOptions {
  const seconds = Math.floor(since.getTime() / 1000);
  return { namespace, labelSelector: seconds > 0 ? `${RECORD_UNTIL}>${seconds - 1}` : undefined };
}

const eventsOfPage = oncePerObject(({ spec }: EventLog) =>
  spec.events.flatMap((event) => remudaEvent.safeParse(event).data ?? []),
);

/** Pages are numbered in the order of writing, which decides among the events of one second. */
function eventsIn(pages: readonly EventLog[]): RemudaEvent[] {
  return pages
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .flatMap(eventsOfPage)
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

function matches({ time, data }: RemudaEvent, { kind, name, type, since }: HistoryFilter): boolean {
  if (Date.parse(time) < since.getTime() || (data.type === "gap") !== (type === "gap")) return false;
  return (
    (!kind || kind.toLowerCase() === data.kind.toLowerCase()) &&
    (!name || name === data.name) &&
    (!type || type === data.type)
  );
}
