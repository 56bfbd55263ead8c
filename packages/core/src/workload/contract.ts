import type { Child, ChildSet } from "../apply/index.ts";
import type { MaybePromise, Problem } from "../controller/index.ts";
import type { StatusOf } from "../kube/index.ts";
import type { FirstFailure, KubeObject, Lifecycle, LifecycleUpdate } from "../resources/index.ts";
import type { Booking } from "./booking.ts";
import type { AttemptView } from "./failures/recorder.ts";
import type { PodSet } from "./pod-set.ts";

/** An object whose progress is kept in `status.lifecycle`. */
export type Workload = KubeObject & { status?: { lifecycle?: Lifecycle | undefined } | undefined };

/** What one reconcile sees of a workload. A kind extends it with whatever else its functions need. */
export interface Observed<T, Spec> {
  workload: T;
  /** The spec as the kind reads it, or what is wrong with it. The error's name becomes the reason in status. */
  spec: Spec | Error;
  /** Whether it has pods now, or Jobs that make pods. */
  hasPods?: boolean;
  now: Date;
}

/** What a kind wants in its status. The library works out `status.lifecycle` from it, with the event counts. */
export interface StatusUpdate<T> extends Partial<LifecycleUpdate> {
  /** Shown in place of any other reason and message, even the queue's. */
  problem?: Problem | undefined;
  /** The rest of the status, given the new lifecycle. Without it, the other fields stay as they are. */
  status?: (lifecycle: Lifecycle) => StatusOf<T>;
}

/** Runs after the children are written. It is given the problem, and the error behind it, if one was refused. */
export type DeferredUpdate<T> = (problem: Problem | undefined, error?: unknown) => StatusUpdate<T> | undefined;

export interface Outcome<T> {
  /** All that should exist, other than the GpuClaim. Leave it out to touch no child. */
  children?: readonly Child[] | undefined;
  /** Leave it out to keep the status as it is. */
  update?: StatusUpdate<T> | DeferredUpdate<T> | undefined;
  /** When to reconcile again although nothing has changed, in epoch milliseconds. */
  requeueAt?: number | undefined;
  /** False takes the workload out of its queue, for as long as it could not use GPUs anyway. */
  wantsGpus?: boolean;
}

/**
 * What a kind of workload tells `registerWorkload`. Each reconcile calls these in the order in which they are listed.
 * A process may die between any two writes, so a decision must be stored in status one reconcile before it is acted on.
 */
export interface WorkloadKind<T extends Workload, Spec, Seen extends Observed<T, Spec> = Observed<T, Spec>> {
  /** The children that `run` returns. The library adds the GpuClaim. */
  readonly childSet: ChildSet;
  /** The reason of the Warning event for an invalid spec, if not `InvalidSpec`. */
  readonly invalidSpecReason?: string;

  /** Reads the spec and the children. Undefined leaves the workload alone, as when another controller manages it. */
  observe(workload: T, now: Date): MaybePromise<Seen | undefined>;

  /** The pods of the present attempt. The library finds their first failure, and keeps it with their last lines. */
  attempt?(seen: Seen): AttemptView | undefined;

  /**
   * Whatever does not depend on GPUs: an ending, a restart, a suspension, clean-up. An outcome ends the reconcile, and
   * if it lists children, the GpuClaim is deleted.
   */
  decide?(seen: Seen, failure?: FirstFailure): MaybePromise<Outcome<T> | undefined>;

  /** The pods that must start together. A kind whose pods belong to another workload, as a RayJob's do, has none. */
  podSets?(seen: Seen, spec: Spec): readonly PodSet[];

  /**
   * Called while a workload has pods and no longer the right to them, even if its spec is invalid. A kind that counts
   * attempts returns the status that ends the present one, at no cost to its retry budget, and undefined once that is
   * stored. The pods themselves go because `run` is then granted none.
   */
  stop?(seen: Seen, booking: Booking): StatusUpdate<T> | undefined;

  /** Returns at most `booking.granted(name)` pods of each pod set, made from `booking.prepare(name, template)`. */
  run(seen: Seen, spec: Spec, booking: Booking): MaybePromise<Outcome<T>>;

  /**
   * Takes the place of `run` while the spec is invalid. Without it, the problem is reported and every child stays,
   * except that Pods and Jobs are deleted once the workload has lost its GPUs.
   */
  hold?(seen: Seen, problem: Problem, booking: Booking | undefined): MaybePromise<Outcome<T>>;

  /** The status when nothing else could be done, as after an error. Without it, only the lifecycle changes. */
  report?(workload: T, problem: Problem | undefined, now: Date): StatusUpdate<T>;
}
