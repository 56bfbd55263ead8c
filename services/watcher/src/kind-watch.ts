import { randomUUID } from "node:crypto";
import type { Bus, Marker, RemudaEvent } from "@remuda/core/events";
import { type Kube, type Log, listWatch, pause, type WatchSink } from "@remuda/core/kube";
import { compareVersions, hashJson, type Kind, type KubeObject, keyOf } from "@remuda/core/resources";
import { z } from "zod";
import { eventsOfKind, type Gap, gapEvent } from "./lifecycle.ts";
import { type Entry, Mirror } from "./mirror.ts";
import { type Change, Relay } from "./relay.ts";
import { sharesHistory } from "./restore.ts";
import type { WatcherSettings } from "./settings.ts";

export interface WatchContext {
  kube: Kube;
  state: Bus;
  log: Log;
  settings: WatcherSettings;
  namespaces: readonly string[];
  announce(event: RemudaEvent): Promise<void>;
  /** Throws unless this watcher leads. */
  fence(): void;
}

/** What is known of the mirror before it is read. */
export interface Past {
  streamCreated: string;
  /** When this process last had the kind in sync, if it ever did. */
  syncedAt: string | undefined;
}

const ALL = "*";
/** The version of a kind that is not served. */
const ABSENT = "";
const HEARTBEAT_MS = 1000;
/** In a burst, this makes fewer and larger writes to NATS, and only the last change of an object is mirrored. */
const GATHER_MS = 25;
const PURGE_EVERY_MS = 5000;
const PURGE_AT_ONCE = 2000;

/** One attempt at mirroring one kind. It ends at the first failure of NATS, and the next starts from what is stored. */
export class KindWatch {
  syncedAt: string | undefined;
  private readonly mirror: Mirror;
  private readonly relay: Relay;
  /** Namespaces, or `ALL`. */
  private readonly scopes: readonly string[];
  private readonly connected = new Set<string>();
  private versions: Marker["versions"] = {};
  /** A digest of the fields that this release keeps of a trimmed kind, and of those that the mirror has. */
  private readonly fields: { wanted: string | undefined; stored?: string | undefined };
  private epoch = randomUUID();
  private writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly kind: Kind,
    private readonly context: WatchContext,
    private readonly past: Past,
    private readonly fail: (error: unknown) => void,
  ) {
    this.mirror = new Mirror(context.state, kind);
    this.relay = new Relay(kind, this.mirror, (event) => context.announce(event));
    this.scopes = kind.namespaced && context.namespaces.length > 0 ? context.namespaces : [ALL];
    this.syncedAt = past.syncedAt;
    // A kind with events is never listed for this, since a list loses what came and went in between.
    const isTrimmed = kind.mirror === "trimmed" && !eventsOfKind(kind);
    this.fields = { wanted: isTrimmed ? hashJson(z.toJSONSchema(kind.schema, { io: "input" })) : undefined };
  }

  get synced(): boolean {
    return this.connected.size === this.scopes.length;
  }

  /** Whether an earlier release trimmed the mirror's objects, which must then all be written again. */
  private get isOutdated(): boolean {
    return this.fields.stored !== this.fields.wanted;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { kube, log, settings } = this.context;
    const previous = await this.mirror.lastMarker();
    this.syncedAt = previous?.at ?? this.syncedAt;
    this.fields.stored = previous ? previous.fields : this.fields.wanted;
    this.versions = Object.fromEntries(
      Object.entries(previous?.versions ?? {}).filter(([scope]) => this.scopes.includes(scope)),
    );
    await this.mark();
    await this.mirror.load(signal);
    await this.forgetOtherNamespaces();

    const watches = this.scopes.map((scope) =>
      listWatch(kube.client(this.kind), this.sinkFor(scope), {
        namespace: scope === ALL ? undefined : scope,
        from: this.mirror.damaged || this.isOutdated ? undefined : this.versions[scope] || undefined,
        metadataOnly: this.kind.mirror === "metadata",
        timeoutSeconds: settings.WATCH_TIMEOUT_SECONDS,
        gatherMs: GATHER_MS,
        log,
        signal,
      }),
    );
    await Promise.all([...watches, this.beat(signal), this.purge(signal)]);
  }

  private sinkFor(scope: string): WatchSink<KubeObject> {
    const changeOf = (object: KubeObject, gone: boolean): Change => ({ identity: object.metadata, object, gone });
    const listed = new Set<string>();
    let expired = false;
    return {
      connected: (is) => {
        const was = this.synced;
        if (is) this.connected.add(scope);
        else this.connected.delete(scope);
        if (this.synced && !was) this.mark().catch(this.fail);
      },
      mayResume: (version, signal) => {
        const options = { namespace: scope === ALL ? undefined : scope, signal };
        return sharesHistory(this.mirror.entries, this.context.kube.client(this.kind), version, options);
      },
      listing: (why) => {
        listed.clear();
        expired = why === "expired" || (this.mirror.damaged && Boolean(this.versions[scope]));
        this.connected.delete(scope);
        this.epoch = randomUUID();
        return this.mark();
      },
      page: async (items) => {
        if (listed.size === 0) await this.announceGap(scope, expired, items.length > 0);
        for (const { metadata } of items) listed.add(keyOf(metadata));
        const differing = items.filter(({ metadata }) => {
          const entry = this.mirror.get(metadata);
          return (
            this.isOutdated || entry?.resourceVersion !== metadata.resourceVersion || entry.deletedAt !== undefined
          );
        });
        await this.carry(differing.map((object) => changeOf(object, false)));
      },
      listed: async (version) => {
        await this.carry(this.missingFrom(listed, scope, version));
        listed.clear();
        this.versions[scope] = version ?? ABSENT;
      },
      changed: async (events) => {
        // A resumed watch repeats what was mirrored after the last marker.
        const isNew = ({ metadata }: KubeObject): boolean =>
          compareVersions(metadata.resourceVersion, this.mirror.get(metadata)?.resourceVersion ?? "0") > 0;
        const news = events.filter(({ type, object }) => type !== "BOOKMARK" && isNew(object));
        await this.carry(news.map(({ type, object }) => changeOf(object, type === "DELETED")));
        this.versions[scope] = events.at(-1)?.object.metadata.resourceVersion ?? this.versions[scope] ?? ABSENT;
      },
    };
  }

  /** The deletions that a list implies: every mirrored object of the scope that it lacks. */
  private missingFrom(listed: ReadonlySet<string>, scope: string, version: string | undefined): Change[] {
    // A tombstone newer than the list is from before a restore of the cluster. It is rewritten, or it would hide a namesake.
    const isNewer = (entry: Entry): boolean => !!version && compareVersions(entry.resourceVersion, version) > 0;
    return [...this.mirror.entries]
      .filter(([key, { namespace }]) => !listed.has(key) && (scope === ALL || namespace === scope))
      .filter(([, entry]) => entry.deletedAt === undefined || isNewer(entry))
      .map(([, entry]) => ({ identity: { ...entry, resourceVersion: version ?? entry.resourceVersion }, gone: true }));
  }

  /** Objects of namespaces that are no longer served have not been deleted, so they leave without an event. */
  private async forgetOtherNamespaces(): Promise<void> {
    if (this.scopes.includes(ALL)) return;
    for (const entry of this.mirror.entries.values()) {
      if (entry.deletedAt === undefined && !this.scopes.includes(entry.namespace ?? ALL))
        await this.mirror.writeTombstone(entry);
    }
  }

  private async announceGap(scope: string, expired: boolean, hasObjects: boolean): Promise<void> {
    const version = this.versions[scope];
    const unmirrored = version === undefined && (hasObjects || this.past.syncedAt !== undefined);
    if (!eventsOfKind(this.kind) || !(expired || unmirrored)) return;
    const cause: Pick<Gap, "reason" | "mark"> = expired
      ? { reason: "WatchExpired", mark: version ?? ABSENT }
      : { reason: "MirrorMissing", mark: this.past.streamCreated };
    const gap = { kind: this.kind.kind, namespace: scope === ALL ? undefined : scope, since: this.syncedAt, ...cause };
    await this.serially(() => this.context.announce(gapEvent(gap, new Date())));
  }

  private async carry(changes: readonly Change[]): Promise<void> {
    if (changes.length > 0) await this.serially(() => this.relay.carry(changes));
  }

  /** Writes no marker while a watch is down, which is how readers learn that the API server cannot be reached. */
  private async beat(signal: AbortSignal): Promise<void> {
    // All kinds beat at the same moment, so that their markers share one write to NATS and wake each reader once.
    const nextBeat = (): Promise<void> =>
      pause(1.5 * HEARTBEAT_MS - ((performance.now() + HEARTBEAT_MS / 2) % HEARTBEAT_MS), signal);
    for (await nextBeat(); !signal.aborted; await nextBeat()) {
      if (this.synced) await this.mark();
    }
  }

  private async purge(signal: AbortSignal): Promise<void> {
    for (await pause(PURGE_EVERY_MS, signal); !signal.aborted; await pause(PURGE_EVERY_MS, signal)) {
      await this.serially(() =>
        this.mirror.purgeTombstones(Date.now() - this.context.settings.TOMBSTONE_SECONDS * 1000, PURGE_AT_ONCE),
      );
    }
  }

  private mark(): Promise<void> {
    return this.serially(() => {
      const now = new Date().toISOString();
      if (this.synced) [this.syncedAt, this.fields.stored] = [now, this.fields.wanted];
      return this.mirror.mark({
        is: "marker",
        state: this.synced ? "synced" : "syncing",
        epoch: this.epoch,
        versions: this.versions,
        fields: this.fields.stored,
        at: this.syncedAt ?? now,
        retentionSeconds: this.context.settings.TOMBSTONE_SECONDS,
      });
    });
  }

  /** Writes go one batch at a time. Once one has failed, what the mirror holds is unknown and no other follows. */
  private serially(write: () => Promise<void>): Promise<void> {
    const written = this.writing.then(() => {
      this.context.fence();
      return write();
    });
    this.writing = written;
    written.catch(this.fail);
    return written;
  }
}
