import type { Factory } from "@remuda/core/controller";
import type { Client, DeleteOptions } from "@remuda/core/kube";
import type { Kind, KubeObject, Ref } from "@remuda/core/resources";
import { departedJobs } from "./departed-jobs.ts";
import { childKinds } from "./kinds.ts";

/** What the caches hold. It may be behind, differently for each kind, so nothing is deleted on its word alone. */
export interface Cached {
  list<T extends KubeObject>(kind: Kind<T>): T[];
  get<T extends KubeObject>(kind: Kind<T>, ref: Ref): T | undefined;
  childrenOf(owner: KubeObject): KubeObject[];
  /** Whether this is the UID of a workload's Job that has gone and left pods behind. */
  wasOurJob(uid: string): boolean;
}

/** The API server. */
export interface Live {
  get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined>;
  /** The UID of whatever has this name. It throws for a kind that is not served, whose objects may exist all the same. */
  uidOf(kind: Kind, ref: Ref): Promise<string | undefined>;
  /** Deletes this very version of this very object. False if it was gone already. */
  delete(kind: Kind, object: KubeObject, options: DeleteOptions): Promise<boolean>;
}

export function cachedView(factory: Factory): Cached {
  const children = childKinds.map((kind) => factory.for(kind).cache);
  const departed = departedJobs(factory);
  return {
    wasOurJob: (uid) => departed.has(uid),
    list: (kind) => factory.for(kind).cache.list(),
    get: (kind, ref) => factory.for(kind).cache.get(ref),
    childrenOf: (owner) => children.flatMap((cache) => cache.ownedBy(owner)),
  };
}

export function liveView(factory: Factory): Live {
  const clientOf = <T extends KubeObject>(kind: Kind<T>): Client<T> =>
    kind.mirror === "none" ? factory.kube.client(kind) : factory.for(kind).client;
  return {
    get: (kind, ref) => clientOf(kind).get(ref),
    async uidOf(kind, ref) {
      const client = clientOf(kind);
      const found = await client.get(ref);
      if (found) return found.metadata.uid;
      // A read answers 404 for a missing object and for a missing kind. A list does so only for the second.
      const fieldSelector = `metadata.name=${ref.name.replace(/[\\,=]/g, "\\$&")}`;
      const { items } = await client.list({ namespace: ref.namespace, fieldSelector, metadataOnly: true });
      return items[0]?.metadata.uid;
    },
    delete: (kind, { metadata }, options) =>
      clientOf(kind).delete(metadata, { ...options, ifVersion: metadata.resourceVersion }),
  };
}
