import { type KubeObject, sameJson } from "../resources/index.ts";

/** Whether an update calls for a reconcile. */
export type Predicate<T> = (before: T, after: T) => boolean;

/** Which changes call for a reconcile, as in controller-runtime. One that is left out lets all of its sort through. */
export interface Predicates<T> {
  create?(object: T): boolean;
  update?: Predicate<T> | undefined;
  delete?(object: T): boolean;
  /** Asked of every cached object when the process starts to reconcile, as changes may have gone unseen until then. */
  generic?(object: T): boolean;
}

/** A lone `Predicate` is that of updates. */
export function toPredicates<T>(when: Predicate<T> | Predicates<T> = {}): Predicates<T> {
  return typeof when === "function" ? { update: when } : when;
}

export function passes<T>(predicates: Predicates<T>, before: T | undefined, after: T | undefined): boolean {
  if (before && after) return predicates.update?.(before, after) ?? true;
  if (after) return predicates.create?.(after) ?? true;
  return before !== undefined && (predicates.delete?.(before) ?? true);
}

/** Lets an update through if the part that `pick` returns differs. */
export function changed<T>(pick: (object: T) => unknown): Predicate<T> {
  return (before, after) => !sameJson(pick(before), pick(after));
}

/** Lets through changes to the spec, labels, annotations, finalizers and deletion, and not to status. */
export const specOrMetadataChanged: Predicate<KubeObject> = changed(({ metadata }) => ({
  ...metadata,
  resourceVersion: "",
}));
