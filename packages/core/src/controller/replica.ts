import type { Identity } from "../events/index.ts";
import { type Client, inParallel, isNotFound, pause, type ResponseObserver } from "../kube/index.ts";
import { compareVersions, type KubeObject, keyOf, type Ref, refOf, slim } from "../resources/index.ts";
import { containsJson } from "../resources/json.ts";
import type { Cache } from "./cache.ts";

interface Tombstone {
  uid: string;
  resourceVersion: string;
  until: number;
}

/** Gives what to cache of an object: itself, a copy with fewer fields, or undefined for nothing. */
export type Transform<T> = (object: T) => T | undefined;

const TOMBSTONE_MS = 10 * 60_000;
/** How long the feed gets to catch up with a list before objects are read one by one. */
const CATCH_UP_MS = 1000;
const ALL = "";

/**
 * Keeps a cache correct from three sources that race: the feed, answers to this process's own requests, and consistent
 * lists. An object never goes back to an older version, and one that is gone never returns.
 */
export class Replica<T extends KubeObject> implements ResponseObserver<T> {
  transform: Transform<T> = (object) => object;
  /** By key, the version of each object that `transform` left out of the cache. */
  private readonly skipped = new Map<string, string>();
  private readonly tombstones = new Map<string, Tombstone>();
  /** By namespace, a version at which the cache held all that existed. An older object that it lacks is gone. */
  private readonly floors = new Map<string, string>();
  /** No version that is held, of an object, a deletion or a floor, is later than this. */
  private newest = "0";

  constructor(
    private readonly cache: Cache<T>,
    /** A client whose answers do not go into the cache by themselves. */
    private readonly live: Client<T>,
    /** Empty for all of them. */
    private readonly namespaces: readonly string[],
  ) {}

  uidOf(ref: Ref): string | undefined {
    return this.cache.get(ref)?.metadata.uid;
  }

  /** Stores the answer to a request. What a process has asked for is cached as it is, whatever `transform` says. */
  present(object: T): void {
    const { kind } = this.cache;
    const key = keyOf(object.metadata);
    if (this.skipped.get(key) !== object.metadata.resourceVersion && !this.isNewer(object.metadata)) return;
    this.skipped.delete(key);
    this.cache.set(object.metadata, slim(kind, object), kind.mirror !== "whole");
  }

  absent(ref: Ref, uid: string): void {
    const held = this.cache.get(ref)?.metadata;
    if (held?.uid === uid || !(held ?? this.tombstones.get(keyOf(ref))))
      this.markDeleted({ ...ref, uid, resourceVersion: held?.resourceVersion ?? "0" });
  }

  /** Stores an object from the feed. False if it fails its kind's schema, and so must be read from the API server. */
  fed(object: KubeObject): boolean {
    if (!this.isNewer(object.metadata) && !this.isFuller(object)) return true;
    if (!this.cache.kind.schema.safeParse(object).success) return false;
    // The schema has just passed it. Its own output would lack the fields that it does not name.
    this.store(object as T);
    return true;
  }

  /** An object that is cached already stays, so that leaving it out never looks like its deletion. */
  private store(object: T): void {
    const { metadata } = object;
    const kept = this.transform(object) ?? (this.uidOf(metadata) === metadata.uid ? object : undefined);
    if (kept) this.skipped.delete(keyOf(metadata));
    else this.skipped.set(keyOf(metadata), metadata.resourceVersion);
    this.cache.set(metadata, kept, true);
  }

  private versionOf(ref: Ref): string | undefined {
    return this.cache.get(ref)?.metadata.resourceVersion ?? this.skipped.get(keyOf(ref));
  }

  /** After an upgrade the watcher sends a trimmed object again, at the same version, with the fields that are new to it. */
  private isFuller(object: KubeObject): boolean {
    const held = this.cache.kind.mirror === "trimmed" ? this.cache.get(object.metadata) : undefined;
    return held?.metadata.resourceVersion === object.metadata.resourceVersion && !containsJson(held, object);
  }

  deleted(last: Identity): void {
    if (compareVersions(this.skipped.get(keyOf(last)) ?? "0", last.resourceVersion) > 0) return;
    const held = this.cache.get(last)?.metadata ?? this.tombstones.get(keyOf(last));
    if (!held || held.uid === last.uid || compareVersions(held.resourceVersion, last.resourceVersion) < 0)
      this.markDeleted(last);
  }

  /** Whether this version is later than any that is known of the object, its deletion included. */
  isNewer(candidate: Identity): boolean {
    const { uid, namespace = ALL, resourceVersion } = candidate;
    if (namespace && this.namespaces.length > 0 && !this.namespaces.includes(namespace)) return false;
    const held = this.cache.get(candidate)?.metadata;
    const tombstone = held ? undefined : this.tombstones.get(keyOf(candidate));
    if (tombstone?.uid === uid) return false;
    const floor = held ? undefined : (this.floors.get(namespace) ?? this.floors.get(ALL));
    const known = [this.versionOf(candidate), tombstone?.resourceVersion, floor];
    if (known.some((version) => version && compareVersions(resourceVersion, version) <= 0)) return false;
    this.noteVersion(resourceVersion);
    return true;
  }

  /** @deprecated Use `isNewer`. */
  isNews(candidate: Identity): boolean {
    return this.isNewer(candidate);
  }

  /** Resolves once the cache is at least as new as the API server was at the call. */
  async verify(signal: AbortSignal): Promise<void> {
    const scopes = this.cache.kind.namespaced && this.namespaces.length > 0 ? this.namespaces : [ALL];
    const newest = this.newest;
    let restored = false;
    await inParallel(scopes, 4, async (namespace) => {
      if (await this.verifyScope(namespace, newest, signal)) restored = true;
    });
    // Not before the end, so that a check that follows an interrupted one learns of the restore too.
    if (restored) this.recountNewest();
  }

  private noteVersion(version: string): void {
    if (compareVersions(version, this.newest) > 0) this.newest = version;
  }

  private recountNewest(): void {
    const held = [...this.cache.list().map(({ metadata }) => metadata), ...this.tombstones.values()];
    this.newest = "0";
    for (const { resourceVersion } of held) this.noteVersion(resourceVersion);
    for (const version of [...this.skipped.values(), ...this.floors.values()]) this.noteVersion(version);
  }

  /** Gives whether etcd was restored from a backup, which shows in a list that is older than something already seen. */
  private async verifyScope(namespace: string, newest: string, signal: AbortSignal): Promise<boolean> {
    const { listed, version } = await this.listVersions(namespace, signal);
    const restored = version !== undefined && compareVersions(version, newest) < 0;
    if (restored) {
      this.tombstones.clear();
      this.floors.clear();
    }

    const horizon = restored || version === undefined ? newest : version;
    const disagrees = (ref: Ref): boolean => {
      const held = this.versionOf(ref);
      return held !== listed.get(keyOf(ref))?.resourceVersion && !(held && compareVersions(held, horizon) > 0);
    };
    for (const key of this.skipped.keys()) {
      const ref = refOf(key);
      if (!listed.has(key) && [ALL, ref.namespace].includes(namespace) && disagrees(ref)) this.skipped.delete(key);
    }
    const unlisted = this.cache.list({ namespace }).filter(({ metadata }) => !listed.has(keyOf(metadata)));
    let mismatched = [...listed.values(), ...unlisted.map(({ metadata }) => metadata)].filter(disagrees);
    for (const until = performance.now() + CATCH_UP_MS; mismatched.length > 0 && performance.now() < until; ) {
      await pause(25, signal);
      signal.throwIfAborted();
      mismatched = mismatched.filter(disagrees);
    }
    await inParallel(mismatched, 16, async (identity) => {
      signal.throwIfAborted();
      if (disagrees(identity)) await this.readLive(identity, version);
    });
    if (version !== undefined) {
      this.floors.set(namespace, version);
      this.noteVersion(version);
    }
    return restored;
  }

  private async listVersions(
    namespace: string,
    signal: AbortSignal,
  ): Promise<{ listed: Map<string, Identity>; version?: string }> {
    const listed = new Map<string, Identity>();
    let version: string | undefined;
    try {
      for await (const page of this.live.pages({ namespace, metadataOnly: true, pageSize: 1000, signal })) {
        version = page.resourceVersion;
        for (const { metadata } of page.items) {
          const { name, uid, resourceVersion } = metadata;
          listed.set(keyOf(metadata), { name, namespace: metadata.namespace, uid, resourceVersion });
        }
      }
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    return { listed, version };
  }

  /** Stores what the API server has even if it is older, which after a restore from backup it may be. */
  private async readLive(identity: Identity, listVersion: string | undefined): Promise<void> {
    const key = keyOf(identity);
    const known = (): unknown => this.cache.get(identity) ?? this.skipped.get(key) ?? this.tombstones.get(key);
    const before = known();
    const object = await this.live.get(identity);
    if (known() !== before) return object ? this.present(object) : this.absent(identity, identity.uid);
    if (!object) {
      // Its own version may be one that a restore has taken back, and would then hide a namesake.
      const last = this.cache.get(identity)?.metadata ?? identity;
      return this.markDeleted({ ...last, resourceVersion: listVersion ?? last.resourceVersion });
    }
    this.noteVersion(object.metadata.resourceVersion);
    this.tombstones.delete(key);
    this.skipped.delete(key);
    this.cache.set(identity, slim(this.cache.kind, object));
  }

  private markDeleted(last: Identity): void {
    const { uid, resourceVersion } = last;
    const now = performance.now();
    this.noteVersion(resourceVersion);
    this.skipped.delete(keyOf(last));
    this.tombstones.delete(keyOf(last));
    this.tombstones.set(keyOf(last), { uid, resourceVersion, until: now + TOMBSTONE_MS });
    for (const [key, tombstone] of this.tombstones) {
      if (tombstone.until > now) break;
      this.tombstones.delete(key);
    }
    this.cache.set(last, undefined);
  }
}
