import { ApiError, ignore, isNotFound, isTransient, type StatusOf } from "../kube/index.ts";
import {
  type Condition,
  InvalidSpec,
  isRecord,
  type KubeObject,
  messageOf,
  sameJson,
  setCondition,
} from "../resources/index.ts";
import type { Controller } from "./controller.ts";
import type { Predicate } from "./predicates.ts";

export interface StatusOptions<T> {
  /** A condition that is True after a reconcile that succeeded and False, with the error, after one that failed. */
  condition?: string;
  /** Puts an error into the status in the kind's own way. It is given the old status. */
  onError?: (object: T, status: StatusOf<T> | undefined, problem: Problem) => StatusOf<T>;
  when?: Predicate<T>;
}

/** Why something is not as it should be, for a status or an Event. Code may read the reason, and never the message. */
export interface Problem {
  reason: string;
  message: string;
}

/** Returning undefined leaves the status as it is. */
export type StatusHandler<T> = (object: T, status: StatusOf<T> | undefined) => MaybePromise<StatusOf<T> | undefined>;
export type MaybePromise<T> = T | Promise<T>;

/** Both are set when the new status already reports the error. */
export interface HandlerResult<T> {
  status?: StatusOf<T> | undefined;
  error?: unknown;
}

/**
 * Writes the status that `handler` returns, if it differs. When it throws, the old status stays, with the error added.
 * An `InvalidSpec` then waits for the object to change, and anything else is tried again.
 */
export function registerStatusHandler<T extends KubeObject>(
  controller: Controller<T>,
  options: StatusOptions<T>,
  handler: StatusHandler<T>,
): void {
  controller.onChange(async (object) => {
    if (!object) return;
    await reconcileStatus(controller, options, object, async (status) => {
      const invalid = controller.cache.schemaProblemOf(object);
      return invalid ? { error: invalid } : { status: await handler(object, status) };
    });
  }, options.when);
}

export function problemOf(error: unknown): Problem {
  const cause = error instanceof Error && error.cause instanceof ApiError ? error.cause : error;
  const reason = cause instanceof ApiError ? cause.reason : cause instanceof Error ? cause.name : "";
  return { reason: reason || "Error", message: messageOf(error) };
}

export async function reconcileStatus<T extends KubeObject>(
  controller: Controller<T>,
  { condition, onError }: StatusOptions<T>,
  object: T,
  decide: (status: StatusOf<T> | undefined) => Promise<HandlerResult<T>>,
): Promise<void> {
  // `StatusOf` is defined as the type of this field.
  const before = (object as { status?: StatusOf<T> }).status;
  const { status, error } = await decide(before).catch((error: unknown): HandlerResult<T> => ({ error }));
  if (isTransient(error)) throw error;

  const problem = error === undefined ? undefined : problemOf(error);
  let after = status ?? (problem && onError ? onError(object, before, problem) : before);
  if (condition && (status || problem)) after = withCondition(after, before, condition, problem);
  if (after !== undefined && !sameJson(before, after)) {
    await controller.client.updateStatus(object, after).catch(ignore(isNotFound));
  }
  if (error !== undefined && !(error instanceof InvalidSpec)) throw error;
}

function withCondition<Status>(
  status: Status | undefined,
  before: Status | undefined,
  type: string,
  problem: Problem | undefined,
): Status {
  const conditionsOf = (of: unknown): Condition[] =>
    isRecord(of) && Array.isArray(of.conditions) ? of.conditions : [];
  const own = conditionsOf(status);
  // A handler that builds its status afresh must not move the condition's transition time.
  const carried = own.some((each) => each.type === type)
    ? []
    : conditionsOf(before).filter((each) => each.type === type);
  const update = { type, status: !problem, reason: "Reconciled", ...problem };
  // A caller that names a condition has a status with a list of them.
  return { ...status, conditions: setCondition([...own, ...carried], update, new Date()) } as Status;
}
