import { type Child, type ChildSet, kept } from "../apply/index.ts";
import { isTransient, type StatusOf } from "../kube/index.ts";
import { type InvalidSpec, isDeleting, type Kind, type KubeObject, keyOf } from "../resources/index.ts";
import type { Controller, SharedControllers } from "./controller.ts";
import { type MaybePromise, type Problem, problemOf, reconcileStatus, type StatusOptions } from "./status-handler.ts";

export interface GeneratingOptions<T> extends StatusOptions<T>, ChildSet {
  /** Run once for each version of the owner, instead of whenever a child changes too. */
  oncePerVersion?: boolean;
  /** Runs in place of the handler for an object that fails its kind's schema. Without it, `onError` does. */
  onSchemaProblem?: (object: T, invalid: InvalidSpec) => MaybePromise<Generated<T>>;
}

/** If a child could not be written, it is given the problem and the error behind it. */
type DeferredStatus<T> = (problem: Problem | undefined, error?: unknown) => StatusOf<T> | undefined;

export interface Generated<T> {
  /** All that should exist; the rest of the set is deleted. Leave it out to touch no child. */
  children?: readonly Child[] | undefined;
  /**
   * A function runs after the children are written, when the caches show them, and is told if one was refused.
   * With a plain value, a refused child keeps the old status. Undefined leaves the status as it is.
   */
  status?: StatusOf<T> | DeferredStatus<T> | undefined;
}

export type GeneratingHandler<T> = (object: T, status: StatusOf<T> | undefined) => MaybePromise<Generated<T>>;

/**
 * Makes the children that `handler` returns exist, prunes the others, and then writes the status as a status handler does.
 * A crash may come between the two, so store a decision in status one reconcile before acting on it.
 * The handler is not called for an owner that is being deleted.
 */
export function registerGeneratingHandler<T extends KubeObject>(
  controller: Controller<T>,
  options: GeneratingOptions<T>,
  handler: GeneratingHandler<T>,
): void {
  const { controllers, kind } = controller;
  const handled = new Map<string, string>();
  for (const child of options.kinds) if (child.mirror !== "none") controller.owns(controllers.for(child));
  const children = controllers.apply.set(kind, options);

  controller.onChange(async (object, ref) => {
    await children.removeStrays(ref, object);
    if (!object || isDeleting(object)) return void handled.delete(keyOf(ref));
    if (handled.get(keyOf(ref)) === object.metadata.resourceVersion) return;

    await reconcileStatus(controller, options, object, async (before) => {
      const invalid = controller.cache.schemaProblemOf(object);
      const generated = await (invalid ? options.onSchemaProblem?.(object, invalid) : handler(object, before));
      if (!generated) return { error: invalid };

      const applying = generated.children && children.apply(object, generated.children);
      const error = await applying?.catch((cause: unknown) => cause);
      const { status } = generated;
      if (error === undefined) return { status: isDeferred<T>(status) ? status(undefined) : status };
      if (isTransient(error) || !isDeferred<T>(status)) return { error };
      return { status: status(problemOf(error), error), error };
    });
    if (options.oncePerVersion) handled.set(keyOf(ref), object.metadata.resourceVersion);
  }, options.when);
}

function isDeferred<T>(status: Generated<T>["status"]): status is DeferredStatus<T> {
  return typeof status === "function";
}

/** The cached children of these kinds that pass `keeps`, each to be left as it is. */
export function keptChildren(
  controllers: SharedControllers,
  owner: KubeObject,
  kinds: readonly Kind[],
  keeps: (child: KubeObject) => boolean = () => true,
): Child[] {
  return kinds.flatMap((kind) => {
    const owned = kind.mirror === "none" ? [] : controllers.for(kind).cache.ownedBy(owner);
    return owned.filter(keeps).map((child) => kept(kind, child));
  });
}
