// What a workload's own labels and annotations ask of its queue.

import type { Problem } from "../controller/index.ts";
import {
  controllerOf,
  InvalidSpec,
  type KubeObject,
  type Lifecycle,
  lifecycleOf,
  type QueueTerms,
  SUBMITTED_BY,
} from "../resources/index.ts";
import { ifAny } from "./constraints.ts";

export const PRIORITY_CLASS = "remuda.dev/priority-class";
export const MAX_RUN_SECONDS = "remuda.dev/max-run-seconds";
export const ON_TIME_LIMIT = "remuda.dev/on-time-limit";
export const MOVABLE = "remuda.dev/movable";

/** Nodes to try last, comma-separated. A RayJob gives its next cluster those on which it has failed. */
export const AVOID_NODES = "remuda.dev/avoid-nodes";
const MOST_AVOIDED = 32;

/** The reason of a workload that its queue has stopped for good. */
export const TIME_LIMIT_EXCEEDED = "TimeLimitExceeded";

const MOST_SECONDS = 2 ** 31 - 1;

/** Undefined if it asks for nothing. A value that cannot be read is an `InvalidSpec`. */
export function termsOf(workload: Pick<KubeObject, "metadata">): QueueTerms | undefined {
  const { labels = {}, annotations = {} } = workload.metadata;
  const read = (key: string, isValid: (text: string) => boolean, form: string): string | undefined => {
    const text = annotations[key]?.trim();
    if (text === undefined || isValid(text)) return text;
    throw new InvalidSpec(`metadata.annotations[${key}]`, `${JSON.stringify(text)} must be ${form}`);
  };
  const isSeconds = (text: string): boolean => /^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MOST_SECONDS;
  const seconds = read(MAX_RUN_SECONDS, isSeconds, "a whole number of seconds with no unit, such as 3600");
  const action = read(ON_TIME_LIMIT, (text) => text === "Fail" || text === "Requeue", "Fail or Requeue");
  const movable = read(MOVABLE, (text) => text === "true" || text === "false", "true or false");

  // A service has no end to fail at.
  const isService = controllerOf(workload)?.kind === "RayService";
  const terms = {
    user: annotations[SUBMITTED_BY],
    priorityClassName: labels[PRIORITY_CLASS] || undefined,
    maxRunSeconds: seconds === undefined ? undefined : Number(seconds),
    requeues: action === "Requeue" || isService || undefined,
    movable: movable === "true" || undefined,
    avoid: ifAny(avoidedBy(workload)),
  };
  return Object.values(terms).some((value) => value !== undefined) ? terms : undefined;
}

/** The nodes on which a workload would rather not run again. */
export function avoidedBy(workload: Pick<KubeObject, "metadata">): string[] {
  const named = workload.metadata.annotations?.[AVOID_NODES]?.split(",").map((node) => node.trim()) ?? [];
  return [...named.filter(Boolean), ...(lifecycleOf(workload)?.failedNodes ?? [])].slice(-MOST_AVOIDED);
}

/** The merge patch that makes a claim's `spec.terms` these and no more. */
export function termsPatch(terms: QueueTerms | undefined): object | null {
  if (!terms) return null;
  const { user = null, priorityClassName = null, maxRunSeconds = null, requeues = null, movable = null } = terms;
  return { user, priorityClassName, maxRunSeconds, requeues, movable, avoid: terms.avoid ?? null };
}

/** Why a workload must now fail, if its stored status says that its queue has stopped it at a time limit. */
export function timeLimitFailure(lifecycle: Lifecycle | undefined): Problem | undefined {
  const { phase, reason, message = "" } = lifecycle ?? {};
  return phase === "Queued" && reason === TIME_LIMIT_EXCEEDED ? { reason, message } : undefined;
}
