import type { Kube } from "@remuda/core/kube";
import type { WatchedLists } from "../live/watched-lists.ts";

/** One person who has signed in. */
export interface Viewer {
  /** Has that person's rights, and no others. */
  kube: Kube;
  lists: WatchedLists;
  /** Where they work, if that is known. */
  namespace: string | undefined;
}
