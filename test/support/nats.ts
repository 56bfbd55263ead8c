import { Bus, EVENTS_STREAM, STATE_STREAM, toEvent } from "@remuda/core/events";
import { readSettings } from "@remuda/core/service";
import { Nats, type NatsOptions, Workspace } from "@remuda/sandbox";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { settings } from "../../services/watcher/src/settings.ts";
import { ensureStreams } from "../../services/watcher/src/streams.ts";

/** NATS alone, with the chart's accounts and the watcher's streams. */
class TestNats {
  workspace!: Workspace;
  nats!: Nats;
  /** Unrestricted connections to the two accounts that hold streams. */
  state!: Bus;
  events!: Bus;

  async open(options?: NatsOptions) {
    this.workspace = await Workspace.open();
    this.nats = await Nats.start(this.workspace, options);
    [this.state, this.events] = [await this.connect("admin-state"), await this.connect("admin-events")];
  }

  access(user: string) {
    return this.nats.access(user);
  }

  async connect(user: string, onMalformed?: (subject: string) => void) {
    const bus = await Bus.connect({ ...this.access(user), onMalformed });
    this.workspace.defer(() => bus.close());
    return bus;
  }

  /** Makes both streams anew, as the watcher would with these settings. */
  async reset(values: Record<string, string> = {}) {
    await this.events.streams.streams.delete(EVENTS_STREAM).catch(() => undefined);
    await this.state.streams.streams.delete(STATE_STREAM).catch(() => undefined);
    await ensureStreams(this.state, this.events, readSettings(settings, values));
  }
}

export function useNats(options?: NatsOptions) {
  const nats = new TestNats();
  beforeAll(() => nats.open(options));
  afterAll(() => nats.workspace.close());
  return nats;
}

export function whileTestRuns() {
  const running = new AbortController();
  onTestFinished(() => running.abort());
  return running.signal;
}

export function failure(id: string, data: object = {}) {
  const about = { kind: "TrainJob", namespace: "team", name: "a", ...data };
  return toEvent({ id, service: "watcher", time: new Date().toISOString(), data: { type: "failed", ...about } });
}
