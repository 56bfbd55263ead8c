import { type Child, type ChildSet, kept } from "@remuda/core/apply";
import { type Controller, type Factory, type Problem, problemOf } from "@remuda/core/controller";
import { Event, type FirstFailure, Job, type Pod, type Ref, timestamp } from "@remuda/core/resources";
import {
  type AttemptView,
  type Booking,
  claimRefOf,
  earliest,
  type Observed,
  type Outcome,
  type PodSet,
  podCreationProblem,
  pollAt,
  type StatusUpdate,
  type Workload,
  type WorkloadKind,
} from "@remuda/core/workload";
import type { Layout } from "../template/outline.ts";
import { crashToKeep } from "./crashes.ts";
import { deadlineOf, endOrReplace, interrupted, resumeTimeOf, withCounts } from "./decisions.ts";
import { dryRunJobs, dueJobs } from "./due-jobs.ts";
import { losesKeptRank } from "./elastic.ts";
import { hasEnded } from "./ending.ts";
import { gangOf, podSetsOf } from "./gang.ts";
import { barrierOf, restartsInPlace } from "./in-place.ts";
import { type Interruption, Interruptions } from "./interruptions.ts";
import { phaseOf } from "./phase.ts";
import { type GroupProgress, isRunning, type Progress, progressOf, shortOfPods } from "./progress.ts";
import { type Change, type JobProblem, type Plan, type Run } from "./run.ts";
import { suspendJobs, updateJobs } from "./running-jobs.ts";
import { Support } from "./support.ts";
import { watchPods } from "./watch-pods.ts";

/** New Jobs are made from the plan. An invalid run has none, but may have a layout by which to track its present Jobs. */
export interface Planned {
  plan: Plan | Error;
  layout?: Layout | undefined;
  /** Whether the error may clear without any change that a watch would report. */
  retry?: boolean;
}

/** What a reconcile sees of a TrainJob or a JobSet. `spec` is its plan. */
export interface Seen<T> extends Observed<T, Plan>, Omit<Planned, "plan"> {
  run: Run;
  progress: Progress;
  interruption: Interruption | undefined;
}

/**
 * Runs groups of Jobs: makes those that are due, applies the success and failure policies, and deletes the Jobs of other
 * attempts. A kind supplies the plan, writes the status in its own fields, and cleans up after the end.
 */
export abstract class Engine<T extends Workload, S extends Seen<T> = Seen<T>> implements WorkloadKind<T, Plan, S> {
  readonly childSet: ChildSet;
  protected readonly support: Support<T>;
  protected readonly jobs: Controller<Job>;
  private readonly interruptions: Interruptions<T>;
  private readonly podsOf: (run: Ref) => Pod[];

  /** The reason of the Warning event for a Job that the API server refuses. */
  protected abstract readonly jobRefusedReason: string;

  constructor(
    protected readonly factory: Factory,
    protected readonly runs: Controller<T>,
    sets: { jobs: string; support: string; adoptUnlabelled?: boolean },
  ) {
    this.jobs = factory.batch.job;
    this.support = new Support(factory, runs, sets.support);
    this.interruptions = new Interruptions(factory, runs);
    this.podsOf = watchPods(runs, factory.core.pod);
    this.childSet = {
      set: sets.jobs,
      kinds: [Job],
      adoptUnlabelled: sets.adoptUnlabelled ?? false,
      // In the foreground, a Job stays until its pods are gone, and does not count their end as a failure.
      deletion: ({ kind }) => (kind === Job.kind ? { propagation: "Foreground" } : undefined),
    };
  }

  abstract observe(workload: T, now: Date): Promise<S | undefined>;

  protected abstract toUpdate(seen: S, change: Change): StatusUpdate<T>;

  attempt({ workload, progress, interruption }: S): AttemptView {
    return { workload, lifecycle: workload.status?.lifecycle, pods: progress.pods, ending: interruption };
  }

  /** For a run that has not ended. */
  async decide(seen: S, failure?: FirstFailure): Promise<Outcome<T> | undefined> {
    const { run, spec: plan, layout, progress, interruption, now } = seen;
    await this.interruptions.clearLostNodes(run, progress, now);
    const change = endOrReplace(run, layout, progress, now, { interruption, failure });
    if (change) {
      const { phase, reason = "", message = "" } = change;
      if (phase === "Failed" || reason === "Restarting" || change.interrupted)
        this.factory.recorder.warning(run, reason, message);
      return { update: this.toUpdate(seen, change) };
    }
    if (!run.spec.suspend) return undefined;
    // This comes before the claim is deleted, or a Job would count the loss of its gated pods as a failure.
    await suspendJobs(this.jobs.client, progress);
    // A suspended run books nothing, so its Jobs are made here and not in `run`.
    if (!(plan instanceof Error)) return this.run(seen, plan, undefined);
    const problem = problemOf(plan);
    this.factory.recorder.warning(run, problem.reason, problem.message);
    return this.hold(seen, problem, undefined);
  }

  podSets({ run, progress }: S): PodSet[] {
    return this.gang(run, progress).flatMap((group) => podSetsOf(run, group));
  }

  stop(seen: S): StatusUpdate<T> {
    return this.toUpdate(seen, { state: interrupted(seen.run, seen.progress) });
  }

  /** Makes what the pods need, and then the Jobs. A suspended run has no booking, and gets suspended Jobs. */
  async run(seen: S, plan: Plan, booking: Booking | undefined): Promise<Outcome<T>> {
    const { run, progress } = seen;
    for (const { reason, message } of plan.warnings) this.factory.recorder.warning(run, reason, message);

    // A new run that may have to wait, for GPUs or for an earlier group, has its Jobs checked first.
    const isNew = !run.status?.startTime && progress.jobs.length === 0 && !booking?.claim;
    const mayWait = plan.groups.length > 1 || (booking !== undefined && booking.state !== "unmanaged");
    const problem =
      (isNew && mayWait ? await dryRunJobs(this.jobs.client, run, plan, booking) : undefined) ??
      (await this.support.provide(run, plan, progress));
    if (problem) {
      this.factory.recorder.warning(run, problem.reason, problem.message);
      // A run that could not use cards does not ask for them. One that is in the queue already keeps its place.
      return { ...this.keep(seen, problem), wantsGpus: booking?.claim !== undefined };
    }

    if (booking && losesKeptRank(progress, booking)) {
      const resizing = { phase: "Pending", reason: "Resizing", message: "starting again on fewer nodes" } as const;
      return { update: this.toUpdate(seen, { state: interrupted(run, progress), ...resizing }) };
    }
    const unchanged = booking && (await updateJobs(this.jobs.client, run, plan, progress, booking));
    const mayCreate = progress.leftovers.length === 0;
    const due = mayCreate ? progress.groups.flatMap((group) => dueJobs(run, plan, group, booking)) : [];
    const refused = await this.refusedPods(seen);
    const requeueAt = earliest(deadlineOf(run), refused?.retryAt);
    return { ...this.outcome(seen, due, unchanged ?? refused?.problem), requeueAt };
  }

  /** An invalid run keeps the cards that its pods use and, once evicted, its place in the queue. It asks for no others. */
  hold(seen: S, problem: Problem, booking: Booking | undefined): Outcome<T> {
    const wantsGpus = booking !== undefined && (seen.hasPods === true || booking.state === "evicted");
    return { ...this.keep(seen, { ...problem, retry: seen.retry }), wantsGpus };
  }

  /** Looks at a run's Jobs and pods, for `observe`. */
  protected async see(workload: T, run: Run, { plan, retry, ...planned }: Planned, now: Date): Promise<Seen<T>> {
    // An invalid run that never started has no Jobs to track, and may have more groups than a status can list.
    const neverStarted = !run.status?.startTime && this.jobs.cache.ownedBy(run).length === 0;
    const layout = plan instanceof Error && neverStarted ? undefined : planned.layout;
    const progress = this.progress(run, layout);
    const booked = plan instanceof Error ? progress.jobs : this.gang(run, progress).flatMap(({ jobs }) => jobs);
    const interruption = hasEnded(run.status) ? undefined : await this.interruptions.of(run, layout, progress);
    return { workload, run, spec: plan, layout, retry, progress, interruption, hasPods: booked.some(isRunning), now };
  }

  private progress(run: Run, layout: Layout | undefined): Progress {
    const seen = { jobs: this.jobs.cache.ownedBy(run), pods: this.podsOf(run.metadata) };
    return progressOf(run, layout?.groups ?? [], seen);
  }

  private gang(run: Run, progress: Progress): GroupProgress[] {
    return gangOf(run, progress, this.factory.gpu.gpuClaim.cache.get(claimRefOf(run)));
  }

  /** Reports a problem, keeps the Jobs that exist, and makes none. */
  private keep(seen: S, { retry, ...problem }: JobProblem): Outcome<T> {
    const { run, now } = seen;
    const retryAt = retry ? pollAt(run.status?.lifecycle?.since, now) : undefined;
    return { ...this.outcome(seen, [], problem), requeueAt: earliest(deadlineOf(run), retryAt) };
  }

  private async refusedPods({ run, progress, now }: S): Promise<{ problem?: Problem; retryAt: number } | undefined> {
    const short = shortOfPods(progress);
    const refused = short && (await podCreationProblem(this.factory.kube.client(Event), short, now));
    if (refused?.problem) this.factory.recorder.warning(run, refused.problem.reason, refused.problem.message);
    return refused;
  }

  private outcome(seen: S, due: readonly Child[], problem: Problem | undefined): Outcome<T> {
    const { run, layout, now } = seen;
    const update = (refused: Problem | undefined): StatusUpdate<T> => {
      if (refused) this.factory.recorder.warning(run, this.jobRefusedReason, refused.message);
      const progress = this.progress(run, layout);
      const hasStarted = progress.jobs.some(({ spec }) => !spec.suspend);
      const state = {
        ...withCounts(run.status, progress),
        ...(layout && restartsInPlace(layout) && !run.spec.suspend && barrierOf(run.status, progress)),
        startTime: run.status?.startTime ?? (hasStarted ? timestamp(now) : undefined),
        resumeTime: resumeTimeOf(run),
        lastCrash: crashToKeep(run.status, progress),
      };
      return this.toUpdate(seen, { state, ...phaseOf(run, progress), problem: problem ?? refused });
    };
    return { children: [...seen.progress.jobs.map((each) => kept(Job, each)), ...due], update };
  }
}
