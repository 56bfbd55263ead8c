import type { Identity } from "../events/index.ts";
import type { Kind, KubeObject, Ref } from "../resources/index.ts";

/** Receives what a feed knows of one kind. It may be told things twice, or late. */
export interface FeedSink {
  put(object: KubeObject): void;
  deleted(last: Identity): void;
  /** The feed cannot say what the object holds, so it must be read live. */
  unknown(ref: Ref | Identity): void;
  /** False means that changes may be missing, so the cache is checked again before its next use. */
  synced(is: boolean): void;
}

/** Where caches get their objects: `mirrorFeed` or `watchFeed`. It runs until the signal aborts. */
export type Feed = (kind: Kind, sink: FeedSink, signal: AbortSignal) => Promise<void>;
