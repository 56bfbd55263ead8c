import {
  findKind,
  findSweep,
  followEventLogs,
  type HistoryFilter,
  readEventLogs,
  splitTarget,
  sweepNamed,
} from "@remuda/client";
import { EVENT_TYPES, type EventFilter, history, type RemudaEvent, subscribe } from "@remuda/core/events";
import { GpuClaim, GpuDevice, Job, Pod, Service, timestamp, workloadKinds } from "@remuda/core/resources";
import { historyStart, secondsAgo } from "../history.ts";
import { eventLine } from "../output/event-line.ts";
import { note, type Output, toJson, toYaml } from "../output/print.ts";
import { paint, plain } from "../output/text.ts";
import type { Session } from "../session.ts";

interface Options extends Output, EventFilter {
  follow?: boolean;
  since?: number;
}

const KINDS = [...workloadKinds, GpuClaim, GpuDevice, Pod, Service, Job];
/** More than NATS repeats, and few enough to follow for months. */
const REMEMBERED_IDS = 100_000;

export async function events(session: Session, target: string | undefined, options: Options): Promise<void> {
  const sweep = target && (await sweepMeant(session, target));
  const filter = filterOf(session, sweep ? undefined : target, options);
  const since = options.since === undefined ? new Date(0) : secondsAgo(options.since);
  const seen = new Set<string>();
  const show = (event: RemudaEvent): void => {
    if (seen.has(event.id) || (sweep && !isJobOf(sweep, event))) return;
    seen.add(event.id);
    if (seen.size > REMEMBERED_IDS) seen.delete(seen.values().next().value ?? "");
    console.log(format(event, options, !filter.namespace));
  };
  const read = readsNats(session) ? fromNats : fromEventLogs;
  const gaps = await read(session, { ...filter, since }, options.follow ?? false, show);

  if (seen.size === 0)
    note(filter.namespace ? `No events in namespace ${filter.namespace}; -A shows all.` : "No events.");
  // No filter should hide that its answer may be incomplete.
  for (const { id, time, data } of gaps) {
    const concerns = (["kind", "namespace"] as const).every(
      (key) => !filter[key] || !data[key] || filter[key] === data[key],
    );
    if (concerns && !seen.has(id)) note(`Changes to ${data.kind} objects before ${time} may have been missed.`);
  }
}

function readsNats(session: Session): boolean {
  return Boolean(session.natsUrl) || !session.hasCluster;
}

/** `sweep/NAME` may have gone. A name by itself is a sweep's only if the API server shows one of its jobs. */
async function sweepMeant(session: Session, target: string): Promise<string | undefined> {
  if (target.includes("/")) return sweepNamed(target);
  const [, name] = kindAndName(target);
  if (!name || readsNats(session) || !session.namespace) return undefined;
  return (await findSweep(session.kube, session.namespace, name, { cached: true }))?.sweep;
}

/** An event has no labels, so the jobs of a sweep are known by their names. */
function isJobOf(sweep: string, { data }: RemudaEvent): boolean {
  return data.name?.match(/^(.+)-\d+$/)?.[1] === sweep && workloadKinds.some(({ kind }) => kind === data.kind);
}

/** Shows each event that matches, and gives the gaps in the same time. */
type Reader = (
  session: Session,
  filter: HistoryFilter,
  follow: boolean,
  show: (event: RemudaEvent) => void,
) => Promise<RemudaEvent[]>;

const fromNats: Reader = async (session, filter, follow, show) => {
  const bus = await session.bus();
  await historyStart(bus);
  if (follow) await subscribe(bus, filter, show);
  for await (const event of history(bus, filter)) show(event);
  const gaps: RemudaEvent[] = [];
  for await (const gap of history(bus, { type: "gap", since: filter.since })) gaps.push(gap);
  return gaps;
};

const fromEventLogs: Reader = async ({ kube, namespace }, asked, follow, show) => {
  if (asked.kind === GpuDevice.kind)
    throw new Error("the events of cards belong to no namespace, and are only on NATS; set NATS_URL");
  const filter = { ...asked, namespace };
  const watching = { signal: new AbortController().signal, notify: note };
  if (follow) for await (const event of followEventLogs(kube, filter, watching)) show(event);
  const { events: all, gaps } = await readEventLogs(kube, filter);
  all.forEach(show);
  return gaps;
};

function filterOf(session: Session, target: string | undefined, options: Options): EventFilter {
  const [kindName = options.kind, name = options.name] = target ? kindAndName(target) : [];
  const kind = kindName ? findKind(kindName, KINDS) : undefined;
  const type = options.type?.toLowerCase();
  if (type && !EVENT_TYPES.some((each) => each === type)) {
    throw new Error(`--type: "${options.type}" is not one of ${EVENT_TYPES.join(", ")}`);
  }
  if (type === "gap") return { type };
  return { kind: kind?.kind, namespace: kind?.namespaced === false ? undefined : session.namespace, name, type };
}

/** A word by itself is a kind if one has that name. It may be that of a workload that has gone, so it is not looked up. */
function kindAndName(target: string): [kind: string | undefined, name: string | undefined] {
  try {
    return target.includes("/") ? splitTarget(target) : [findKind(target, KINDS).kind, undefined];
  } catch {
    return [undefined, target];
  }
}

function format(event: RemudaEvent, { output }: Output, withNamespace: boolean): string {
  if (output === "json") return toJson(event);
  if (output === "yaml") return `---\n${toYaml(event)}`;
  const id = output === "wide" ? `  ${paint("dim", plain(event.id))}` : "";
  return `${paint("dim", timestamp(new Date(event.time)))}  ${eventLine(event, withNamespace)}${id}`;
}
