import { LRUCache } from "lru-cache";
import { clip, Event, hashJson, type KubeObject, type Ref, timestamp } from "../resources/index.ts";
import type { Kube } from "./api.ts";
import type { Client } from "./client.ts";
import { isAlreadyExists } from "./errors.ts";
import type { Log } from "./retry.ts";

/** The API server drops an Event an hour after its last write, unless `--event-ttl` says otherwise. */
const REPEAT_MS = 20 * 60_000;
const REMEMBERED = 10_000;
const BACKLOG = 1000;

interface Recorded {
  count: number;
  /** Until this time, in epoch milliseconds, recording it again writes nothing. */
  quietUntil: number;
}

type EventContent = Required<Pick<Event, "type" | "reason" | "message">>;

/**
 * Writes Kubernetes Events in the background, one at a time. The same reason and message about the same object make
 * one Event, so a controller may record on every reconcile. A warning that is still recorded after twenty minutes is
 * written again with a higher count, which keeps it from expiring.
 */
export class Recorder {
  private readonly client: Client<Event>;
  private readonly recorded = new LRUCache<string, Recorded>({ max: REMEMBERED });
  private sending = Promise.resolve();
  private backlog = 0;

  constructor(
    private readonly kube: Kube,
    private readonly log: Log,
    /** Asked to reconcile an object again in time for its warning to be repeated, since nothing else may change. */
    private readonly requeue?: (object: EventSubject) => void,
  ) {
    this.client = kube.client(Event);
  }

  normal(object: KubeObject, reason: string, message: string): void {
    this.record(object, { type: "Normal", reason, message: clip(message) });
  }

  warning(object: KubeObject, reason: string, message: string): void {
    this.record(object, { type: "Warning", reason, message: clip(message) });
  }

  private record({ apiVersion, kind, metadata }: KubeObject, content: EventContent): void {
    const subject = { apiVersion, kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid };
    const id = hashJson([subject.uid, content.reason, content.message]);
    const { count = 0, quietUntil = 0 } = this.recorded.get(id) ?? {};
    if (Date.now() < quietUntil || this.backlog >= BACKLOG) return;

    const repeats = content.type === "Warning";
    const recorded = { count: count + 1, quietUntil: repeats ? Date.now() + REPEAT_MS : Infinity };
    this.recorded.set(id, recorded);
    // A timer may fire a little early.
    if (repeats) setTimeout(() => this.requeue?.(subject), REPEAT_MS + 1000).unref();

    this.backlog++;
    this.sending = this.sending.then(async () => {
      await this.write(id, subject, content, recorded).catch((error: unknown) => {
        this.recorded.delete(id);
        this.log.warn({ err: error, reason: content.reason }, "could not record an Event");
      });
      this.backlog--;
    });
  }

  private async write(id: string, subject: EventSubject, content: EventContent, recorded: Recorded): Promise<void> {
    const { count } = recorded;
    const name = `${subject.name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${id}`;
    const metadata = { name, namespace: subject.namespace ?? "default" };
    const source = { component: this.kube.transport.options.name };
    const now = timestamp(new Date());
    const times = { firstTimestamp: now, lastTimestamp: now };
    try {
      await this.client.create({ metadata, involvedObject: subject, source, ...content, ...times, count });
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      if (content.type === "Normal") return;
      // After a restart this process counts from 1 again, so it takes over the stored count.
      const stored = await this.client.patch(metadata, { lastTimestamp: now, count: count > 1 ? count : undefined });
      recorded.count = stored.count ?? count;
    }
  }
}

/** The object that an Event is about. */
export type EventSubject = Ref & { apiVersion: string; kind: string; uid: string };
