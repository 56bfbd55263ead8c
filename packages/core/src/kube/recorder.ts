import { clip, Event, hashJson, type KubeObject, timestamp } from "../resources/index.ts";
import type { Kube } from "./api.ts";
import type { Client } from "./client.ts";
import { isAlreadyExists } from "./errors.ts";
import type { Log } from "./retry.ts";

const REMEMBERED = 10_000;
const BACKLOG = 1000;

/**
 * Writes Kubernetes Events in the background, one at a time. The same words about the same object make one Event,
 * however often they are recorded, so a level-triggered controller may record on every pass.
 */
export class Recorder {
  private readonly client: Client<Event>;
  private readonly recorded = new Set<string>();
  private sending = Promise.resolve();
  private backlog = 0;

  constructor(
    private readonly kube: Kube,
    private readonly log: Log,
  ) {
    this.client = kube.client(Event);
  }

  normal(object: KubeObject, reason: string, message: string): void {
    this.record(object, "Normal", reason, clip(message));
  }

  warning(object: KubeObject, reason: string, message: string): void {
    this.record(object, "Warning", reason, clip(message));
  }

  private record({ apiVersion, kind, metadata }: KubeObject, type: string, reason: string, message: string): void {
    const { name, namespace, uid } = metadata;
    const id = hashJson([uid, reason, message]);
    if (this.recorded.has(id) || this.backlog >= BACKLOG) return;
    this.recorded.add(id);
    for (const oldest of this.recorded) {
      if (this.recorded.size <= REMEMBERED) break;
      this.recorded.delete(oldest);
    }

    const now = timestamp(new Date());
    const event = {
      metadata: { name: `${name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${id}`, namespace: namespace ?? "default" },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      source: { component: this.kube.transport.options.name },
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    };
    this.backlog++;
    this.sending = this.sending.then(async () => {
      try {
        await this.client.create(event);
      } catch (error) {
        if (isAlreadyExists(error)) return;
        this.recorded.delete(id);
        this.log.warn({ err: error, reason }, "could not record an Event");
      } finally {
        this.backlog--;
      }
    });
  }
}
