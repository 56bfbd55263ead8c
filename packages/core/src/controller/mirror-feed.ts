import {
  type Bus,
  type Delivery,
  decodeState,
  kindSubjects,
  type Marker,
  readStream,
  refOfSubject,
  STATE_STREAM,
} from "../events/index.ts";
import { keepRunning } from "../kube/index.ts";
import type { Kind } from "../resources/index.ts";
import type { Feed, FeedSink } from "./feed.ts";

/** Longer than a watcher's standby takes to start, so that a failover stops nobody. */
const STALE_MS = 15_000;

/** Fills caches from the watcher's mirror on NATS. `onLag` hears how old each marker was on arrival. */
export function mirrorFeed(bus: Bus, onLag?: (kind: Kind, seconds: number) => void): Feed {
  return (kind, sink, signal) =>
    keepRunning(`reading the mirror of ${kind.plural}`, bus.log, signal, async (reading) => {
      await bus.whenConnected(reading);
      const stale = setTimeout(() => sink.synced(false), STALE_MS);
      try {
        const { state } = await bus.streams.streams.info(STATE_STREAM);
        let previous: Marker | undefined;

        const onMarker = (marker: Marker, { sequence }: Delivery): void => {
          const away = previous ? Date.parse(marker.at) - Date.parse(previous.at) : 0;
          if (away > (marker.retentionSeconds * 1000) / 2) throw new Error("tombstones may have been purged unread");
          if (marker.epoch !== previous?.epoch) sink.synced(false);
          previous = marker;
          // A marker stored before this reader began may be from a watcher that has since died.
          if (sequence <= state.last_seq) return;
          stale.refresh();
          onLag?.(kind, Math.max(Date.now() - Date.parse(marker.at), 0) / 1000);
          sink.synced(marker.state === "synced");
        };
        await readStream(bus, {
          stream: STATE_STREAM,
          filter: kindSubjects(kind.plural),
          signal: reading,
          onMessage: (delivery) => dispatch(bus, kind, delivery, sink, onMarker),
        });
      } finally {
        clearTimeout(stale);
        sink.synced(false);
      }
    });
}

function dispatch(
  bus: Bus,
  kind: Kind,
  delivery: Delivery,
  sink: FeedSink,
  onMarker: (marker: Marker, delivery: Delivery) => void,
): void {
  const message = decodeState(kind.plural, delivery.subject, delivery.data);
  switch (message?.is) {
    case "object":
      return sink.put(message.object);
    case "stub":
      return sink.unknown(message.metadata);
    case "tombstone":
      return sink.deleted(message.metadata);
    case "marker":
      return onMarker(message, delivery);
    case undefined: {
      bus.dropMalformed(delivery.subject);
      const ref = refOfSubject(delivery.subject);
      if (ref && kind.namespaced === Boolean(ref.namespace)) sink.unknown(ref);
    }
  }
}
