import { AckPolicy, type ConsumerConfig, DeliverPolicy, type JsMsg, nanos } from "nats";
import { backoff, keepRunning, pause } from "../kube/retry.ts";
import type { Bus } from "./bus.ts";
import { decode } from "./decode.ts";
import { type RemudaEvent, remudaEvent, subjectOf } from "./payloads.ts";
import { EVENTS_STREAM, type EventFilter, filterSubject } from "./subjects.ts";

/** Resolves once the stream has stored the event. It stores one id once, within its duplicate window. */
export async function publish(bus: Bus, event: RemudaEvent): Promise<void> {
  await bus.jetstream.publish(subjectOf(event), JSON.stringify(event), { msgID: event.id });
}

export interface Subscription extends EventFilter {
  /** Under this name NATS remembers what was handled, so a subscriber that was offline gets what it missed. */
  durable?: string | undefined;
  /** Where to start the first time. Unless given, that is the moment of the call. */
  since?: Date | undefined;
  signal?: AbortSignal | undefined;
}

const BATCH = 256;
const ACK_WAIT_MS = 10_000;

/**
 * Calls `handle` with each event, one at a time and in order, through outages and until the signal aborts.
 * An event whose handler throws is tried again. Delivery is at least once, so deduplicate by `id`.
 */
export function subscribe(
  bus: Bus,
  subscription: Subscription,
  handle: (event: RemudaEvent) => void | Promise<void>,
): Promise<void> {
  const { durable, signal = new AbortController().signal } = subscription;
  let since = subscription.since ?? new Date();
  let last = { sequence: 0, nanos: 0 };

  async function deliver(message: JsMsg, reading: AbortSignal): Promise<void> {
    const event = toEvent(bus, message);
    const working = setInterval(() => durable && message.working(), ACK_WAIT_MS / 3);
    try {
      for (let failures = 1; event; failures++) {
        reading.throwIfAborted();
        try {
          return await handle(event);
        } catch (error) {
          bus.log.warn({ err: error, id: event.id }, "an event's handler failed and will be tried again");
          await pause(backoff(failures, 200, 10_000), reading);
        }
      }
    } finally {
      clearInterval(working);
    }
  }

  return keepRunning("reading events", bus.log, signal, async (reading, stop) => {
    await bus.whenConnected(reading);
    bus.onInterruption(reading, stop);
    // Resuming by time, not by sequence, holds for a stream that was made anew or restored too.
    const name = await openConsumer(bus, subscription, since);
    for await (const message of pull(bus, name, reading)) {
      const { streamSequence: sequence, timestampNanos } = message.info;
      const handled = sequence <= last.sequence && timestampNanos <= last.nanos;
      if (!handled) await deliver(message, reading);
      if (durable) message.ack();
      if (handled) continue;
      last = { sequence, nanos: timestampNanos };
      since = new Date(Math.floor(timestampNanos / 1e6) - 1);
    }
  });
}

/** The stored events that match, oldest first. It ends at the last one stored when it began. */
export async function* history(
  bus: Bus,
  filter: EventFilter & { since?: Date | undefined },
): AsyncGenerator<RemudaEvent> {
  const name = await openConsumer(bus, { ...filter, durable: undefined }, filter.since ?? new Date(0));
  const consumer = await bus.jetstream.consumers.get(EVENTS_STREAM, name);
  for (let left = (await consumer.info(true)).num_pending; left > 0; ) {
    const before = left;
    for await (const message of await consumer.fetch({ max_messages: Math.min(left, BATCH), expires: 1000 })) {
      left--;
      const event = toEvent(bus, message);
      if (event) yield event;
    }
    // Events may expire while they are being read.
    if (left === before) left = Math.min(left, (await consumer.info()).num_pending);
  }
}

async function openConsumer(bus: Bus, { durable, ...filter }: Subscription, since: Date): Promise<string> {
  const filter_subject = filterSubject(filter);
  const existing = durable && (await bus.streams.consumers.info(EVENTS_STREAM, durable).catch(() => undefined));
  if (existing && existing.config.filter_subject !== filter_subject) {
    throw new Error(`durable: "${durable}" already reads ${existing.config.filter_subject}; choose another name`);
  }
  if (existing) return existing.name;
  const config: Partial<ConsumerConfig> = durable
    ? { durable_name: durable, ack_policy: AckPolicy.Explicit, max_ack_pending: 1, ack_wait: nanos(ACK_WAIT_MS) }
    : { ack_policy: AckPolicy.None, inactive_threshold: nanos(30_000), mem_storage: true, num_replicas: 1 };
  const start = since.getTime() > 0 && { deliver_policy: DeliverPolicy.StartTime, opt_start_time: since.toISOString() };
  return (await bus.streams.consumers.add(EVENTS_STREAM, { ...config, ...start, filter_subject })).name;
}

async function* pull(bus: Bus, name: string, signal: AbortSignal): AsyncGenerator<JsMsg> {
  const consumer = await bus.jetstream.consumers.get(EVENTS_STREAM, name);
  while (!signal.aborted) {
    const batch = await consumer.fetch({ max_messages: BATCH, expires: 2000 });
    const close = (): void => batch.stop();
    signal.addEventListener("abort", close);
    try {
      yield* batch;
    } finally {
      signal.removeEventListener("abort", close);
    }
    // A consumer that is gone looks like one with nothing to say; this throws for it.
    if (!signal.aborted && batch.getReceived() === 0) await consumer.info();
  }
}

function toEvent(bus: Bus, { subject, data }: JsMsg): RemudaEvent | undefined {
  const event = decode(remudaEvent, data);
  if (event && subjectOf(event) === subject) return event;
  bus.dropMalformed(subject);
  return undefined;
}
