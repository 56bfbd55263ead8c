import { AckPolicy, type ConsumerConfig, createInbox, type Msg, nanos, nuid } from "nats";
import { scoped, untilAborted } from "../kube/retry.ts";
import { type Bus, inboxPrefix } from "./bus.ts";

export interface Delivery {
  subject: string;
  data: Uint8Array;
  /** Its place in the stream. */
  sequence: number;
  /** When the stream stored it, in milliseconds since 1970. */
  storedAt: number;
}

export interface ReadOptions {
  stream: string;
  filter: string;
  signal: AbortSignal;
  onMessage: (delivery: Delivery) => void;
}

const HEARTBEAT_MS = 2000;
const SILENCE_MS = 3 * HEARTBEAT_MS;

/**
 * Reads a stream from its start, in order, until the signal aborts. It throws on any doubt that a message was missed.
 * The client's own ordered consumer resumes by sequence instead, and so skips data after a stream is made anew.
 */
export function readStream(bus: Bus, { stream, filter, signal, onMessage }: ReadOptions): Promise<void> {
  return scoped(signal, async (reading, fail) => {
    const inbox = createInbox(inboxPrefix(bus.options.user));
    const silence = setTimeout(() => fail(new Error(`stream ${stream} fell silent`)), SILENCE_MS);
    let delivered = 0;

    function expect(count: number): void {
      if (count !== delivered) throw new Error(`stream ${stream} sent ${count} messages, and ${delivered} arrived`);
    }

    function receive(message: Msg): void {
      silence.refresh();
      if (message.headers?.code) {
        if (message.headers.code !== 100) throw new Error(`stream ${stream}: ${message.headers.description}`);
        const flowControl = message.reply || message.headers.get("Nats-Consumer-Stalled");
        if (flowControl) bus.nats.publish(flowControl);
        return expect(Number(message.headers.get("Nats-Last-Consumer") || delivered));
      }
      // $JS.ACK.<stream>.<consumer>.<tries>.<stream sequence>.<consumer sequence>.<nanoseconds>.<pending>,
      // with a domain and an account before the stream in its longer form.
      const tokens = (message.reply ?? "").split(".");
      const [sequence = 0, count = 0, stored = 0] = tokens.slice(tokens.length > 9 ? 7 : 5).map(Number);
      delivered++;
      expect(count);
      onMessage({ subject: message.subject, data: message.data, sequence, storedAt: stored / 1e6 });
    }

    const subscription = bus.nats.subscribe(inbox, {
      callback: (error, message) => {
        try {
          if (error) throw error;
          if (!reading.aborted) receive(message);
        } catch (doubt) {
          fail(doubt);
        }
      },
    });
    bus.onInterruption(reading, () => fail(new Error("the connection to NATS was interrupted")));
    const config: Partial<ConsumerConfig> = {
      // A named consumer's filter is part of the request's subject, where permissions can limit it.
      name: nuid.next(),
      deliver_subject: inbox,
      filter_subject: filter,
      ack_policy: AckPolicy.None,
      flow_control: true,
      idle_heartbeat: nanos(HEARTBEAT_MS),
      inactive_threshold: nanos(5000),
      mem_storage: true,
      num_replicas: 1,
    };
    bus.streams.consumers.add(stream, config).catch(fail);

    await untilAborted(reading);
    clearTimeout(silence);
    subscription.unsubscribe();
    if (!signal.aborted) throw reading.reason;
  });
}
