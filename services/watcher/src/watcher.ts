import type { Factory } from "@remuda/core/controller";
import { type Bus, publish, type RemudaEvent } from "@remuda/core/events";
import { type Kube, keepRunning, type Log } from "@remuda/core/kube";
import { type Kind, mirroredKinds } from "@remuda/core/resources";
import {
  type CommonSettings,
  Counter,
  inject,
  injectable,
  type Readiness,
  type Registry,
  tokens,
} from "@remuda/core/service";
import { KindWatch, type WatchContext } from "./kind-watch.ts";
import { type WatcherSettings, watcherSettings } from "./settings.ts";
import { ensureStreams } from "./streams.ts";

/** While it leads, keeps one watch running for every mirrored kind. */
@injectable()
export class Watcher implements WatchContext {
  readonly namespaces: readonly string[];
  private readonly watches = new Map<Kind, KindWatch>();
  private readonly published: Counter<"type">;
  private streams: Promise<string> | undefined;

  constructor(
    @inject(tokens.kube) readonly kube: Kube,
    @inject(tokens.stateBus) readonly state: Bus,
    @inject(tokens.eventsBus) private readonly events: Bus,
    @inject(tokens.log) readonly log: Log,
    @inject(tokens.fence) readonly fence: () => void,
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.readiness) private readonly readiness: Readiness,
    @inject(tokens.metrics) registry: Registry,
    @inject(tokens.settings) { NAMESPACES }: CommonSettings,
    @inject(watcherSettings) readonly settings: WatcherSettings,
  ) {
    this.namespaces = NAMESPACES;
    this.published = new Counter({
      name: "remuda_events_published_total",
      help: "Lifecycle events that the stream acknowledged.",
      labelNames: ["type"],
      registers: [registry],
    });
  }

  register(): void {
    const kinds = [...mirroredKinds, ...this.settings.WORKLOAD_KINDS];
    this.readiness.add(() => {
      const behind = this.factory.active ? kinds.filter((kind) => !this.watches.get(kind)?.synced) : [];
      return behind.map(({ plural }) => `the watch of ${plural}`);
    });
    this.factory.whileActive("mirroring", async (signal) => {
      await Promise.all(kinds.map((kind) => this.mirror(kind, signal)));
    });
  }

  async announce(event: RemudaEvent): Promise<void> {
    await publish(this.events, event);
    this.published.inc({ type: event.data.type });
  }

  private async mirror(kind: Kind, term: AbortSignal): Promise<void> {
    let syncedAt: string | undefined;
    await keepRunning(`mirroring ${kind.plural}`, this.log, term, async (attempt, fail) => {
      await Promise.all([this.state.whenConnected(attempt), this.events.whenConnected(attempt)]);
      this.state.onInterruption(attempt, () => fail(new Error("the connection to NATS was interrupted")));
      this.streams ??= ensureStreams(this.state, this.events, this.settings).finally(() => (this.streams = undefined));
      const watch = new KindWatch(kind, this, { streamCreated: await this.streams, syncedAt }, fail);
      this.watches.set(kind, watch);
      try {
        await watch.run(attempt);
        attempt.throwIfAborted();
      } finally {
        syncedAt = watch.syncedAt;
        this.watches.delete(kind);
      }
    });
  }
}
