import { type Children, createOnly } from "@remuda/core/apply";
import type { Controller, Factory } from "@remuda/core/controller";
import { isControlledBy, JobSet, sameJson, TrainJob } from "@remuda/core/resources";

/** The `spec.managedBy` of a JobSet that only shows a TrainJob's in-place attempts. */
export const FOR_AGENTS = "remuda.dev/trainjob";

/** An agent that finds any other strategy starts its worker at once. */
const SPEC = { managedBy: FOR_AGENTS, failurePolicy: { restartStrategy: "InPlaceRestart" } };

/**
 * JobSet's in-place restart agent reads the attempts from a JobSet of the job's name. A TrainJob that restarts in place
 * therefore gets one, which has no Jobs.
 */
export class AgentStatus {
  private readonly jobSets: Controller<JobSet>;
  private readonly children: Children;

  constructor(factory: Factory) {
    this.jobSets = factory.training.jobSet;
    this.children = factory.apply.set(TrainJob, { set: "trainjob-agents", kinds: [JobSet] });
    factory.training.trainJob.owns(this.jobSets);
  }

  async publish(job: TrainJob): Promise<void> {
    const metadata = { namespace: job.metadata.namespace, name: job.metadata.name };
    await this.children.apply(job, [createOnly(JobSet, metadata, () => ({ metadata, spec: SPEC }))]);
    const jobSet = this.jobSets.cache.get(metadata);
    if (jobSet?.spec.managedBy !== FOR_AGENTS || !isControlledBy(jobSet, job)) return;
    const { currentInPlaceRestartAttempt, previousInPlaceRestartAttempt } = job.status ?? {};
    const status = { currentInPlaceRestartAttempt, previousInPlaceRestartAttempt };
    if (!sameJson(jobSet.status ?? {}, status)) await this.jobSets.client.updateStatus(jobSet, status);
  }
}
