import { type Child, kept } from "@remuda/core/apply";
import type { Controller, Factory, Problem } from "@remuda/core/controller";
import { Event, Job, keyOf, Pod, type TrainJob, timestamp } from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import {
  type Booking,
  earliest,
  type Observed,
  type Outcome,
  podCreationProblem,
  pollAt,
  type StatusUpdate,
} from "@remuda/core/workload";
import type { Plan } from "../plan/plan.ts";
import type { Outline } from "../template/outline.ts";
import { crashToKeep } from "./crashes.ts";
import { deadlineOf, resumeTimeOf, withCounts } from "./decisions.ts";
import { dryRunJobs, dueJobs } from "./due-jobs.ts";
import type { JobProblem } from "./errors.ts";
import { phaseOf } from "./phase.ts";
import type { Planned } from "./plans.ts";
import { type Progress, progressOf, shortOfPods } from "./progress.ts";
import { statusUpdate } from "./status.ts";
import { Support } from "./support.ts";
import { BY_TRAIN_JOB } from "./watches.ts";

/** What a reconcile sees of a TrainJob. `spec` is its plan. */
export interface Seen extends Observed<TrainJob, Plan>, Omit<Planned, "plan"> {
  progress: Progress;
  /** The status that a job taken over from JobSet must be given before anything else is done. */
  inherited: StatusUpdate<TrainJob> | undefined;
}

/** Keeps each job's present attempt going: makes the Jobs that are due, and deletes those of other attempts. */
@injectable()
export class Attempts {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(Job) private readonly jobs: Controller<Job>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @inject(Support) private readonly support: Support,
  ) {}

  progress(job: TrainJob, outline: Outline | undefined): Progress {
    const pods = this.pods.cache.getByIndex(BY_TRAIN_JOB, keyOf(job.metadata));
    return progressOf(job, outline?.groups ?? [], { jobs: this.jobs.cache.ownedBy(job), pods });
  }

  /** Makes what the pods need, and then the Jobs. A suspended job has no booking, and gets suspended Jobs. */
  async advance(seen: Seen, plan: Plan, booking: Booking | undefined): Promise<Outcome<TrainJob>> {
    const { workload: job, progress } = seen;
    for (const { reason, message } of plan.warnings) this.factory.recorder.warning(job, reason, message);

    // A new job that may have to wait, for GPUs or for an earlier group, has its Jobs checked first.
    const isNew = !job.status?.startTime && progress.jobs.length === 0 && !booking?.claim;
    const mayWait = plan.groups.length > 1 || (booking !== undefined && booking.state !== "unmanaged");
    const problem =
      (isNew && mayWait ? await dryRunJobs(this.jobs.client, job, plan, booking) : undefined) ??
      (await this.support.provide(job, plan, progress));
    if (problem) {
      this.factory.recorder.warning(job, problem.reason, problem.message);
      // A job that could not use cards does not ask for them. One that is in the queue already keeps its place.
      return { ...this.hold(seen, problem), wantsGpus: booking?.claim !== undefined };
    }

    const mayCreate = progress.leftovers.length === 0;
    const due = mayCreate ? progress.groups.flatMap((group) => dueJobs(job, plan, group, booking)) : [];
    const refused = await this.refusedPods(seen);
    return { ...this.outcome(seen, due, refused?.problem), requeueAt: earliest(deadlineOf(job), refused?.retryAt) };
  }

  /** Reports a problem, keeps the Jobs that exist, and makes none. */
  hold(seen: Seen, { retry, ...problem }: JobProblem): Outcome<TrainJob> {
    const { workload: job, now } = seen;
    const retryAt = retry ? pollAt(job.status?.lifecycle?.since, now) : undefined;
    return { ...this.outcome(seen, [], problem), requeueAt: earliest(deadlineOf(job), retryAt) };
  }

  private async refusedPods(seen: Seen): Promise<{ problem?: Problem; retryAt: number } | undefined> {
    const { workload, progress, now } = seen;
    const short = shortOfPods(progress);
    const refused = short && (await podCreationProblem(this.factory.kube.client(Event), short, now));
    if (refused?.problem) this.factory.recorder.warning(workload, refused.problem.reason, refused.problem.message);
    return refused;
  }

  private outcome(seen: Seen, due: readonly Child[], problem: Problem | undefined): Outcome<TrainJob> {
    const { workload: job, outline, now } = seen;
    const update = (refused: Problem | undefined): StatusUpdate<TrainJob> => {
      if (refused) this.factory.recorder.warning(job, "TrainJobResourcesCreationFailed", refused.message);
      const progress = this.progress(job, outline);
      const isRunning = progress.jobs.some(({ spec }) => !spec.suspend);
      const status = {
        ...withCounts(job.status, progress),
        startTime: job.status?.startTime ?? (isRunning ? timestamp(now) : undefined),
        resumeTime: resumeTimeOf(job),
        lastCrash: crashToKeep(job.status, progress),
      };
      return statusUpdate(status, { ...phaseOf(job, progress), problem: problem ?? refused }, now);
    };
    return { children: [...seen.progress.jobs.map((each) => kept(Job, each)), ...due], update };
  }
}
