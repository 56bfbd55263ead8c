import { type ChildSet, kept } from "@remuda/core/apply";
import { type Controller, type Factory, type Problem, problemOf } from "@remuda/core/controller";
import { isFinished, Job, TRAIN_JOB_CONTROLLER, TrainJob, type TrainJobStatus } from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import {
  type Booking,
  claimRefOf,
  type Outcome,
  type PodSet,
  registerWorkload,
  type StatusUpdate,
  type WorkloadKind,
} from "@remuda/core/workload";
import type { Plan } from "../plan/plan.ts";
import type { TrainJobWatcher } from "../runtime/reconciler.ts";
import { RuntimeRegistry } from "../runtime/registry.ts";
import { Attempts, type Seen } from "./attempts.ts";
import { cleanupOf } from "./cleanup.ts";
import { endOrReplace, interrupted } from "./decisions.ts";
import { RuntimeNotFound } from "./errors.ts";
import { gangOf, podSetOf } from "./gang.ts";
import { type Planned, Plans } from "./plans.ts";
import { type GroupProgress, isOver, type Progress } from "./progress.ts";
import { ended, endingIn, hasEnded, statusUpdate } from "./status.ts";
import { Support } from "./support.ts";
import { JOBS_SET, Takeover } from "./takeover.ts";
import { watchPods, watchRuntimes } from "./watches.ts";

/** Runs a TrainJob as Kubernetes Jobs, made from its plan: its runtime with its own fields merged in. */
@injectable()
export class TrainJobReconciler implements WorkloadKind<TrainJob, Plan, Seen> {
  readonly childSet: ChildSet = {
    set: JOBS_SET,
    kinds: [Job],
    // In the foreground, a Job stays until its pods are gone, and does not count their end as a failure.
    deletion: ({ kind }) => (kind === Job.kind ? { propagation: "Foreground" } : undefined),
  };

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(TrainJob) private readonly trainJobs: Controller<TrainJob>,
    @inject(RuntimeRegistry) private readonly registry: RuntimeRegistry,
    @inject(Plans) private readonly plans: Plans,
    @inject(Attempts) private readonly attempts: Attempts,
    @inject(Support) private readonly support: Support,
    @inject(Takeover) private readonly takeover: Takeover,
  ) {}

  withWatchers(...watchers: TrainJobWatcher[]): this {
    for (const watcher of watchers)
      this.trainJobs.cache.listen((before, after) => watcher.notifyTrainJobUpdate(before, after));
    return this;
  }

  register(): void {
    watchPods(this.trainJobs, this.factory.core.pod);
    watchRuntimes(this.trainJobs, this.registry);
    this.trainJobs.cache.listen((before, after) => {
      if (before && (!after || hasEnded(after.status))) this.plans.forget(before);
    });
    registerWorkload(this.trainJobs, this);
  }

  async observe(job: TrainJob, now: Date): Promise<Seen | undefined> {
    if (job.spec.managedBy !== TRAIN_JOB_CONTROLLER) return undefined;
    const inherited = await this.takeover.adopt(job, now);
    // A job that needs no plan gets an error in its place, which nothing reads: `decide` ends its reconcile.
    const needsPlan = !inherited && !hasEnded(job.status) && this.registry.locate(job);
    const planned: Planned = needsPlan ? await this.plans.of(job) : { plan: new RuntimeNotFound(job) };
    const { plan, retry } = planned;
    // An invalid job that never started has no Jobs to track, and may have more groups than a status can list.
    const outline = plan instanceof Error && !job.status?.startTime ? undefined : planned.outline;
    const progress = this.attempts.progress(job, outline);
    const hasPods =
      plan instanceof Error
        ? progress.jobs.some((each) => !isOver(each))
        : this.gang(job, progress).some(({ jobs }) => jobs.length > 0);
    return { workload: job, spec: plan, outline, retry, progress, hasPods, inherited, now };
  }

  async decide(seen: Seen): Promise<Outcome<TrainJob> | undefined> {
    const { workload: job, spec: plan, outline, progress, inherited, now } = seen;
    if (inherited) return { update: inherited };
    if (job.status && hasEnded(job.status)) return this.cleanUp(job, job.status, now);
    if (!this.registry.locate(job)) return { update: this.unsupported(job, now) };

    const update = endOrReplace(job, outline, progress, now);
    if (update) {
      const { phase, reason = "", message = "" } = update;
      if (phase === "Failed" || reason === "Restarting") this.factory.recorder.warning(job, reason, message);
      return { update };
    }
    if (!job.spec.suspend) return undefined;
    // A suspended job books nothing, so its Jobs are made here and not in `run`.
    if (!(plan instanceof Error)) return this.attempts.advance(seen, plan, undefined);
    const problem = problemOf(plan);
    this.factory.recorder.warning(job, problem.reason, problem.message);
    return this.hold(seen, problem, undefined);
  }

  podSets({ workload: job, progress }: Seen): PodSet[] {
    return this.gang(job, progress).map((group) => podSetOf(job, group));
  }

  stop({ workload: job, progress, now }: Seen): StatusUpdate<TrainJob> {
    return statusUpdate(interrupted(job, progress), {}, now);
  }

  run(seen: Seen, plan: Plan, booking: Booking): Promise<Outcome<TrainJob>> {
    return this.attempts.advance(seen, plan, booking);
  }

  /** An invalid job keeps the cards that its pods use and, once evicted, its place in the queue. It asks for no others. */
  hold(seen: Seen, problem: Problem, booking: Booking | undefined): Outcome<TrainJob> {
    const wantsGpus = booking !== undefined && (seen.hasPods === true || booking.state === "evicted");
    return { ...this.attempts.hold(seen, { ...problem, retry: seen.retry }), wantsGpus };
  }

  report({ status }: TrainJob, problem: Problem | undefined, now: Date): StatusUpdate<TrainJob> {
    return hasEnded(status) ? {} : statusUpdate(status, { problem }, now);
  }

  private gang(job: TrainJob, progress: Progress): GroupProgress[] {
    return gangOf(job, progress, this.factory.gpu.gpuClaim.cache.get(claimRefOf(job)));
  }

  private async cleanUp(job: TrainJob, status: TrainJobStatus, now: Date): Promise<Outcome<TrainJob>> {
    const ending = isFinished(status.lifecycle) ? undefined : endingIn(status.conditions);
    if (ending) return { update: ended(status, ending, undefined, now) };
    const cleanup = cleanupOf(status, this.factory.batch.job.cache.ownedBy(job), now);
    if (cleanup.expired) await this.support.remove(job);
    const children = cleanup.keep.map((each) => kept(Job, each));
    return { children, update: { status: () => cleanup.status }, requeueAt: cleanup.next };
  }

  private unsupported({ spec: { runtimeRef }, status }: TrainJob, now: Date): StatusUpdate<TrainJob> {
    const message = `spec.runtimeRef: ${runtimeRef.apiGroup}/${runtimeRef.kind} is not one of ${this.registry.kinds.join(", ")}`;
    return ended(status, { phase: "Failed", reason: "TrainingRuntimeNotSupported", message }, undefined, now);
  }
}
