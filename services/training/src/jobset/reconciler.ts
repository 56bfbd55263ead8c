import { kept } from "@remuda/core/apply";
import type { Factory, Problem } from "@remuda/core/controller";
import {
  controllerOf,
  type FirstFailure,
  isDeleting,
  isFinished,
  isKind,
  JOB_SET_CONTROLLER,
  Job,
  type JobSet,
  oncePerObject,
  TrainJob,
  timestamp,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { claimRefOf, type Outcome, registerWorkload, type StatusUpdate } from "@remuda/core/workload";
import { cleanupOf } from "../engine/cleanup.ts";
import { endingIn, hasEnded } from "../engine/ending.ts";
import { Engine, type Seen } from "../engine/engine.ts";
import { attemptOf, isRunning } from "../engine/progress.ts";
import type { Change } from "../engine/run.ts";
import { ATTEMPT, RESTART_ATTEMPT } from "../template/names.ts";
import { JobSetOperator } from "./operator.ts";
import { planOf } from "./plan.ts";
import { runOf, updateOf } from "./status.ts";

/** Runs a JobSet, unless JobSet's own operator or another controller does. */
@injectable()
export class JobSetReconciler extends Engine<JobSet> {
  protected readonly jobRefusedReason = "JobCreationFailed";
  private readonly operator: JobSetOperator;
  private readonly planOf = oncePerObject(planOf);

  constructor(@inject(tokens.factory) factory: Factory) {
    super(factory, factory.training.jobSet, { jobs: "jobset", support: "jobset-support", adoptUnlabelled: true });
    this.operator = new JobSetOperator(factory);
  }

  register(): void {
    this.operator.watch();
    registerWorkload(this.runs, this);
  }

  async observe(jobSet: JobSet, now: Date): Promise<Seen<JobSet> | undefined> {
    if (this.operator.isRunning) await this.releaseCards(jobSet);
    if (!this.isOurs(jobSet)) return undefined;
    const run = runOf(jobSet);
    if (jobSet.status?.attempt === undefined) await this.adopt(jobSet);
    return this.see(jobSet, run, this.planOf(jobSet), now);
  }

  override async decide(seen: Seen<JobSet>, failure?: FirstFailure): Promise<Outcome<JobSet> | undefined> {
    return hasEnded(seen.run.status) ? this.cleanUp(seen) : super.decide(seen, failure);
  }

  report(jobSet: JobSet, problem: Problem | undefined, now: Date): StatusUpdate<JobSet> {
    // Without a stored attempt, the Jobs have yet to be adopted.
    if (hasEnded(jobSet.status) || jobSet.status?.attempt === undefined) return { problem };
    return updateOf({ state: runOf(jobSet).status ?? {}, problem }, undefined, now);
  }

  protected toUpdate({ layout, now }: Seen<JobSet>, change: Change): StatusUpdate<JobSet> {
    return updateOf(change, layout, now);
  }

  /** The JobSet that Trainer made for a TrainJob is taken over as part of that job. */
  private isOurs(jobSet: JobSet): boolean {
    const owner = controllerOf(jobSet);
    if (owner && isKind(TrainJob, owner)) return false;
    return this.operator.isRunning === false && (jobSet.spec.managedBy ?? JOB_SET_CONTROLLER) === JOB_SET_CONTROLLER;
  }

  /**
   * JobSet's operator drops `status.attempt`, and the count then starts again from `status.restarts`. Jobs that Remuda
   * made before that are renumbered to match. The operator's own need no change.
   */
  private async adopt(jobSet: JobSet): Promise<void> {
    for (const job of this.jobs.cache.ownedBy(jobSet)) {
      const restarts = job.metadata.labels?.[RESTART_ATTEMPT];
      if (isDeleting(job) || restarts === undefined || attemptOf(job) === Number(restarts)) continue;
      await this.jobs.client.patch(job.metadata, { metadata: { annotations: { [ATTEMPT]: restarts } } });
    }
  }

  /** A JobSet that has gone back to JobSet's operator keeps its booking while a Job that Remuda made for it runs. */
  private async releaseCards(jobSet: JobSet): Promise<void> {
    const claims = this.factory.gpu.gpuClaim;
    const claim = claims.cache.get(claimRefOf(jobSet));
    const isBooked = (job: Job): boolean => isRunning(job) && job.metadata.annotations?.[ATTEMPT] !== undefined;
    if (claim && !isDeleting(claim) && !this.jobs.cache.ownedBy(jobSet).some(isBooked)) {
      await claims.client.delete(claim.metadata);
    }
  }

  private async cleanUp(seen: Seen<JobSet>): Promise<Outcome<JobSet>> {
    const { workload: jobSet, run, now } = seen;
    const state = run.status ?? {};
    const ending = endingIn(state.conditions);
    if (ending && !isFinished(state.lifecycle)) return { update: this.toUpdate(seen, { state, ...ending }) };

    const ttl = jobSet.spec.ttlSecondsAfterFinished;
    const endedAt = Date.parse(state.lifecycle?.since ?? "");
    const cleanupTime = ttl === undefined ? undefined : timestamp(new Date(endedAt + ttl * 1000));
    const { keep, expired, next, jobsStatus } = cleanupOf({ ...state, cleanupTime }, this.jobs.cache.ownedBy(run), now);
    if (expired) {
      await this.runs.client.delete(jobSet.metadata, {
        propagation: "Foreground",
        ifVersion: jobSet.metadata.resourceVersion,
      });
      return {};
    }
    const status = { ...jobSet.status, replicatedJobsStatus: jobsStatus };
    return { children: keep.map((each) => kept(Job, each)), update: { status: () => status }, requeueAt: next };
  }
}
