import type { Child, ChildSet } from "../apply/index.ts";
import { isTransient, type StatusOf } from "../kube/index.ts";
import { isDeleting, type KubeObject, keyOf } from "../resources/index.ts";
import type { Controller } from "./controller.ts";
import { type MaybePromise, type Problem, problemOf, type StatusOptions, takeTurn } from "./status-handler.ts";

export interface GeneratingOptions<T> extends StatusOptions<T>, ChildSet {
  /** Run once for each version of the owner, instead of whenever a child changes too. */
  oncePerVersion?: boolean;
}

type DeferredStatus<T> = (refusal: Problem | undefined) => StatusOf<T> | undefined;

export interface Generated<T> {
  /** All that should exist; the rest of the set is deleted. Leave it out to touch no child. */
  children?: readonly Child[] | undefined;
  /**
   * A function runs after the children are written, when the caches show them, and is told if one was refused.
   * With a plain value, a refusal keeps the old status. Undefined leaves the status as it is.
   */
  status?: StatusOf<T> | DeferredStatus<T> | undefined;
}

export type GeneratingHandler<T> = (object: T, status: StatusOf<T> | undefined) => MaybePromise<Generated<T>>;

/**
 * Makes the children that `handler` returns exist, prunes the others, and then writes the status as a status handler does.
 * A crash may come between the two, so a decision that must be remembered goes into status a turn before it is acted on.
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

    await takeTurn(controller, options, object, async (before) => {
      const generated = await handler(object, before);
      const error = await (generated.children && children.apply(object, generated.children))?.catch(
        (refusal: unknown) => refusal,
      );
      const { status } = generated;
      if (!isDeferred<T>(status)) return error === undefined ? { status } : { error };
      return isTransient(error)
        ? { error }
        : { status: status(error === undefined ? undefined : problemOf(error)), error };
    });
    if (options.oncePerVersion) handled.set(keyOf(ref), object.metadata.resourceVersion);
  }, options.when);
}

function isDeferred<T>(status: Generated<T>["status"]): status is DeferredStatus<T> {
  return typeof status === "function";
}
