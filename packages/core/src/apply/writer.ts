import { LRUCache } from "lru-cache";
import { isAlreadyExists } from "../kube/index.ts";
import {
  APPLIED_HASH,
  APPLY_SET,
  containsJson,
  controllerOf,
  hashJson,
  isDeleting,
  type Kind,
  type KubeObject,
  keyOf,
  type Manifest,
  type Ref,
} from "../resources/index.ts";
import type { Child } from "./child.ts";
import { NameTaken } from "./errors.ts";
import { ownerUidOf, remoteOwnerOf } from "./ownership.ts";
import type { Store } from "./store.ts";

export type Write = () => Promise<unknown>;

/** A child whose namespace and owner have been worked out. */
export interface Placed {
  child: Exclude<Child, { policy: "keep" }>;
  ref: Ref;
  owner: KubeObject;
  /** Adds the marks of ownership. */
  mark: (manifest: Manifest) => Manifest;
  /** Throws unless the API server holds the owner as it was seen. */
  confirmOwner: () => Promise<void>;
}

const RECHECK_MS = 5 * 60_000;

/** Decides the one write, if any, that each child of one kind needs. */
export class Writer {
  /** Cached objects that an apply returned. They are up to date, even if the server has normalised some fields. */
  private readonly answers = new WeakSet<KubeObject>();
  /** For a kind with no cache, the children that were lately found to be right. */
  private readonly confirmed = new LRUCache<string, string>({
    maxSize: 100_000,
    sizeCalculation: () => 1,
    ttl: RECHECK_MS,
  });

  constructor(
    private readonly kind: Kind,
    private readonly store: Store,
    private readonly set: string,
  ) {}

  writeFor(placed: Placed): Write | undefined {
    const { cache } = this.store;
    return cache ? this.against(cache.get(placed.ref), placed) : this.uncached(placed);
  }

  private against(existing: KubeObject | undefined, placed: Placed): Write | undefined {
    const { child, ref, owner, mark } = placed;
    if (!existing) return () => this.create(placed);
    if (isDeleting(existing)) return undefined;

    const { metadata } = existing;
    const holder = ownerUidOf(existing);
    if (holder !== owner.metadata.uid) {
      if (!holder && child.policy === "create-only" && child.shared) return undefined;
      if (holder || metadata.labels?.[APPLY_SET] !== this.set) {
        return () => Promise.reject(new NameTaken(this.kind, ref, controllerOf(existing) ?? remoteOwnerOf(existing)));
      }
      // `kubectl delete --cascade=orphan` left this child, so it is adopted. The owner is read live first: if it is the
      // one being deleted, the new owner reference would have Kubernetes collect the child.
      const marks = mark({ metadata: ref }).metadata;
      const ownerReferences = [...(metadata.ownerReferences ?? []), ...(marks.ownerReferences ?? [])];
      return async () => {
        await placed.confirmOwner();
        await this.store.client.patchIfUnchanged(metadata, { metadata: { ...marks, ownerReferences } });
      };
    }

    switch (child.policy) {
      case "create-only":
        return undefined;
      case "patch": {
        const patch = child.patch(existing);
        return patch && (() => this.store.client.patchIfUnchanged(metadata, patch));
      }
      case "apply": {
        const manifest = hashed(mark(child.build()));
        return this.isUpToDate(existing, manifest) ? undefined : () => this.apply(manifest, metadata.uid);
      }
    }
  }

  private async create(placed: Placed): Promise<void> {
    const manifest = placed.mark(placed.child.build());
    const { client, cache } = this.store;
    try {
      // An apply would take over someone else's object of this name, so it goes only where a live read finds none.
      if (placed.child.policy !== "apply") await client.create(manifest);
      else if (cache && (await client.get(placed.ref))) await this.against(cache.get(placed.ref), placed)?.();
      else await this.apply(hashed(manifest));
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      const existing = cache?.get(placed.ref) ?? (await client.get(placed.ref));
      if (!existing) throw error;
      await this.against(existing, placed)?.();
    }
  }

  private async apply(manifest: Manifest, uid?: string): Promise<void> {
    const { metadata } = await this.store.client.apply({ ...manifest, metadata: { ...manifest.metadata, uid } });
    const cached = this.store.cache?.get(metadata);
    if (cached?.metadata.resourceVersion === metadata.resourceVersion) this.answers.add(cached);
  }

  private isUpToDate(existing: KubeObject, manifest: Manifest): boolean {
    if (existing.metadata.annotations?.[APPLIED_HASH] !== manifest.metadata.annotations?.[APPLIED_HASH]) return false;
    if (this.answers.has(existing)) return true;
    if (this.kind.mirror === "whole" || !this.store.cache) return containsJson(existing, manifest);
    // The cache has only the fields that the schema names, so the manifest is trimmed in the same way.
    const whole = { ...existing, ...manifest, metadata: { ...existing.metadata, ...manifest.metadata } };
    const visible = this.kind.schema.safeParse(whole);
    return !visible.success || containsJson(existing, visible.data);
  }

  private uncached(placed: Placed): Write | undefined {
    const { child, ref, owner } = placed;
    const digest = owner.metadata.uid + (child.policy === "create-only" ? "" : hashJson(child.build()));
    if (this.confirmed.get(keyOf(ref)) === digest) return undefined;
    return async () => {
      const existing = await this.store.client.get(ref);
      if (existing && isDeleting(existing)) throw new Error("it is still being deleted");
      await this.against(existing, placed)?.();
      this.confirmed.set(keyOf(ref), digest);
    };
  }
}

function hashed(manifest: Manifest): Manifest {
  const annotations = { ...manifest.metadata.annotations, [APPLIED_HASH]: hashJson(manifest) };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}
