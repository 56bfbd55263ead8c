import { createOnly, kept } from "@remuda/core/apply";
import { type Controller, type Generated, registerGeneratingHandler } from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import { InvalidSpec, oncePerObject, orInvalid, RayCronJob, RayJob, timestamp } from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import { planCronJob } from "./plan.ts";
import { readCronJob } from "./validate.ts";

/** Makes a RayJob for each tick of a RayCronJob's schedule. */
@injectable()
export class RayCronJobReconciler {
  private readonly scheduleOf = oncePerObject((cronJob: RayCronJob) => orInvalid(() => readCronJob(cronJob)));

  constructor(
    @injectController(RayCronJob) private readonly cronJobs: Controller<RayCronJob>,
    @injectController(RayJob) private readonly jobs: Controller<RayJob>,
    @inject(tokens.recorder) private readonly recorder: Recorder,
  ) {}

  register(): void {
    const options = { set: "raycronjob", kinds: [RayJob], adoptUnlabelled: true, condition: "Reconciled" };
    registerGeneratingHandler(this.cronJobs, options, (cronJob) => this.reconcile(cronJob, new Date()));
  }

  private reconcile(cronJob: RayCronJob, now: Date): Generated<RayCronJob> {
    const schedule = this.scheduleOf(cronJob);
    if (schedule instanceof InvalidSpec) {
      this.recorder.warning(cronJob, "InvalidRayCronJobSpec", schedule.message);
      throw schedule;
    }
    const jobs = this.jobs.cache.ownedBy(cronJob);
    const { start, remove, requeueAt } = planCronJob(cronJob, schedule, jobs, now);
    this.cronJobs.enqueueAt(cronJob.metadata, requeueAt);
    const staying = jobs.filter((job) => !remove.includes(job)).map((job) => kept(RayJob, job));
    if (!start) return { children: staying, status: { ...cronJob.status } };
    return {
      children: [...staying, createOnly(RayJob, start.manifest.metadata, () => start.manifest)],
      status: { ...cronJob.status, lastScheduleTime: timestamp(new Date(start.tick)) },
    };
  }
}
