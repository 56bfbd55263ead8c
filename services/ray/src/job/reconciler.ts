import { type Child, createOnly, isChildError, kept, patched } from "@remuda/core/apply";
import { type Controller, type Factory, keptChildren, type Problem, problemOf } from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import {
  attemptNumber,
  GpuClaim,
  isDeleting,
  isRecord,
  Job,
  messageOf,
  oncePerObject,
  orInvalid,
  type PodTemplate,
  RayCluster,
  RayJob,
  type RayJobStatus,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import {
  ATTEMPT_VARIABLE,
  type AttemptView,
  jobResult,
  type Observed,
  type Outcome,
  registerWorkload,
  type StatusUpdate,
  type WorkloadKind,
} from "@remuda/core/workload";
import { batchScheduler } from "../batch/gang.ts";
import { SUBMITTER_GROUP } from "../batch/scheduler.ts";
import { DesiredClusters } from "../cluster/desired.ts";
import { foreignChildren, isManagedHere } from "../ownership.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { StableServices } from "../stable-services.ts";
import { type Attempt, hasEnded, modeOf, type Transition } from "./attempt.ts";
import { attemptCluster, withoutSubmitter, withoutWorkers } from "./cluster.ts";
import { dueDeletion } from "./deletion.ts";
import { JobObserver } from "./observer.ts";
import { SUBMITS_TO, type SubmitterOptions, submitterJob } from "./submitter.ts";
import type { SubmitterBooking } from "./submitter-booking.ts";
import { SubmitterBookings } from "./submitter-booking.ts";
import { nextStatus, updateOf } from "./transitions.ts";
import { type JobInput, readJob, selectedCluster } from "./validate.ts";

const FINALIZER = "ray.io/rayjob-finalizer";

interface Seen extends Observed<RayJob, JobInput> {
  attempt: Attempt;
  next: Transition;
  submitterBooking: SubmitterBooking;
}

/** Runs each attempt of a RayJob on a RayCluster. The cluster books the GPUs. */
@injectable()
export class RayJobReconciler implements WorkloadKind<RayJob, JobInput, Seen> {
  readonly childSet = { set: "rayjob", kinds: [RayCluster, GpuClaim, Job, Service], adoptUnlabelled: true };
  readonly invalidSpecReason = "InvalidRayJobSpec";
  private readonly inputOf = oncePerObject((job: RayJob) => orInvalid(() => withAttempt(readJob(job), job)));

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(RayJob) private readonly jobs: Controller<RayJob>,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(JobObserver) private readonly observer: JobObserver,
    @inject(DesiredClusters) private readonly desired: DesiredClusters,
    @inject(StableServices) private readonly services: StableServices,
    @inject(SubmitterBookings) private readonly submitterBookings: SubmitterBookings,
  ) {}

  register(): void {
    this.jobs.onRemove(FINALIZER, (job) => this.stopInRay(job), isManagedHere);
    registerWorkload(this.jobs, this);
  }

  async observe(job: RayJob): Promise<Seen | undefined> {
    if (!isManagedHere(job)) return undefined;
    const spec = this.inputOf(job);
    const attempt = await this.observer.observe(job, spec);
    const { RAY_JOB_STATUS_TIMEOUT: statusSeconds, RAY_SUBMITTER_TIMEOUT: submitterSeconds } = this.settings;
    const timeouts = { statusMs: statusSeconds * 1000, submitterMs: submitterSeconds * 1000 };
    const submitterBooking = await this.submitterBookings.of(job, spec, attempt);
    const now = new Date();
    return { workload: job, spec, attempt, submitterBooking, next: nextStatus(job, attempt, timeouts, now), now };
  }

  attempt({ workload: job, attempt, next }: Seen): AttemptView | undefined {
    const { jobDeploymentStatus: state, lifecycle } = job.status ?? {};
    if (state !== "Initializing" && state !== "Waiting" && state !== "Running") return undefined;
    return { workload: job, lifecycle, pods: this.observer.podsOf(job, attempt), ending: next.ending };
  }

  async decide({ workload: job, next, now }: Seen): Promise<Outcome<RayJob> | undefined> {
    return job.status && hasEnded(job.status) ? this.cleanUp(job, job.status, next, now) : undefined;
  }

  run(seen: Seen, input: JobInput | undefined): Outcome<RayJob> {
    const { workload: job, next } = seen;
    return {
      children: this.children(seen, input),
      requeueAt: next.requeueAt,
      update: (refused, error) => {
        if (refused) this.recorder.warning(job, "FailedToCreateChild", refused.message);
        const problem = this.startProblem(seen, error);
        return problem ? this.report(job, problem) : updateOf(next);
      },
    };
  }

  /** An attempt that has begun is followed to its end, and nothing new is made for it. */
  hold(seen: Seen): Outcome<RayJob> {
    return this.run(seen, undefined);
  }

  report({ status = { succeeded: 0, failed: 0 } }: RayJob, problem: Problem | undefined): StatusUpdate<RayJob> {
    // Once Ray has the job, `message` is Ray's.
    const keepsMessage = hasEnded(status) || status.jobStatus;
    return {
      ...(status.lifecycle?.phase === "Queued" && { phase: "Queued" }),
      problem,
      status: ({ message }) => (keepsMessage ? status : { ...status, message }),
    };
  }

  private async stopInRay(job: RayJob): Promise<boolean> {
    await this.observer.stop(job).catch((error: unknown) => {
      this.recorder.warning(job, "FailedToStopRayJob", `the job may still run in Ray: ${messageOf(error)}`);
    });
    return true;
  }

  /** An attempt can start without its stable Service, but not without its cluster or a submitter of its own. */
  private startProblem({ workload: job, attempt, next, submitterBooking }: Seen, error: unknown): Problem | undefined {
    const state = next.status.jobDeploymentStatus;
    const isStarting =
      job.status?.jobDeploymentStatus === "Initializing" && (state === "Initializing" || state === "Running");
    if (!isStarting) return undefined;
    if (error !== undefined && !(isChildError(error) && error.kind === Service)) return problemOf(error);

    const needsSubmitter = state === "Running" && modeOf(job, attempt) === "K8sJobMode";
    if (!needsSubmitter || this.submittersFor(job, next.status).length > 0) return undefined;
    if (submitterBooking.lacksClaim) return { reason: "Queued", message: "waiting for its submitter's GpuClaim" };
    return { reason: "NameTaken", message: `waiting for an earlier Job ${job.metadata.name} to go` };
  }

  /** The submitters of this attempt. A former leader's late write may have left one that is for an earlier attempt. */
  private submittersFor(job: RayJob, { rayClusterName }: RayJobStatus): Job[] {
    const isCurrent = ({ metadata }: Job): boolean =>
      (metadata.annotations?.[SUBMITS_TO] ?? rayClusterName) === rayClusterName;
    return this.factory.batch.job.cache.ownedBy(job).filter((each) => !isDeleting(each) && isCurrent(each));
  }

  /** Children follow the stored state, so none is created or deleted for a decision that a crash could forget. */
  private children(seen: Seen, input: JobInput | undefined): Child[] | undefined {
    const { workload: job, attempt, next, submitterBooking } = seen;
    const state = next.status.jobDeploymentStatus;
    const services = (): Child[] => [
      ...foreignChildren(this.factory, job, [Service]),
      ...this.services.of(job, attempt.own && state === "Running" ? attempt.cluster : undefined),
    ];
    switch (job.status?.jobDeploymentStatus) {
      case "Initializing": {
        if (!input || (state !== "Initializing" && state !== "Waiting" && state !== "Running")) return undefined;
        const joinsGang = batchScheduler(this.settings)?.takesSubmitter;
        const options = { ...input, status: next.status, loginShell: this.settings.ENABLE_LOGIN_SHELL, joinsGang };
        return [
          ...this.cluster(job, options),
          ...this.submitter(seen, options),
          ...submitterBooking.children,
          ...services(),
        ];
      }
      case "Waiting":
      case "Running":
        return [...keptChildren(this.factory, job, [RayCluster, Job]), ...submitterBooking.children, ...services()];
      case "Suspending":
      case "Retrying":
        return keptChildren(this.factory, job, [Service]);
      default:
        return undefined;
    }
  }

  private cluster(job: RayJob, options: SubmitterOptions): Child[] {
    const { rayClusterSpec } = job.spec;
    const name = options.status.rayClusterName;
    if (!rayClusterSpec || !name || selectedCluster(job.spec)) return [];
    return [createOnly(RayCluster, { name }, () => attemptCluster(job, rayClusterSpec, options))];
  }

  private submitter({ workload: job, attempt, submitterBooking }: Seen, options: SubmitterOptions): Child[] {
    const { cluster } = attempt;
    const existing = this.submittersFor(job, options.status);
    const hasStale = this.factory.batch.job.cache.ownedBy(job).length > existing.length;
    const isDue = options.status.jobDeploymentStatus === "Running" && modeOf(job, attempt) === "K8sJobMode";
    if (hasStale || !cluster || !isDue || submitterBooking.lacksClaim) return existing.map((each) => kept(Job, each));
    const desired = attempt.own ? this.desired.of(cluster) : undefined;
    const gang = desired instanceof Error ? undefined : desired?.gang;
    const prepare = (template: PodTemplate): PodTemplate =>
      submitterBooking.prepare(gang?.join(SUBMITTER_GROUP, template) ?? template);
    return [createOnly(Job, { name: job.metadata.name }, () => submitterJob(job, cluster, options, prepare))];
  }

  /** Applies the deletion policy to a job that has ended. */
  private async cleanUp(job: RayJob, stored: RayJobStatus, next: Transition, now: Date): Promise<Outcome<RayJob>> {
    const onShutdown = this.settings.DELETE_RAYJOB_CR_AFTER_JOB_FINISHES ? "DeleteSelf" : "DeleteCluster";
    const { policy, nextAt } = dueDeletion(job.spec, stored, onShutdown, now);
    if (policy === "DeleteSelf") {
      await this.jobs.client.deleteIfUnchanged(job.metadata);
      return {};
    }

    const clusters = this.factory.ray.rayCluster.cache.ownedBy(job).filter((cluster) => !isDeleting(cluster));
    const dropsWorkers = ({ spec }: RayCluster): boolean => policy === "DeleteWorkers" && !spec.enableInTreeAutoscaling;
    const trim = (cluster: RayCluster): Child => {
      const patch = withoutSubmitter(cluster) ?? (dropsWorkers(cluster) ? withoutWorkers(cluster) : undefined);
      return patch ? patched(RayCluster, { metadata: cluster.metadata }, () => patch) : kept(RayCluster, cluster);
    };
    // A submitter stays for its log, unless it could yet submit a job that has been given up.
    const couldSubmit = !stored.jobStatus || stored.lifecycle?.reason === "JobLost";
    const submitters = this.factory.batch.job.cache.ownedBy(job).filter((each) => !couldSubmit || jobResult(each));
    return {
      children: [
        ...foreignChildren(this.factory, job, [Service]),
        ...submitters.map((each) => kept(Job, each)),
        ...(policy === "DeleteCluster" ? [] : [...clusters.map(trim), ...keptChildren(this.factory, job, [Service])]),
      ],
      update: () => updateOf(next),
      requeueAt: nextAt,
    };
  }
}

/** A first attempt is submitted just as its user wrote it. */
function withAttempt(input: JobInput, { status }: RayJob): JobInput {
  const attempt = attemptNumber(status?.lifecycle);
  if (attempt === 1) return input;
  const { runtime_env: environment = {} } = input.work;
  const variables = {
    [ATTEMPT_VARIABLE]: String(attempt),
    ...(isRecord(environment.env_vars) && environment.env_vars),
  };
  return { ...input, work: { ...input.work, runtime_env: { ...environment, env_vars: variables } } };
}
