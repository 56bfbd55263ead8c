import {
  type Bus,
  type Delivery,
  decodeState,
  type Identity,
  kindSubjects,
  type Marker,
  markerSubject,
  readStream,
  refOfSubject,
  STATE_STREAM,
  type StateMessage,
  stateSubject,
} from "@remuda/core/events";
import { inParallel, scoped } from "@remuda/core/kube";
import { type Kind, type KubeObject, keyOf, type Ref } from "@remuda/core/resources";
import { NatsError } from "nats";
import { eventsOfKind, type Facts, factsOf } from "./lifecycle.ts";

/** What the mirror holds under one name. */
export interface Entry extends Identity {
  sequence: number;
  /** Set on a tombstone, in milliseconds since 1970. */
  deletedAt?: number | undefined;
  /** Kept for kinds that have events. */
  facts?: Facts | undefined;
}

const NO_MESSAGE = [10_037, 10_043, 10_057];
/** Room for the headers, which count towards NATS's payload limit. */
const HEADER_BYTES = 512;

/**
 * One kind's part of the state stream. Each write names the message that it replaces, so a watcher that was deposed,
 * or whose stream was restored from an older copy, fails instead of moving the mirror backwards.
 */
export class Mirror {
  readonly entries = new Map<string, Entry>();
  /** Whether something in it was not written by a watcher. */
  damaged = false;
  private markerSequence = 0;
  private readonly hasEvents: boolean;

  constructor(
    private readonly bus: Bus,
    private readonly kind: Kind,
  ) {
    this.hasEvents = eventsOfKind(kind) !== undefined;
  }

  async lastMarker(): Promise<Marker | undefined> {
    const subject = markerSubject(this.kind.plural);
    const stored = await this.bus.streams.streams
      .getMessage(STATE_STREAM, { last_by_subj: subject })
      .catch(unlessMissing);
    this.markerSequence = stored?.seq ?? 0;
    const message = stored && decodeState(this.kind.plural, subject, stored.data);
    return message?.is === "marker" ? message : undefined;
  }

  async mark(marker: Marker): Promise<void> {
    const subject = markerSubject(this.kind.plural);
    this.markerSequence = await this.publish(subject, JSON.stringify(marker), this.markerSequence);
  }

  /** Reads all that came before the marker that was written last. */
  async load(signal: AbortSignal): Promise<void> {
    await scoped(signal, (loading, done) =>
      readStream(this.bus, {
        stream: STATE_STREAM,
        filter: kindSubjects(this.kind.plural),
        signal: loading,
        onMessage: (delivery) => (delivery.sequence >= this.markerSequence ? done() : this.remember(delivery)),
      }),
    );
    signal.throwIfAborted();
  }

  get(ref: Ref): Entry | undefined {
    return this.entries.get(keyOf(ref));
  }

  put(object: KubeObject, facts: Facts | undefined): Promise<void> {
    const metadata = identityOf(object.metadata);
    const whole = JSON.stringify({ is: "object", object } satisfies StateMessage);
    const fits = Buffer.byteLength(whole) + HEADER_BYTES <= (this.bus.nats.info?.max_payload ?? 0);
    const stub: StateMessage = { is: "stub", metadata, lifecycle: facts?.lifecycle };
    return this.write({ ...metadata, facts }, fits ? whole : JSON.stringify(stub));
  }

  writeTombstone(last: Identity): Promise<void> {
    const metadata = identityOf(last);
    const tombstone: StateMessage = { is: "tombstone", metadata };
    return this.write({ ...metadata, deletedAt: Date.now() }, JSON.stringify(tombstone));
  }

  /** Deletes old tombstones by stream sequence, so that an object that has reused the name is never hit. */
  purgeTombstones(before: number, most: number): Promise<void> {
    const old = [...this.entries.values()].filter(({ deletedAt }) => deletedAt !== undefined && deletedAt < before);
    return inParallel(old.slice(0, most), 16, async (entry) => {
      await this.bus.streams.streams.deleteMessage(STATE_STREAM, entry.sequence, false).catch(unlessMissing);
      this.entries.delete(keyOf(entry));
    });
  }

  private async write(entry: Omit<Entry, "sequence">, body: string): Promise<void> {
    const sequence = await this.publish(stateSubject(this.kind.plural, entry), body, this.get(entry)?.sequence ?? 0);
    this.entries.set(keyOf(entry), { ...entry, sequence });
  }

  private async publish(subject: string, body: string, lastSubjectSequence: number): Promise<number> {
    return (await this.bus.jetstream.publish(subject, body, { expect: { lastSubjectSequence } })).seq;
  }

  private remember({ subject, data, sequence, storedAt }: Delivery): void {
    const keep = (identity: Identity, rest: Partial<Entry>): void => {
      this.entries.set(keyOf(identity), { ...identityOf(identity), sequence, ...rest });
    };
    const message = decodeState(this.kind.plural, subject, data);
    switch (message?.is) {
      case "object":
        return keep(message.object.metadata, { facts: this.hasEvents ? factsOf(message.object) : undefined });
      case "stub":
        return keep(message.metadata, { facts: { ...message.metadata, lifecycle: message.lifecycle } });
      case "tombstone":
        return keep(message.metadata, { deletedAt: storedAt });
      case "marker":
        return;
      case undefined: {
        this.bus.dropMalformed(subject);
        const ref = refOfSubject(subject);
        if (ref && stateSubject(this.kind.plural, ref) === subject) {
          this.damaged = true;
          return keep({ ...ref, uid: "", resourceVersion: "0" }, {});
        }
        // It names no object, so it is left for the purge under a key that no object has.
        return keep({ name: `/${subject}`, uid: "", resourceVersion: "0" }, { deletedAt: 0 });
      }
    }
  }
}

function identityOf({ namespace, name, uid, resourceVersion }: Identity): Identity {
  return { namespace, name, uid, resourceVersion };
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof NatsError && NO_MESSAGE.includes(error.api_error?.err_code ?? 0)) return undefined;
  throw error;
}
