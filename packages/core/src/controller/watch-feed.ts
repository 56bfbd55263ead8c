import { type Kube, type Log, listWatch, type WatchSink } from "../kube/index.ts";
import { type KubeObject, slim } from "../resources/index.ts";
import type { Feed } from "./feed.ts";

/** Fills caches straight from the API server, for a controller that has no right to the mirror. */
export function watchFeed(kube: Kube, log: Log, namespaces: readonly string[] = []): Feed {
  return async (kind, sink, signal) => {
    const scopes = kind.namespaced && namespaces.length > 0 ? namespaces : [undefined];
    const current = new Set<string | undefined>();

    const sinkFor = (namespace: string | undefined): WatchSink<KubeObject> => {
      const connected = (is: boolean): void => {
        if (is) current.add(namespace);
        else current.delete(namespace);
        sink.synced(current.size === scopes.length);
      };
      return {
        connected,
        listing: () => connected(false),
        page: (items) => items.forEach((item) => sink.put(slim(kind, item))),
        listed: () => undefined,
        changed: (events) => {
          for (const { type, object } of events) {
            if (type === "DELETED") sink.deleted(object.metadata);
            else if (type !== "BOOKMARK") sink.put(slim(kind, object));
          }
        },
      };
    };
    const options = { metadataOnly: kind.mirror === "metadata", log, signal };
    await Promise.all(
      scopes.map((namespace) => listWatch(kube.client(kind), sinkFor(namespace), { ...options, namespace })),
    );
  };
}
