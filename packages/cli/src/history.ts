import { type Bus, EVENTS_STREAM } from "@remuda/core/events";
import { messageOf } from "@remuda/core/resources";
import { NatsError } from "nats";

const STREAM_NOT_FOUND = 10_059;

/** The time from which the stream holds every event that was published. */
export async function historyStart(bus: Bus): Promise<Date> {
  const { created, state, config } = await bus.streams.streams.info(EVENTS_STREAM).catch((error: unknown) => {
    const missing = error instanceof NatsError && error.api_error?.err_code === STREAM_NOT_FOUND;
    throw new Error(`cannot read ${EVENTS_STREAM}: ${missing ? "the watcher has not made it yet" : messageOf(error)}`);
  });
  if (state.first_seq <= 1) return new Date(created);
  return state.messages > 0 ? new Date(state.first_ts) : new Date(Date.now() - config.max_age / 1e6);
}

/** `--since` as a time. */
export function secondsAgo(seconds: number, now = Date.now()): Date {
  return new Date(Math.max(now - seconds * 1000, 0));
}
