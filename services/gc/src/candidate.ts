import type { Kind, KubeObject } from "@remuda/core/resources";
import type { GcSettings } from "./settings.ts";
import type { Cached, Live } from "./views.ts";

export const KEEP = "remuda.dev/keep";

export type Reason = "OwnerGone" | "OwnerReplaced" | "Expired" | "NodeGone" | "NodeOutOfService" | "NodeUnreachable";

/** Why an object may go, as live reads have confirmed. */
export interface Garbage {
  /** The version that was judged. No other may be deleted. */
  object: KubeObject;
  reason: Reason;
  message: string;
  /** With no grace period. */
  force?: boolean;
}

/** An object that is garbage if the caches are right. */
export interface Candidate {
  kind: Kind;
  object: KubeObject;
  /** Judges again from live reads. */
  confirm: () => Promise<Garbage | undefined>;
}

export type Labelled = Pick<Candidate, "kind" | "object">;

/** What each rule is given in one sweep. */
export interface Search {
  cached: Cached;
  live: Live;
  settings: GcSettings;
  now: number;
  /** The namespaces that are watched. Empty for all. */
  namespaces: readonly string[];
  /** Objects of kinds that have no cache, found by their owner-UID label. */
  labelled: readonly Labelled[];
  /** The UIDs of workloads that an event says are gone. The caches may hear of it later. */
  deletedUids: ReadonlySet<string>;
}

/** What one rule finds in the caches. */
export interface Findings {
  candidates: Candidate[];
  /** What people should know of, and that is left alone. */
  warnings?: { object: KubeObject; reason: string; message: string }[];
  /** When the passing of time alone makes another candidate, in milliseconds since 1970. */
  due?: number;
}

export function isKept({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[KEEP] !== undefined;
}

/** All that Kubernetes would delete along with an object. */
export function descendantsOf(object: KubeObject, cached: Cached): KubeObject[] {
  // Anyone can write owner references that form a circle.
  const found = new Map([[object.metadata.uid, object]]);
  for (const owner of found.values())
    for (const child of cached.childrenOf(owner)) found.set(child.metadata.uid, child);
  return [...found.values()].slice(1);
}

export function holdsKept(object: KubeObject, cached: Cached): boolean {
  return isKept(object) || descendantsOf(object, cached).some(isKept);
}
