import { kept } from "@remuda/core/apply";
import {
  type Controller,
  type Factory,
  type Generated,
  type Problem,
  problemOf,
  registerGeneratingHandler,
} from "@remuda/core/controller";
import type { Client, Recorder } from "@remuda/core/kube";
import {
  Event,
  GpuClaim,
  InvalidSpec,
  isFinished,
  Job,
  keyOf,
  type Pod,
  TRAIN_JOB_CONTROLLER,
  type TrainJob,
  type TrainJobStatus,
  timestamp,
} from "@remuda/core/resources";
import { type Booking, Gangs } from "@remuda/core/workload";
import type { RuntimeRegistry } from "../runtime/registry.ts";
import { cleanupOf } from "./cleanup.ts";
import { dueJobs } from "./due-jobs.ts";
import { gangGroup, gangOf } from "./gang.ts";
import { counted, deadlineOf, interrupted, nextStep, resumeTimeOf } from "./next-step.ts";
import type { Obstacle, Planned, Plans } from "./plans.ts";
import { type Progress, progressOf } from "./progress.ts";
import { shortOfPods, whyRefused } from "./refused-pods.ts";
import { standingOf } from "./standing.ts";
import { ended, endingIn, hasEnded, withProblem, withStanding } from "./status.ts";
import { Support } from "./support.ts";
import { JOBS_SET, Takeover } from "./takeover.ts";
import { BY_TRAIN_JOB, wakeForPods, wakeForRuntimes } from "./wake.ts";

/** Hears of every change to a TrainJob. `before` is undefined for a new one and `after` for one that is gone. */
export interface TrainJobWatcher {
  /** It must not block or throw. */
  notifyTrainJobUpdate(before: TrainJob | undefined, after: TrainJob | undefined): void;
}

/** How long a Job may lack pods before its Events are read. */
const PATIENCE_MS = 2000;

export class TrainJobReconciler {
  private readonly trainJobs: Controller<TrainJob>;
  private readonly jobs: Controller<Job>;
  private readonly pods: Controller<Pod>;
  private readonly events: Client<Event>;
  private readonly gangs: Gangs;
  private readonly support: Support;
  private readonly takeover: Takeover;

  constructor(
    factory: Factory,
    private readonly registry: RuntimeRegistry,
    private readonly plans: Plans,
    private readonly recorder: Recorder,
  ) {
    this.trainJobs = factory.training.trainJob;
    this.jobs = factory.batch.job;
    this.pods = factory.core.pod;
    this.events = factory.kube.client(Event);
    this.gangs = new Gangs(factory);
    this.support = new Support(factory);
    this.takeover = new Takeover(factory);
    wakeForRuntimes(this.trainJobs, registry);
    wakeForPods(this.trainJobs, this.pods);
    this.trainJobs.cache.listen(
      (before, after) => before && (!after || hasEnded(after.status)) && plans.forget(before),
    );
    registerGeneratingHandler(
      this.trainJobs,
      {
        set: JOBS_SET,
        kinds: [GpuClaim, Job],
        // A Job then outlasts its pods, and none of them counts as having failed.
        deletion: ({ kind }) => (kind === Job.kind ? { propagation: "Foreground" } : undefined),
        onError: (_, status, problem) => withProblem(status, problem),
      },
      (job) => this.reconcile(job, new Date()),
    );
  }

  addWatcher(watcher: TrainJobWatcher): void {
    this.trainJobs.cache.listen((before, after) => watcher.notifyTrainJobUpdate(before, after));
  }

  private async reconcile(job: TrainJob, now: Date): Promise<Generated<TrainJob>> {
    if (job.spec.managedBy !== TRAIN_JOB_CONTROLLER) return {};
    const inherited = await this.takeover.adopt(job, now);
    if (inherited) return { status: inherited };
    if (job.status && hasEnded(job.status)) return this.cleanUp(job, job.status, now);
    if (!this.registry.locate(job)) return { status: this.unsupported(job, now) };

    let planned = await this.plans.of(job);
    if (!planned.plan && !job.status?.startTime) planned = { obstacle: planned.obstacle };
    const progress = this.progress(job, planned);
    const recorded = nextStep(job, planned.outline, progress, now);
    if (!recorded) return this.run(job, planned, progress, now);
    const { phase, reason = "", message = "" } = recorded.lifecycle ?? {};
    if (phase === "Failed" || reason === "Restarting") this.recorder.warning(job, reason, message);
    return { status: recorded };
  }

  /** Keeps the present attempt going: makes the Jobs that are due, and deletes those of other attempts. */
  private async run(job: TrainJob, planned: Planned, progress: Progress, now: Date): Promise<Generated<TrainJob>> {
    const { plan } = planned;
    for (const { reason, message } of plan?.warnings ?? []) this.recorder.warning(job, reason, message);
    this.wakeAt(job, deadlineOf(job));
    let obstacle = plan ? await this.support.provide(job, plan, progress) : planned.obstacle;

    const claim = this.gangs.claimOf(job);
    const gang = gangOf(job, progress, claim);
    const started = gang.some(({ jobs }) => jobs.length > 0);
    let booking: Booking | undefined;
    try {
      if (plan && !job.spec.suspend && (started || !obstacle))
        booking = await this.gangs.book(job, gang.map(gangGroup), { started });
    } catch (error) {
      if (!(error instanceof InvalidSpec)) throw error;
      obstacle = problemOf(error);
    }
    if (started && booking?.standing.phase) {
      return { status: interrupted(job, progress, { phase: "Queued", ...booking.standing }, now) };
    }

    const mayCreate = plan && !obstacle && progress.leftovers.length === 0;
    const children = [
      ...(booking?.children ?? (claim && started && !job.spec.suspend ? [kept(GpuClaim, claim)] : [])),
      ...progress.jobs.map((each) => kept(Job, each)),
      ...(mayCreate ? progress.groups.flatMap((group) => dueJobs(job, plan, group, booking)) : []),
    ];
    obstacle ??= await this.refusedPods(job, progress, now);
    if (obstacle?.retry) this.lookAgain(job, job.status?.lifecycle?.since, now);

    const status = (refusal: Problem | undefined): TrainJobStatus => {
      const problem = obstacle ?? refusal;
      if (problem)
        this.recorder.warning(
          job,
          problem === refusal ? "TrainJobResourcesCreationFailed" : problem.reason,
          problem.message,
        );
      const after = this.progress(job, planned);
      const running = after.jobs.some(({ spec }) => !spec.suspend);
      const times = {
        startTime: job.status?.startTime ?? (running ? timestamp(now) : undefined),
        resumeTime: resumeTimeOf(job),
      };
      const standing = {
        ...standingOf(job, after, problem),
        ...booking?.standing,
        ...(refusal && booking?.standing.phase && refusal),
      };
      return withStanding({ ...counted(job.status, after), ...times }, standing, now);
    };
    return { children, status };
  }

  private async cleanUp(job: TrainJob, status: TrainJobStatus, now: Date): Promise<Generated<TrainJob>> {
    const ending = isFinished(status.lifecycle) ? undefined : endingIn(status.conditions);
    if (ending) return { status: ended(status, ending, undefined, now) };
    const cleanup = cleanupOf(status, this.jobs.cache.ownedBy(job), now);
    if (cleanup.expired) await this.support.remove(job);
    this.wakeAt(job, cleanup.next);
    return { children: cleanup.keep.map((each) => kept(Job, each)), status: cleanup.status };
  }

  private unsupported({ spec: { runtimeRef }, status }: TrainJob, now: Date): TrainJobStatus {
    const message = `spec.runtimeRef: ${runtimeRef.apiGroup}/${runtimeRef.kind} is not one of ${this.registry.kinds.join(", ")}`;
    return ended(status, { phase: "Failed", reason: "TrainingRuntimeNotSupported", message }, undefined, now);
  }

  private progress(job: TrainJob, { outline }: Planned): Progress {
    const pods = this.pods.cache.getByIndex(BY_TRAIN_JOB, keyOf(job.metadata));
    return progressOf(job, outline?.groups ?? [], { jobs: this.jobs.cache.ownedBy(job), pods });
  }

  private async refusedPods(job: TrainJob, progress: Progress, now: Date): Promise<Obstacle | undefined> {
    const short = shortOfPods(progress);
    if (!short) return undefined;
    this.lookAgain(job, short.status?.startTime, now);
    const waited = now.getTime() - Date.parse(short.status?.startTime ?? "");
    return waited < PATIENCE_MS ? undefined : whyRefused(this.events, short);
  }

  /** For what no watch tells of. The longer it has lasted, the less often it is looked at. */
  private lookAgain({ metadata }: TrainJob, since: string | undefined, now: Date): void {
    const lasted = since ? now.getTime() - Date.parse(since) : 0;
    this.trainJobs.enqueueAfter(metadata, Math.min(Math.max(lasted / 4, 1000), 30_000));
  }

  private wakeAt({ metadata }: TrainJob, time: number | undefined): void {
    if (time !== undefined && Number.isFinite(time)) this.trainJobs.enqueueAfter(metadata, time - Date.now());
  }
}
