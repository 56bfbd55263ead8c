import { type Child, createOnly, kept, patched } from "@remuda/core/apply";
import {
  type Controller,
  type Factory,
  type Generated,
  type Problem,
  registerGeneratingHandler,
} from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import {
  type DeletionPolicy,
  InvalidSpec,
  isDeleting,
  Job,
  MULTIKUEUE,
  messageOf,
  RayCluster,
  type RayJob,
  type RayJobStatus,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { endingOf } from "../batch-job.ts";
import { orFault } from "../checks.ts";
import { keepAll, keepStrangers } from "../children.ts";
import { heldBy } from "../owned-cluster.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { StableServices } from "../stable-services.ts";
import { hasEnded, modeOf, type Seen } from "./attempt.ts";
import { attemptCluster, withoutWorkers } from "./cluster.ts";
import { dueDeletion } from "./deletion.ts";
import { nextStatus } from "./next-step.ts";
import { JobObserver } from "./observer.ts";
import { SUBMITS_TO, submitterJob } from "./submitter.ts";
import { type JobInput, readJob, selectedCluster } from "./validate.ts";

const FINALIZER = "ray.io/rayjob-finalizer";
const KINDS = [RayCluster, Job, Service];

@injectable()
export class JobController {
  private readonly jobs: Controller<RayJob>;
  private readonly inputs = new WeakMap<RayJob, JobInput | InvalidSpec>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(JobObserver) private readonly observer: JobObserver,
    @inject(StableServices) private readonly services: StableServices,
  ) {
    this.jobs = factory.ray.rayJob;
  }

  register(): void {
    this.jobs.onRemove(
      FINALIZER,
      (job) => this.stop(job),
      ({ spec }) => spec.managedBy !== MULTIKUEUE,
    );
    registerGeneratingHandler(
      this.jobs,
      { set: "rayjob", kinds: KINDS, adoptUnlabelled: true, onError: (job, _, problem) => this.held(job, problem) },
      (job) => (job.spec.managedBy === MULTIKUEUE ? {} : this.turn(job)),
    );
  }

  private async stop(job: RayJob): Promise<boolean> {
    await this.observer.stop(job).catch((error: unknown) => {
      this.recorder.warning(job, "FailedToStopRayJob", `the job may still run in Ray: ${messageOf(error)}`);
    });
    return true;
  }

  private async turn(job: RayJob): Promise<Generated<RayJob>> {
    const input = this.inputs.get(job) ?? orFault(() => readJob(job));
    this.inputs.set(job, input);
    if (input instanceof InvalidSpec) this.recorder.warning(job, "InvalidRayJobSpec", input.message);

    const seen = await this.observer.observe(job, input);
    const { RAY_JOB_STATUS_TIMEOUT: statusSeconds, RAY_SUBMITTER_TIMEOUT: submitterSeconds } = this.settings;
    const patience = { statusMs: statusSeconds * 1000, submitterMs: submitterSeconds * 1000 };
    const { status, wakeAt } = nextStatus(job, seen, patience, new Date());
    this.wake(job, wakeAt);

    if (job.status && hasEnded(job.status)) return this.cleanUp(job, job.status, status);
    return {
      children: this.children(job, input, seen, status),
      status: (refusal) => {
        if (refusal) this.recorder.warning(job, "FailedToCreateChild", refusal.message);
        const obstacle = this.obstacle(job, seen, status, refusal);
        return obstacle ? this.held(job, obstacle) : status;
      },
    };
  }

  /** An attempt can go on without its stable Service, but not without its cluster or a submitter of its own. */
  private obstacle(job: RayJob, seen: Seen, next: RayJobStatus, refusal: Problem | undefined): Problem | undefined {
    const state = next.jobDeploymentStatus;
    if (job.status?.jobDeploymentStatus !== "Initializing" || (state !== "Initializing" && state !== "Running"))
      return undefined;
    if (refusal && !refusal.message.startsWith("Service ")) return refusal;
    if (state !== "Running" || modeOf(job, seen) !== "K8sJobMode" || this.submittersFor(job, next).length > 0)
      return undefined;
    return { reason: "NameTaken", message: `waiting for an earlier Job ${job.metadata.name} to go` };
  }

  /** A predecessor's late write may have left the submitter of an earlier attempt, which is not among these. */
  private submittersFor(job: RayJob, { rayClusterName }: RayJobStatus): Job[] {
    return this.factory.batch.job.cache
      .ownedBy(job)
      .filter(
        (each) => !isDeleting(each) && (each.metadata.annotations?.[SUBMITS_TO] ?? rayClusterName) === rayClusterName,
      );
  }

  /** They follow the stored state, so that nothing is created or deleted for a decision that a crash could forget. */
  private children(job: RayJob, input: JobInput | InvalidSpec, seen: Seen, next: RayJobStatus): Child[] | undefined {
    const strangers = keepStrangers(this.factory, job, [Service]);
    const valid = input instanceof InvalidSpec ? undefined : input;
    switch (job.status?.jobDeploymentStatus) {
      case "Initializing":
        return valid && ["Initializing", "Waiting", "Running"].includes(next.jobDeploymentStatus ?? "")
          ? [
              ...strangers,
              ...this.cluster(job, valid, next),
              ...this.submitter(job, valid, seen, next),
              ...this.service(job, seen, next),
            ]
          : undefined;
      case "Waiting":
      case "Running":
        return [...strangers, ...keepAll(this.factory, job, [RayCluster, Job]), ...this.service(job, seen, next)];
      case "Suspending":
      case "Retrying":
        return [...strangers, ...keepAll(this.factory, job, [Service])];
      default:
        return undefined;
    }
  }

  private cluster(job: RayJob, { work }: JobInput, status: RayJobStatus): Child[] {
    const { rayClusterSpec } = job.spec;
    const name = status.rayClusterName;
    if (!rayClusterSpec || !name || selectedCluster(job.spec)) return [];
    return [
      createOnly(RayCluster, { name }, () =>
        attemptCluster(job, rayClusterSpec, work, status, this.settings.ENABLE_LOGIN_SHELL),
      ),
    ];
  }

  private submitter(job: RayJob, input: JobInput, seen: Seen, next: RayJobStatus): Child[] {
    const { cluster } = seen;
    const existing = this.submittersFor(job, next);
    const hasStale = this.factory.batch.job.cache.ownedBy(job).length > existing.length;
    if (hasStale || !cluster || next.jobDeploymentStatus !== "Running" || modeOf(job, seen) !== "K8sJobMode") {
      return existing.map((each) => kept(Job, each));
    }
    return [
      createOnly(Job, { name: job.metadata.name }, () =>
        submitterJob(job, input, next, cluster, this.settings.ENABLE_LOGIN_SHELL),
      ),
    ];
  }

  private service(job: RayJob, { cluster, own }: Seen, next: RayJobStatus): Child[] {
    const current =
      cluster && own && next.jobDeploymentStatus === "Running" ? this.services.head(job, cluster) : undefined;
    return current ?? keepAll(this.factory, job, [Service]);
  }

  private async cleanUp(job: RayJob, stored: RayJobStatus, status: RayJobStatus): Promise<Generated<RayJob>> {
    const onShutdown: DeletionPolicy = this.settings.DELETE_RAYJOB_CR_AFTER_JOB_FINISHES
      ? "DeleteSelf"
      : "DeleteCluster";
    const { policy, nextAt } = dueDeletion(job.spec, stored, onShutdown, new Date());
    this.wake(job, nextAt);
    if (policy === "DeleteSelf") {
      await this.jobs.client.delete(job.metadata, { ifVersion: job.metadata.resourceVersion });
      return {};
    }

    const clusters = this.factory.ray.rayCluster.cache.ownedBy(job).filter((cluster) => !isDeleting(cluster));
    const trim = (cluster: RayCluster): Child =>
      policy === "DeleteWorkers" && !cluster.spec.enableInTreeAutoscaling
        ? patched(RayCluster, { metadata: cluster.metadata }, withoutWorkers)
        : kept(RayCluster, cluster);
    // A submitter stays for its log, unless it could yet submit a job that has been given up.
    const couldSubmit = !stored.jobStatus || stored.lifecycle?.reason === "JobLost";
    const submitters = this.factory.batch.job.cache.ownedBy(job).filter((each) => !couldSubmit || endingOf(each));
    return {
      children: [
        ...keepStrangers(this.factory, job, [Service]),
        ...submitters.map((each) => kept(Job, each)),
        ...(policy === "DeleteCluster" ? [] : [...clusters.map(trim), ...keepAll(this.factory, job, [Service])]),
      ],
      status: () => status,
    };
  }

  private wake({ metadata }: RayJob, at: number | undefined): void {
    if (at !== undefined && Number.isFinite(at)) this.jobs.enqueueAfter(metadata, at - Date.now());
  }

  /** The stored status, telling of what keeps it from moving on. */
  private held({ status = { succeeded: 0, failed: 0 } }: RayJob, problem: Problem): RayJobStatus {
    if (hasEnded(status)) return status;
    const lifecycle = heldBy(problem, status.lifecycle, new Date());
    return { ...status, message: status.jobStatus ? status.message : lifecycle.message, lifecycle };
  }
}
