import { type Bus, EVENTS_PREFIX, EVENTS_STREAM, STATE_PREFIX, STATE_STREAM } from "@remuda/core/events";
import { containsJson } from "@remuda/core/resources";
import { NatsError, nanos, type StreamConfig, type StreamInfo } from "nats";
import type { WatcherSettings } from "./settings.ts";

const STREAM_NOT_FOUND = 10_059;
const DUPLICATE_WINDOW_SECONDS = 120;

/** Makes both streams exist as configured, and gives the time at which the mirror's was created. */
export async function ensureStreams(state: Bus, events: Bus, settings: WatcherSettings): Promise<string> {
  const { EVENTS_MAX_AGE: age, EVENTS_MAX_MIB, STREAM_REPLICAS: num_replicas } = settings;
  await ensure(events, {
    name: EVENTS_STREAM,
    subjects: [`${EVENTS_PREFIX}.>`],
    num_replicas,
    max_age: nanos(age * 1000),
    max_bytes: EVENTS_MAX_MIB * 2 ** 20,
    duplicate_window: nanos(Math.min(age || Infinity, DUPLICATE_WINDOW_SECONDS) * 1000),
  });
  const mirror = await ensure(state, {
    name: STATE_STREAM,
    subjects: [`${STATE_PREFIX}.>`],
    num_replicas,
    max_msgs_per_subject: 1,
  });
  return mirror.created;
}

async function ensure(bus: Bus, config: Partial<StreamConfig> & { name: string }): Promise<StreamInfo> {
  const { streams } = bus.streams;
  try {
    const existing = await streams.info(config.name);
    return containsJson(existing.config, config) ? existing : await streams.update(config.name, config);
  } catch (error) {
    if (error instanceof NatsError && error.api_error?.err_code === STREAM_NOT_FOUND) return streams.add(config);
    throw error;
  }
}
