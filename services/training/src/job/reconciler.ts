import { kept } from "@remuda/core/apply";
import { type Controller, type Factory, type Generated, registerGeneratingHandler } from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import {
  GpuClaim,
  isFinished,
  Job,
  TRAIN_JOB_CONTROLLER,
  type TrainJob,
  type TrainJobStatus,
} from "@remuda/core/resources";
import type { RuntimeRegistry } from "../runtime/registry.ts";
import { Attempts } from "./attempts.ts";
import { cleanupOf } from "./cleanup.ts";
import { nextStep } from "./next-step.ts";
import type { Plans } from "./plans.ts";
import { ended, endingIn, hasEnded, withProblem } from "./status.ts";
import { Support } from "./support.ts";
import { JOBS_SET, Takeover } from "./takeover.ts";
import { wakeAt, wakeForRuntimes } from "./wake.ts";

/** Hears of every change to a TrainJob. `before` is undefined for a new one and `after` for one that is gone. */
export interface TrainJobWatcher {
  /** It must not block or throw. */
  notifyTrainJobUpdate(before: TrainJob | undefined, after: TrainJob | undefined): void;
}

export class TrainJobReconciler {
  private readonly trainJobs: Controller<TrainJob>;
  private readonly jobs: Controller<Job>;
  private readonly support: Support;
  private readonly attempts: Attempts;
  private readonly takeover: Takeover;

  constructor(
    factory: Factory,
    private readonly registry: RuntimeRegistry,
    private readonly plans: Plans,
    private readonly recorder: Recorder,
  ) {
    this.trainJobs = factory.training.trainJob;
    this.jobs = factory.batch.job;
    this.support = new Support(factory);
    this.attempts = new Attempts(factory, this.support, recorder);
    this.takeover = new Takeover(factory, plans);
    wakeForRuntimes(this.trainJobs, registry);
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
    // A refused job that never started has nothing to follow, and its outline may not even fit in a status.
    if (!planned.plan && !job.status?.startTime) planned = { obstacle: planned.obstacle };
    const progress = this.attempts.progress(job, planned);
    const recorded = nextStep(job, planned.outline, progress, now);
    if (!recorded) return this.attempts.run(job, planned, progress, now);
    const { phase, reason = "", message = "" } = recorded.lifecycle ?? {};
    if (phase === "Failed" || reason === "Restarting") this.recorder.warning(job, reason, message);
    return { status: recorded };
  }

  private async cleanUp(job: TrainJob, status: TrainJobStatus, now: Date): Promise<Generated<TrainJob>> {
    const ending = isFinished(status.lifecycle) ? undefined : endingIn(status.conditions);
    if (ending) return { status: ended(status, ending, undefined, now) };
    const cleanup = cleanupOf(status, this.jobs.cache.ownedBy(job), now);
    if (cleanup.expired) await this.support.remove(job);
    wakeAt(this.trainJobs, job, cleanup.next);
    return { children: cleanup.keep.map((each) => kept(Job, each)), status: cleanup.status };
  }

  private unsupported({ spec: { runtimeRef }, status }: TrainJob, now: Date): TrainJobStatus {
    const message = `spec.runtimeRef: ${runtimeRef.apiGroup}/${runtimeRef.kind} is not one of ${this.registry.kinds.join(", ")}`;
    return ended(status, { phase: "Failed", reason: "TrainingRuntimeNotSupported", message }, undefined, now);
  }
}
