import { type KubeObject, sameJson } from "../resources/index.ts";

/** Whether an update is worth a turn. A creation or a deletion always is. */
export type Predicate<T> = (before: T, after: T) => boolean;

/** Wakes when the part that `pick` returns differs. */
export function changed<T>(pick: (object: T) => unknown): Predicate<T> {
  return (before, after) => !sameJson(pick(before), pick(after));
}

/** Wakes for the spec, labels, annotations, finalizers and deletion, and not for status. */
export const specOrMetadataChanged: Predicate<KubeObject> = changed(({ metadata }) => ({
  ...metadata,
  resourceVersion: "",
}));
