import type { Controller } from "@remuda/core/controller";
import type { Kube } from "@remuda/core/kube";
import {
  controllerOf,
  Event,
  findCondition,
  GpuClaim,
  InvalidSpec,
  isControlledBy,
  isDeleting,
  isTrue,
  Job,
  keyOf,
  orInvalid,
  Pod,
  RayCluster,
  RayJob,
  type Ref,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import {
  claimRefOf,
  type Disruption,
  Disruptions,
  firstFailure,
  firstPodProblem,
  isPodFinished,
  jobResult,
  podCreationProblem,
  podProblem,
} from "@remuda/core/workload";
import { Heads } from "../cluster/heads.ts";
import { isHead } from "../cluster/replicas.ts";
import { StuckPods } from "../cluster/stuck-pods.ts";
import { Dashboards } from "../dashboard/dashboards.ts";
import { type Poll, Poller } from "../dashboard/poller.ts";
import { CLUSTER, ORIGIN_KIND, ORIGIN_NAME, SUBMITTER } from "../names.ts";
import { clusterOfPod, ownerOf } from "../owned-cluster.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { type Attempt, modeOf, stoppingUntil } from "./attempt.ts";
import { JobIds } from "./job-ids.ts";
import { type Work } from "./submission.ts";
import { askBeforeSubmitting, askSession, isFinal, type Report, stopJob, track } from "./tracking.ts";
import { type JobInput, selectedCluster } from "./validate.ts";

const BY_CLUSTER = "cluster";

/** How often the pods of a deleted cluster are looked for. */
const PODS_LEFT_MS = 500;

/** Gathers what `nextStatus` decides on, from the caches, the API server and Ray. */
@injectable()
export class JobObserver {
  private readonly poller: Poller<RayJob, Report>;
  private readonly disruptions: Disruptions;

  constructor(
    @injectController(RayJob) private readonly jobs: Controller<RayJob>,
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @injectController(Job) private readonly submitters: Controller<Job>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @injectController(GpuClaim) private readonly claims: Controller<GpuClaim>,
    @inject(tokens.kube) private readonly kube: Kube,
    @inject(Heads) private readonly heads: Heads,
    @inject(Dashboards) private readonly dashboards: Dashboards,
    @inject(StuckPods) private readonly stuck: StuckPods,
    @inject(JobIds) private readonly ids: JobIds,
    @inject(raySettings) settings: RaySettings,
  ) {
    this.disruptions = new Disruptions(pods.cache);
    this.poller = new Poller(this.jobs, {
      name: "jobs",
      everyMs: settings.RAY_JOB_POLL_INTERVAL * 1000,
      failure: (message): Report => ({ is: "unreachable", message }),
    });

    this.jobs.cache.addIndexer(BY_CLUSTER, (job) => {
      const ref = clusterRefOf(job);
      return ref && selectedCluster(job.spec) ? [keyOf(ref)] : [];
    });
    this.jobs.watches(this.clusters, ({ metadata }) =>
      this.jobs.cache.getByIndex(BY_CLUSTER, keyOf(metadata)).map((job) => job.metadata),
    );
    this.jobs.watches(this.pods, (pod) => {
      if (isHead(pod)) return ownerOf(RayJob, clusterOfPod(this.clusters, pod));
      // A submitter's pod names its RayJob.
      const { namespace, labels } = pod.metadata;
      const name = labels?.[ORIGIN_KIND] === "RayJob" && labels[ORIGIN_NAME];
      return name ? [{ namespace, name }] : [];
    });
  }

  async observe(job: RayJob, input: JobInput | InvalidSpec): Promise<Attempt> {
    const state = job.status?.jobDeploymentStatus;
    const cluster = await this.clusterOf(job, state === "Running" || state === "Waiting");
    const address = cluster && orInvalid(() => this.dashboards.addressOf(cluster));
    const seen: Attempt = {
      invalid: input instanceof InvalidSpec ? { reason: "ValidationFailed", message: input.message } : undefined,
      cluster,
      own: cluster !== undefined && isControlledBy(cluster, job),
      head: cluster && this.heads.of(cluster),
      dashboardURL: typeof address === "string" ? address : job.status?.dashboardURL,
      hasLeftovers:
        this.clusters.cache.ownedBy(job).length + this.submitters.cache.ownedBy(job).length > 0 ||
        this.hasPodsLeft(job),
    };
    if (cluster && seen.own) seen.wasShrunk = this.claims.cache.get(claimRefOf(cluster))?.status?.shrink !== undefined;
    if (cluster && seen.own) seen.disruption = this.disruptions.of(cluster) ?? this.lostPod(cluster);
    const mode = modeOf(job, seen);
    if (mode === "SidecarMode") {
      seen.submitterEnd = seen.head && sidecarEnding(seen.head);
      seen.submitterProblem = seen.head && podProblem(seen.head);
    } else if (mode === "K8sJobMode" && state === "Running") {
      Object.assign(seen, await this.submitterOf(job));
    }
    if (this.mustCheckId(job, mode)) Object.assign(seen, { checksId: true, idHolder: this.ids.holderOf(job) });
    const poll = this.pollFor(job, seen, input instanceof InvalidSpec ? undefined : input.work);
    return { ...seen, report: this.poller.keep(job.metadata, [poll])[0] };
  }

  /** Asks Ray once to stop the job of a RayJob that is being deleted. */
  async stop(job: RayJob): Promise<void> {
    const { jobId, jobStatus, dashboardURL } = job.status ?? {};
    const cluster = await this.clusterOf(job, false);
    if (cluster && jobId && dashboardURL && !isFinal(jobStatus)) await this.dashboards.of(cluster).stop(jobId);
  }

  /** The cluster's and the submitter's pods. */
  podsOf(job: RayJob, { cluster, own }: Attempt): Pod[] {
    const owners = [...(cluster && own ? [cluster] : []), ...this.submitters.cache.ownedBy(job)];
    return owners.flatMap((owner) => this.pods.cache.ownedBy(owner));
  }

  /** Ray gives up on a node long before Kubernetes does. The node controller marks its pods as not ready, while their containers still seem so. */
  private lostPod(cluster: RayCluster): Disruption | undefined {
    const pod = this.pods.cache.ownedBy(cluster).find(isOnSilentNode);
    return pod && { cause: "NodeLost", message: `pod ${pod.metadata.name} lost its node ${pod.spec.nodeName}`, pod };
  }

  /** An id that the user chose may be another job's. Once the attempt has a submitter, a job of that id is its own. */
  private mustCheckId(job: RayJob, mode: string): boolean {
    const isDue = job.status?.jobDeploymentStatus === "Initializing" && submitsFromOutside(mode);
    return isDue && Boolean(job.spec.jobId) && this.submitters.cache.ownedBy(job).length === 0;
  }

  /** Pods outlast their cluster, as deleting it in the foreground would take the Secret that Redis clean-up needs. */
  private hasPodsLeft(job: RayJob): boolean {
    const state = job.status?.jobDeploymentStatus;
    const ref = clusterRefOf(job);
    if ((state !== "Retrying" && state !== "Suspending") || !ref || this.clusters.cache.get(ref)) return false;
    const pods = this.pods.cache.list({ namespace: ref.namespace, matchLabels: { [CLUSTER]: ref.name } });
    const remain = pods.some((pod) => controllerOf(pod)?.name === ref.name && !this.stuck.isStuck(pod, new Date()));
    if (remain) this.jobs.enqueueAfter(job.metadata, PODS_LEFT_MS);
    return remain;
  }

  /** An attempt that `hasStarted` fails without its cluster, so a cluster that the cache lacks is read live. */
  private async clusterOf(job: RayJob, hasStarted: boolean): Promise<RayCluster | undefined> {
    const ref = clusterRefOf(job);
    const cluster =
      ref && (this.clusters.cache.get(ref) ?? (hasStarted ? await this.clusters.client.get(ref) : undefined));
    if (!cluster || isDeleting(cluster) || this.clusters.cache.schemaProblemOf(cluster)) return undefined;
    // Once it runs, the job stays with its cluster whatever the selector is changed to.
    return hasStarted || selectedCluster(job.spec) || isControlledBy(cluster, job) ? cluster : undefined;
  }

  private async submitterOf(job: RayJob): Promise<Pick<Attempt, "submitterEnd" | "submitterProblem">> {
    const submitter = this.submitters.cache.get(job.metadata) ?? (await this.submitters.client.get(job.metadata));
    if (!submitter || !isControlledBy(submitter, job)) {
      // A job that Ray has needs no submitter any more, but one that it lacks would wait for ever.
      const message = "its Job was deleted";
      return job.status?.jobStatus && !isFinal(job.status.jobStatus) ? {} : { submitterEnd: { failed: true, message } };
    }
    const result = jobResult(submitter);
    const pods = this.pods.cache.ownedBy(submitter);
    if (result) {
      const submitterEnd = { failed: result.failed, message: result.message || result.reason };
      return { submitterEnd, submitterProblem: firstFailure(submitter, pods) };
    }
    // A failed pod stays beside its replacement, and says nothing of how that is doing.
    const replacements = pods.filter((pod) => !isPodFinished(pod));
    const submitterProblem = firstPodProblem(replacements.length > 0 ? replacements : pods);
    if (pods.length > 0 || job.status?.jobStatus) return { submitterProblem };

    const { problem, retryAt } = await podCreationProblem(this.kube.client(Event), submitter, new Date());
    this.jobs.enqueueAt(job.metadata, retryAt);
    return { submitterProblem: problem && { ...problem, reason: "FailedCreateSubmitterPod" } };
  }

  /** What to ask Ray: its session before the job is submitted, then the job's state, and after a failure to stop it. */
  private pollFor(job: RayJob, seen: Attempt, work: Work | undefined): Poll<Report> | undefined {
    const { jobDeploymentStatus: state, jobId: id, jobStatus, raySession: session } = job.status ?? {};
    const { cluster } = seen;
    if (!cluster || !id || isFinal(jobStatus)) return undefined;
    // The poll starts afresh whenever one of its `inputs` changes.
    const polling = (inputs: unknown[], start: Poll<Report>["start"]): Poll<Report> => ({
      id: JSON.stringify([job.metadata.uid, cluster.metadata.uid, state, id, ...inputs]),
      start,
    });

    const mode = modeOf(job, seen);
    if (state === "Initializing" && cluster.status?.state === "ready" && submitsFromOutside(mode)) {
      if (seen.checksId)
        return polling(["id"], (signal) => () => askBeforeSubmitting(this.dashboards.of(cluster, signal), id));
      return polling([], (signal) => () => askSession(this.dashboards.of(cluster, signal), signal));
    }
    if (state === "Running") {
      const submission = mode === "HTTPMode" && !jobStatus && work ? { ...work, submission_id: id } : undefined;
      const tracked = { id, session, seen: Boolean(jobStatus), submission };
      const inputs = [session, submission && job.metadata.generation, seen.submitterEnd !== undefined];
      return polling(inputs, (signal) => track(this.dashboards.of(cluster, signal), tracked));
    }
    if (state !== "Failed" || !job.status?.dashboardURL) return undefined;
    const stoppingFor = stoppingUntil(job.status) - Date.now();
    if (stoppingFor > 0) this.jobs.enqueueAfter(job.metadata, stoppingFor);
    else if (!jobStatus) return undefined;
    return polling([], (signal) => () => stopJob(this.dashboards.of(cluster, signal), id));
  }
}

function isOnSilentNode({ status }: Pod): boolean {
  const ready = findCondition(status?.conditions, "Ready");
  return ready?.status === "False" && !ready.reason && isTrue(status?.conditions, "ContainersReady");
}

function submitsFromOutside(mode: string): boolean {
  return mode === "K8sJobMode" || mode === "HTTPMode";
}

function clusterRefOf({ metadata: { namespace }, status }: RayJob): Ref | undefined {
  return status?.rayClusterName ? { namespace, name: status.rayClusterName } : undefined;
}

function sidecarEnding({ status }: Pod): Attempt["submitterEnd"] {
  const ended = status?.containerStatuses?.find(({ name }) => name === SUBMITTER)?.state?.terminated;
  return ended && { failed: ended.exitCode !== 0, message: `it exited with code ${ended.exitCode}` };
}
