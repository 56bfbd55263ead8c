import type { Registry } from "prom-client";
import type { Kube, Log } from "../kube/index.ts";
import type { Kind } from "../resources/index.ts";
import type { Feed } from "./feed.ts";

export interface ControllersOptions {
  kube: Kube;
  feed: Feed;
  log: Log;
  /** Unless empty, objects of other namespaces are never cached. */
  namespaces?: readonly string[];
  /** If given, asking for any other kind is an error. */
  kinds?: readonly Kind[];
  registry?: Registry;
}
