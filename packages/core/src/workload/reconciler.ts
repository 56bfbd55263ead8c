import type { Child } from "../apply/index.ts";
import {
  type Controller,
  type Generated,
  type GeneratingOptions,
  keptChildren,
  type Problem,
  problemOf,
  registerGeneratingHandler,
} from "../controller/index.ts";
import type { StatusOf } from "../kube/index.ts";
import { GpuClaim, InvalidSpec, Job, Pod } from "../resources/index.ts";
import { DRY_RUN_TTL_MS } from "./admitted-shapes.ts";
import { type Booking, mayRun, unmanaged } from "./booking.ts";

import { needsNewDryRun } from "./claim-groups.ts";
import type { Observed, Outcome, StatusUpdate, Workload, WorkloadKind } from "./contract.ts";
import { FailureRecorder, suspectNodeOf } from "./failures/recorder.ts";
import { Gangs } from "./gangs.ts";
import { statusAfter, storedPlace } from "./status.ts";

/** Gives a kind GPU queues, gang starts, preemption, `status.lifecycle`, timers and the handling of invalid specs. */
export function registerWorkload<T extends Workload, Spec, Seen extends Observed<T, Spec>>(
  controller: Controller<T>,
  kind: WorkloadKind<T, Spec, Seen>,
): void {
  const reconciler = new WorkloadReconciler(controller, kind);
  const options: GeneratingOptions<T> = {
    ...kind.childSet,
    kinds: kind.podSets ? [GpuClaim, ...kind.childSet.kinds] : kind.childSet.kinds,
    onError: (workload, _, problem) => reconciler.onError(workload, problem),
    onSchemaProblem: (workload, invalid) => reconciler.onSchemaProblem(workload, problemOf(invalid)),
  };
  registerGeneratingHandler(controller, options, (workload) => reconciler.reconcile(workload, new Date()));
}

class WorkloadReconciler<T extends Workload, Spec, Seen extends Observed<T, Spec>> {
  /** Absent for a kind that books nothing itself. */
  private readonly gangs: Gangs | undefined;
  private readonly failures: FailureRecorder;
  /** For the status that a reconcile of this very object writes. */
  private readonly failedNodes = new WeakMap<T, string | undefined>();

  constructor(
    private readonly controller: Controller<T>,
    private readonly kind: WorkloadKind<T, Spec, Seen>,
  ) {
    this.gangs = kind.podSets && new Gangs(controller.controllers);
    this.gangs?.wake(controller);
    this.failures = new FailureRecorder(controller.controllers);
  }

  async reconcile(workload: T, now: Date): Promise<Generated<T>> {
    const { kind } = this;
    // 1. Look at the workload, and record any failure while its pods still have their logs.
    const seen = await kind.observe(workload, now);
    if (!seen) return {};
    const attempt = kind.attempt?.(seen);
    const failure = attempt && (await this.failures.record(attempt, now));
    this.failedNodes.set(workload, suspectNodeOf(failure));
    // If it has been evicted, the pods whose grace period is capped go first.
    await this.gangs?.capGrace(workload, { isStored: isQueued(workload) });

    // 2. Let it end, restart or be suspended, none of which waits for GPUs.
    const decided = await kind.decide?.(seen, failure);
    if (decided) return this.carryOut(workload, decided, undefined, now);

    // 3. Ask for its GPUs.
    const { spec } = seen;
    if (spec instanceof Error) return this.reconcileInvalid(seen, spec);
    const booking = await this.book(seen, spec);
    if (booking instanceof InvalidSpec) return this.reconcileInvalid(seen, booking);

    // The booking may show a shrink that came after step 1.
    await this.gangs?.capGrace(workload, { isStored: isQueued(workload) });
    // The gpu service deletes a gated pod that has no claim, so a workload that runs makes none until its claim exists.
    if (mayRun(booking) && !booking.claim && booking.children.length > 0)
      return { children: [...booking.children, ...this.childrenOf(workload)] };

    // 4. Stop it if it has lost them. Otherwise make its children match what it was granted.
    const outcome = this.stop(seen, booking) ?? (await kind.run(seen, spec, booking));
    if (needsNewDryRun(booking.claim)) this.controller.enqueueAfter(workload.metadata, DRY_RUN_TTL_MS);
    return this.carryOut(workload, outcome, booking, now);
  }

  /** An invalid spec leaves the claim and the pods as they are, but is no shelter from preemption. */
  private async reconcileInvalid(seen: Seen, error: Error): Promise<Generated<T>> {
    const { workload, hasPods = false, now } = seen;
    const problem = this.warn(workload, problemOf(error));
    const booking = this.gangs?.hold(workload, hasPods);
    const outcome =
      (booking && this.stop(seen, booking, problem)) ??
      (await this.kind.hold?.(seen, problem, booking)) ??
      this.hold(workload, problem, booking);
    return this.carryOut(workload, outcome, booking, now);
  }

  /** An eviction is stored before any pod goes, so that nobody takes the pods' end for a failure. */
  private stop(seen: Seen, booking: Booking, problem?: Problem): Outcome<T> | undefined {
    const { workload, hasPods } = seen;
    if (!hasPods || mayRun(booking)) return undefined;
    const update = this.kind.stop?.(seen, booking) ?? (isQueued(workload) ? undefined : this.report(workload, problem));
    return update && { update: { ...update, problem } };
  }

  onError(workload: T, problem: Problem): StatusOf<T> {
    const update = this.report(workload, this.warn(workload, problem));
    return statusAfter(workload, update, new Date(), update.phase === "Suspended" ? {} : storedPlace(workload));
  }

  /** The kind's own functions may throw on such an object, so the defaults apply. */
  onSchemaProblem(workload: T, problem: Problem): Generated<T> {
    const hasPods = this.childrenOf(workload).some(runsPods);
    const booking = this.gangs?.hold(workload, hasPods);
    if (!booking) return { status: this.onError(workload, problem) };
    return this.carryOut(workload, this.hold(workload, this.warn(workload, problem), booking), booking, new Date());
  }

  private async book(seen: Seen, spec: Spec): Promise<Booking | InvalidSpec> {
    const podSets = this.kind.podSets?.(seen, spec);
    if (!this.gangs || !podSets) return unmanaged([]);
    const { workload, hasPods: started = false } = seen;
    const ownsPods = this.kind.childSet.kinds.includes(Pod);
    const pods = ownsPods ? this.controller.controllers.for(Pod).cache.ownedBy(workload) : undefined;
    return this.gangs.book(workload, podSets, { started, pods }).catch((error: unknown) => {
      if (error instanceof InvalidSpec) return error;
      throw error;
    });
  }

  private hold(workload: T, problem: Problem, booking: Booking | undefined): Outcome<T> {
    const update = this.report(workload, problem);
    if (booking?.state !== "evicted" || !isQueued(workload)) return { update };
    const children = this.childrenOf(workload).filter((child) => !runsPods(child));
    return { children, update: () => this.report(workload, problem) };
  }

  private carryOut(workload: T, outcome: Outcome<T>, booking: Booking | undefined, now: Date): Generated<T> {
    const { children, update, requeueAt, wantsGpus = true } = outcome;
    this.controller.enqueueAt(workload.metadata, requeueAt);
    const claim = wantsGpus ? (booking?.children ?? []) : [];
    const place = this.gangs && (wantsGpus ? booking?.standing : {});
    const waitsUntil = claim.length > 0 && booking ? firstStatusAt(workload, booking, now) : 0;
    const canWait = waitsUntil > now.getTime();
    if (canWait) this.controller.enqueueAt(workload.metadata, waitsUntil);
    const failedNode = this.failedNodes.get(workload);
    const toStatus = (each: StatusUpdate<T> | undefined): StatusOf<T> | undefined =>
      each && (each.problem || !canWait) ? statusAfter(workload, { failedNode, ...each }, now, place) : undefined;
    return {
      children: children && [...claim, ...children],
      status: typeof update === "function" ? (problem, error) => toStatus(update(problem, error)) : toStatus(update),
    };
  }

  private report(workload: T, problem: Problem | undefined): StatusUpdate<T> {
    return this.kind.report?.(workload, problem, new Date()) ?? { problem };
  }

  private warn(workload: T, problem: Problem): Problem {
    const reason = (problem.reason === "InvalidSpec" && this.kind.invalidSpecReason) || problem.reason;
    this.controller.controllers.recorder.warning(workload, reason, problem.message);
    return problem;
  }

  private childrenOf(workload: T): Child[] {
    return keptChildren(this.controller.controllers, workload, this.kind.childSet.kinds);
  }
}

const FIRST_ANSWER_MS = 2000;

/** A new workload's first status waits a moment for the queue's answer, which would otherwise replace it at once. */
function firstStatusAt({ status }: Workload, { state, claim }: Booking, now: Date): number {
  if (status || state !== "waiting" || claim?.status) return 0;
  const asked = claim ? Date.parse(claim.metadata.creationTimestamp) : now.getTime();
  return asked > now.getTime() ? 0 : asked + FIRST_ANSWER_MS;
}

function isQueued({ status }: Workload): boolean {
  return status?.lifecycle?.phase === "Queued";
}

function runsPods({ kind }: Child): boolean {
  return kind === Pod || kind === Job;
}
