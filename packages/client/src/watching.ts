import { LoopTimer } from "@remuda/core/controller";
import { ApiError, isForbidden, type Kube, type ListOptions, listWatch, SILENT } from "@remuda/core/kube";
import { type Kind, type KubeObject, messageOf } from "@remuda/core/resources";
import type { Notify } from "./reading.ts";

export interface Watched extends Omit<ListOptions, "signal"> {
  kind: Kind;
  /** If the user may not watch it, it has no objects. */
  optional?: boolean;
}

export interface Watching {
  signal: AbortSignal;
  notify: Notify;
}

const WATCH_SECONDS = 120;

/**
 * Yields all the objects once each kind has been listed, and again after any change, until the signal aborts. A slow
 * reader skips states. It waits out an outage, and throws if the API server refuses the request.
 */
export async function* watchObjects(
  kube: Kube,
  watched: readonly Watched[],
  { signal, notify }: Watching,
): AsyncGenerator<KubeObject[], undefined> {
  const states = new Map<Watched, Map<string, KubeObject>>();
  const timer = new LoopTimer();
  let refusal: unknown;
  let outage = false;

  function start(source: Watched): AbortController {
    const own = new AbortController();
    let listing = new Map<string, KubeObject>();
    const warn = ({ err }: { err?: unknown }): void => {
      if (!(err instanceof ApiError && [400, 401, 403].includes(err.code))) {
        if (!outage) notify(`The API server cannot be reached; trying again. ${messageOf(err)}`);
        outage = true;
        return;
      }
      own.abort();
      if (source.optional && isForbidden(err)) states.set(source, states.get(source) ?? new Map());
      else refusal = err;
      timer.fire();
    };
    void listWatch(
      kube.client(source.kind),
      {
        listing: () => void (listing = new Map()),
        page: (items) => items.forEach((item) => void listing.set(item.metadata.uid, item)),
        listed() {
          states.set(source, listing);
          timer.fire();
        },
        changed(events) {
          for (const { type, object } of events.filter((event) => event.type !== "BOOKMARK")) {
            if (type === "DELETED") states.get(source)?.delete(object.metadata.uid);
            else states.get(source)?.set(object.metadata.uid, object);
            timer.fire();
          }
        },
        connected: (is) => void (outage &&= !is),
      },
      { ...source, timeoutSeconds: WATCH_SECONDS, log: { ...SILENT, warn }, signal: own.signal },
    );
    return own;
  }

  const watches = watched.map(start);
  try {
    for (await timer.wait(Infinity, signal); !signal.aborted; await timer.wait(Infinity, signal)) {
      if (refusal) throw refusal;
      if (states.size === watched.length) yield [...states.values()].flatMap((objects) => [...objects.values()]);
    }
  } finally {
    for (const watch of watches) watch.abort();
  }
}
