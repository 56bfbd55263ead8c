import type { Controller, Factory } from "@remuda/core/controller";
import type { Client } from "@remuda/core/kube";
import {
  APPLY_SET,
  controllerOf,
  controllerReference,
  isControlledBy,
  isDeleting,
  isKind,
  Job,
  JobSet,
  type KubeObject,
  keyOf,
  refOf,
  type TrainJob,
  type TrainJobStatus,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import type { StatusUpdate } from "@remuda/core/workload";
import { resumeTimeOf, SUSPENDED } from "../engine/decisions.ts";
import { endingIn } from "../engine/ending.ts";
import { attemptOf } from "../engine/progress.ts";
import { JOB_NAME } from "../template/names.ts";
import { FOR_AGENTS } from "./agent-status.ts";
import { Plans } from "./plans.ts";
import { ended, statusUpdate } from "./status.ts";

export const JOBS_SET = "trainjob";
export const SUPPORT_SET = "trainjob-support";

const BY_JOBSET = "jobset";

/**
 * Adopts what Trainer and JobSet made for a TrainJob. Only metadata changes, so no pod is disturbed. The order lets it
 * be cut short anywhere: the Jobs go last, and for as long as one is not adopted, all of it is done again.
 */
@injectable()
export class Takeover {
  private readonly supporting: Controller<KubeObject>[];
  private readonly jobSets: Client<JobSet>;

  constructor(
    @inject(tokens.factory) factory: Factory,
    @injectController(Job) private readonly jobs: Controller<Job>,
    @inject(Plans) private readonly plans: Plans,
  ) {
    this.supporting = [factory.for<KubeObject>(factory.core.service.kind), factory.core.persistentVolumeClaim];
    this.jobSets = factory.kube.client(JobSet);
    const keyed = (object: KubeObject, name: string | undefined): string[] =>
      name && !isDeleting(object) ? [keyOf({ namespace: object.metadata.namespace, name })] : [];
    for (const { cache } of this.supporting) cache.addIndexer(BY_JOBSET, (child) => keyed(child, jobSetOf(child)));
    this.jobs.cache.addIndexer(BY_JOBSET, (job) => keyed(job, jobSetOf(job) ?? orphanedFrom(job)));
    // Kubernetes may orphan a Job between the deletion of its JobSet and its adoption.
    factory.training.trainJob.watches(this.jobs, (job) => keyed(job, orphanedFrom(job)).map(refOf));
  }

  /** Returns the job's first status, which must be stored before a later call adopts anything. */
  async adopt(job: TrainJob, now: Date): Promise<StatusUpdate<TrainJob> | undefined> {
    const key = keyOf(job.metadata);
    const found = this.jobs.cache.getByIndex(BY_JOBSET, key);
    const hasSupporting = this.supporting.some(({ cache }) => cache.getByIndex(BY_JOBSET, key).length > 0);
    if (found.length === 0 && !hasSupporting) return undefined;
    const namesake = await this.jobSets.get(job.metadata);
    const isTrainers = namesake && isControlledBy(namesake, job) && namesake.spec.managedBy !== FOR_AGENTS;
    const jobSet = isTrainers ? namesake : undefined;
    const jobs = found.filter((each) => {
      const owner = controllerOf(each);
      if (owner) return owner.uid === jobSet?.metadata.uid;
      return each.metadata.creationTimestamp >= job.metadata.creationTimestamp;
    });
    if (!jobSet && jobs.length === 0) return undefined;
    if (job.status?.attempt === undefined) {
      const update = inherited(job, jobSet, jobs, now);
      const isOver = update.phase === "Succeeded" || update.phase === "Failed";
      if (jobSet?.spec && !isOver) await this.plans.inherit(job, jobSet.spec);
      return update;
    }

    if (jobSet) {
      for (const kind of this.supporting) {
        for (const child of kind.cache.ownedBy(jobSet)) await reparent(kind, child, job, SUPPORT_SET);
      }
      // Left in place, it would make its Jobs again if the JobSet operator came back.
      if (!isDeleting(jobSet)) await this.jobSets.delete(jobSet.metadata, { propagation: "Orphan" });
    }
    for (const each of jobs) await reparent(this.jobs, each, job, JOBS_SET);
    return undefined;
  }
}

function jobSetOf(child: KubeObject): string | undefined {
  const owner = controllerOf(child);
  return owner && isKind(JobSet, owner) ? owner.name : undefined;
}

function orphanedFrom(job: Job): string | undefined {
  return controllerOf(job) || job.metadata.labels?.[APPLY_SET] ? undefined : job.metadata.labels?.[JOB_NAME];
}

async function reparent<T extends KubeObject>(
  kind: Controller<T>,
  { metadata }: T,
  job: TrainJob,
  set: string,
): Promise<void> {
  const others = (metadata.ownerReferences ?? []).filter((owner) => !owner.controller);
  const patch = { metadata: { ownerReferences: [...others, controllerReference(job)], labels: { [APPLY_SET]: set } } };
  await kind.client.patchIfUnchanged(metadata, patch);
}

/** The status that the job would have if Remuda had run it from the start. */
export function inherited(
  job: TrainJob,
  jobSet: JobSet | undefined,
  jobs: readonly Job[],
  now: Date,
): StatusUpdate<TrainJob> {
  const restarts = Math.max(jobSet?.status?.restarts ?? 0, ...jobs.map(attemptOf));
  const status: TrainJobStatus = {
    ...job.status,
    attempt: restarts,
    restarts: restarts || undefined,
    restartsCountTowardsMax: (jobSet ? jobSet.status?.restartsCountTowardsMax : restarts) || undefined,
    currentInPlaceRestartAttempt: jobSet?.status?.currentInPlaceRestartAttempt,
    previousInPlaceRestartAttempt: jobSet?.status?.previousInPlaceRestartAttempt,
    startTime: jobs.flatMap((each) => each.status?.startTime ?? []).sort()[0],
    resumeTime: resumeTimeOf(job),
  };
  const ending = endingIn(job.status?.conditions) ?? endingIn(jobSet?.status?.conditions);
  if (ending) return ended(status, ending, jobSet?.spec?.ttlSecondsAfterFinished, now);

  // Trainer's `jobsStatus` may date from before the last restart, so the Jobs are counted again.
  const jobsStatus = jobSet?.status?.replicatedJobsStatus?.map((counts) => ({ ...counts, succeeded: 0 }));
  const adopted = { phase: "Pending", reason: "Adopted", message: "taking over the Jobs of its JobSet" } as const;
  const suspended = jobs.length > 0 ? jobs.some(({ spec }) => spec.suspend) : job.spec.suspend;
  return statusUpdate({ ...status, jobsStatus }, suspended ? SUSPENDED : adopted, now);
}
