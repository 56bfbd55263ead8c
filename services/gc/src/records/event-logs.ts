import { type Factory, LoopTimer } from "@remuda/core/controller";
import { type Bus, type RemudaEvent, subscribe } from "@remuda/core/events";
import {
  type Client,
  ignore,
  inParallel,
  isNamespaceTerminating,
  isNotFound,
  isTransient,
  type Log,
  scoped,
} from "@remuda/core/kube";
import { EventLog, Namespace, RECORD_UNTIL, RECORD_WRITTEN } from "@remuda/core/resources";
import { type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import { type GcSettings, gcSettings } from "../settings.ts";
import { onceInstalled, whenever } from "./pacing.ts";
import { latest, listServed, pageLabels, pageName, pageNumber, REPLAY_MS, timeOf } from "./pages.ts";

const EVENTS_A_PAGE = 100;
const PAGES_A_NAMESPACE = 50;
const KEPT_MS = 30 * 86_400_000;
const RETRY_MS = 10_000;

/** Copies each namespace's events from NATS into EventLogs there, where Kubernetes RBAC decides who reads them. */
@injectable()
export class EventLogs {
  private readonly client: Client<EventLog>;
  private readonly timer = new LoopTimer();
  /** By namespace. A namespace that has an entry, even an empty one, is told of gaps. */
  private readonly unwritten = new Map<string, RemudaEvent[]>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.settings) private readonly common: CommonSettings,
    @inject(gcSettings) private readonly settings: GcSettings,
  ) {
    this.client = factory.kube.client(EventLog);
  }

  register(): void {
    this.factory.for(Namespace);
    this.factory.whileActive("keeping event logs", (term) =>
      onceInstalled("EventLogs", this.log, term, () => scoped(term, (signal) => this.keep(signal))),
    );
  }

  private async keep(signal: AbortSignal): Promise<void> {
    const { client, common } = this;
    const pages = await listServed(client, common.NAMESPACES, { metadataOnly: true });
    this.unwritten.clear();
    for (const { metadata } of pages) this.unwritten.set(metadata.namespace ?? "", []);
    const since = Math.max(latest(pages, RECORD_UNTIL) - REPLAY_MS, Date.now() - KEPT_MS);
    const recent = await listServed(client, common.NAMESPACES, {
      labelSelector: `${RECORD_WRITTEN}>${Math.floor((since - REPLAY_MS) / 1000)}`,
    });
    const written = new Set(recent.flatMap(({ spec }) => spec.events.map(({ id }) => id)));

    await Promise.all([
      subscribe(this.bus, { since: new Date(since), signal }, (event) => {
        if (!written.has(event.id)) this.take(event);
      }),
      whenever(this.timer, this.settings.GC_RECORD_SECONDS * 1000, signal, async (isHourly) => {
        await inParallel([...this.unwritten], 8, ([namespace, events]) => this.flush(namespace, events));
        if (isHourly) await this.expire();
      }),
    ]);
  }

  private take(event: RemudaEvent): void {
    const { namespace, type, kind } = event.data;
    const { NAMESPACES } = this.common;
    const isEveryones = type === "gap" && kind !== "GPUDevice";
    for (const each of namespace ? [namespace] : isEveryones ? [...this.unwritten.keys()] : []) {
      if (NAMESPACES.length > 0 && !NAMESPACES.includes(each)) continue;
      const events = this.unwritten.get(each) ?? [];
      if (events.push(event) > EVENTS_A_PAGE * PAGES_A_NAMESPACE) events.shift();
      this.unwritten.set(each, events);
      this.timer.fire();
    }
  }

  /** One namespace that refuses the write, as under a quota on objects, holds back no other. */
  private async flush(namespace: string, unwritten: RemudaEvent[]): Promise<void> {
    try {
      while (unwritten.length > 0) await this.append(namespace, unwritten);
    } catch (err) {
      const isGone =
        isNamespaceTerminating(err) || (isNotFound(err) && !this.factory.for(Namespace).cache.get({ name: namespace }));
      if (isGone) return void this.unwritten.delete(namespace);
      if (!isTransient(err)) this.log.warn({ err, namespace }, "could not write an EventLog");
      this.timer.fireAt(isTransient(err) ? 0 : Date.now() + RETRY_MS);
    }
  }

  /** Moves as many events as fit from `unwritten` to the namespace's last page, or to a new one. */
  private async append(namespace: string, unwritten: RemudaEvent[]): Promise<void> {
    const { client } = this;
    const pages = (await client.list({ namespace, metadataOnly: true })).items.sort(
      (a, b) => pageNumber(a) - pageNumber(b),
    );
    const newest = pages.at(-1);
    const last = newest && (await client.get(newest.metadata));
    const open = last && last.spec.events.length < EVENTS_A_PAGE ? last : undefined;
    const batch = new Set(unwritten.slice(0, EVENTS_A_PAGE - (open?.spec.events.length ?? 0)));

    // What happened in an earlier namespace of this name is not for this one's members to read.
    const born =
      Date.parse(this.factory.for(Namespace).cache.get({ name: namespace })?.metadata.creationTimestamp ?? "") || 0;
    const known = new Set(last?.spec.events.map(({ id }) => id));
    const added = [...batch].filter(({ id, time }) => !known.has(id) && Date.parse(time) >= born);
    const events = [...(open?.spec.events ?? []), ...added];
    const labels = pageLabels(
      namespace,
      events.map(({ time }) => Date.parse(String(time)) || 0),
      Date.now(),
    );
    if (added.length > 0 && open)
      await client.update({ ...open, metadata: { ...open.metadata, labels }, spec: { events } });
    if (added.length > 0 && !open) {
      await client.create({
        metadata: { namespace, name: pageName("events", (newest ? pageNumber(newest) : 0) + 1), labels },
        spec: { events },
      });
      for (const { metadata } of pages.slice(0, -(PAGES_A_NAMESPACE - 1))) await client.delete(metadata);
    }
    while (unwritten[0] && batch.has(unwritten[0])) unwritten.shift();
  }

  private async expire(): Promise<void> {
    const pages = await listServed(this.client, this.common.NAMESPACES, { metadataOnly: true });
    const old = pages.filter((page) => timeOf(page, RECORD_UNTIL) < Date.now() - KEPT_MS);
    await inParallel(old, 4, ({ metadata }) => this.client.deleteIfUnchanged(metadata).catch(ignore(isTransient)));
  }
}
