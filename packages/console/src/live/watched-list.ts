import { ApiError, type Kube, type ListOptions, listWatch, pause, SILENT, scoped } from "@remuda/core/kube";
import { type Kind, type KubeObject, keyOf, slim } from "@remuda/core/resources";

export type Selection = Pick<ListOptions, "namespace" | "labelSelector" | "fieldSelector">;

/** The API server checks a user's rights when a watch opens, so a right that is taken away lasts at most this long. */
const WATCH_SECONDS = 60;
const ASK_AGAIN_MS = 10_000;

/** One list, kept current by a watch. Through an outage it keeps what it last saw. */
export class WatchedList {
  readonly listeners = new Set<() => void>();
  private objects: Map<string, KubeObject> | undefined;
  private sorted: KubeObject[] | undefined;
  private error: unknown;
  private readonly running = new AbortController();
  private readonly answered: Promise<void>;

  constructor(
    private readonly kube: Kube,
    private readonly kind: Kind,
    private readonly selection: Selection,
  ) {
    this.answered = new Promise((resolve) => {
      const first = (): void => {
        this.listeners.delete(first);
        resolve();
      };
      this.listeners.add(first);
    });
    void this.run(this.running.signal);
  }

  get isListed(): boolean {
    return this.objects !== undefined;
  }

  /** In the API server's order. It throws as the list did. */
  async items(): Promise<KubeObject[]> {
    await this.answered;
    const { objects } = this;
    if (!objects) throw this.error;
    return (this.sorted ??= [...objects.keys()].sort().flatMap((key) => objects.get(key) ?? []));
  }

  stop(): void {
    this.running.abort();
  }

  private async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await scoped(signal, (watching, stop) => this.watchUntilRefused(watching, stop));
      await pause(ASK_AGAIN_MS, signal);
    }
  }

  private watchUntilRefused(signal: AbortSignal, stop: () => void): Promise<void> {
    let listing = new Map<string, KubeObject>();
    let justListed = false;
    const warn = ({ err }: { err?: unknown }): void => {
      const isRefusal = err instanceof ApiError && [400, 401, 403].includes(err.code);
      if (isRefusal) stop();
      // A user who may list and not watch gets a new list at each try.
      if (this.objects && (!isRefusal || justListed)) return;
      [this.objects, this.error] = [undefined, err];
      this.changed();
    };
    return listWatch(
      this.kube.client(this.kind),
      {
        listing: () => void (listing = new Map()),
        page: (items) => items.forEach((item) => this.put(listing, item)),
        listed: () => {
          [this.objects, justListed] = [listing, true];
          this.changed();
        },
        changed: (events) => {
          const changes = events.filter(({ type }) => type !== "BOOKMARK");
          for (const { type, object } of changes) {
            if (type === "DELETED") listing.delete(keyOf(object.metadata));
            else this.put(listing, object);
          }
          if (changes.length > 0) this.changed();
        },
        connected: (is) => void (justListed &&= !is),
      },
      { ...this.selection, cached: true, timeoutSeconds: WATCH_SECONDS, log: { ...SILENT, warn }, signal },
    );
  }

  private put(objects: Map<string, KubeObject>, object: KubeObject): void {
    const mirror = this.kind.mirror === "trimmed" ? "trimmed" : "whole";
    objects.set(keyOf(object.metadata), slim({ ...this.kind, mirror }, object));
  }

  private changed(): void {
    this.sorted = undefined;
    for (const listener of this.listeners) listener();
  }
}
