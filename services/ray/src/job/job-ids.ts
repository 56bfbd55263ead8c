import type { Controller } from "@remuda/core/controller";
import { RayJob } from "@remuda/core/resources";
import { injectable, injectController } from "@remuda/core/service";

const INDEX = "jobId";

/** Keeps two RayJobs from submitting one id to one cluster, at a time when Ray has neither job yet. */
@injectable()
export class JobIds {
  constructor(@injectController(RayJob) private readonly jobs: Controller<RayJob>) {
    this.jobs.cache.addIndexer(INDEX, (job) => [idInUse(job)]);
  }

  /** The name of another RayJob that has this job's id: one that runs, or an older one that is about to. */
  holderOf(job: RayJob): string | undefined {
    const age = ({ metadata }: RayJob): string => `${metadata.creationTimestamp} ${metadata.name}`;
    const comesFirst = (other: RayJob): boolean =>
      other.status?.jobDeploymentStatus === "Running" || age(other) < age(job);
    return this.jobs.cache.getByIndex(INDEX, idInUse(job) ?? "").find(comesFirst)?.metadata.name;
  }
}

function idInUse({ metadata, status }: RayJob): string | undefined {
  const { jobDeploymentStatus: state, rayClusterName, jobId } = status ?? {};
  const isUnderWay = state === "Initializing" || state === "Running";
  return isUnderWay && jobId ? `${metadata.namespace}/${rayClusterName}/${jobId}` : undefined;
}
