import { kept } from "@remuda/core/apply";
import { type Controller, type Factory, type Problem, problemOf } from "@remuda/core/controller";
import { ApiError } from "@remuda/core/kube";
import {
  controllerOf,
  Ingress,
  InvalidSpec,
  isDeleting,
  isKind,
  isTrue,
  keyOf,
  type Lifecycle,
  NetworkPolicy,
  Pod,
  RayCluster,
  type RayClusterStatus,
  RayJob,
  RayService,
  Secret,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import {
  type AttemptView,
  type Booking,
  earliest,
  type Observed,
  type Outcome,
  type PodSet,
  pollAt,
  registerWorkload,
  type StatusUpdate,
  type WorkloadKind,
} from "@remuda/core/workload";
import { CLUSTER, headServiceName } from "../names.ts";
import { isManagedHere } from "../ownership.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { Adoption } from "./adoption.ts";
import { SUSPENDING } from "./conditions.ts";
import { type ClusterState, type DesiredCluster, DesiredClusters } from "./desired.ts";
import { Heads } from "./heads.ts";
import { LiveChildren } from "./live/children.ts";
import { incarnationsAfter, isLastHead, type PodPlans, planPods, ungranted } from "./plan.ts";
import { newPods } from "./pod/manifest.ts";
import { podSetsOf } from "./pod-sets.ts";
import { Prerequisites } from "./prerequisites.ts";
import { isRayNode } from "./replicas.ts";
import { workersToUpdate } from "./rolling-update.ts";
import { type ClusterFindings, clusterPhase, clusterStatus, isOnlyProgress, isStopping } from "./status.ts";
import { StatusThrottle } from "./status-throttle.ts";
import { StuckPods } from "./stuck-pods.ts";
import { AUTOSCALER_KINDS, SupportingChildren } from "./supporting.ts";
import { eventReason, writeFailure } from "./write-failures.ts";

/** Objects that the cluster does not own are not watched. */
const PREREQUISITE_RECHECK_MS = 1000;

interface Seen extends Observed<RayCluster, DesiredCluster> {
  /** Its head and workers. Those being deleted are included until they are stuck. */
  pods: readonly Pod[];
  /** The stuck ones that still hold a place in its GpuClaim. */
  stuck: readonly Pod[];
}

/** Runs a RayCluster's head and workers as one gang, with their Services. */
@injectable()
export class RayClusterReconciler implements WorkloadKind<RayCluster, DesiredCluster, Seen> {
  readonly childSet = {
    set: "raycluster",
    kinds: [Secret, ...AUTOSCALER_KINDS, Service, Ingress, NetworkPolicy, Pod],
    adoptUnlabelled: true,
  };
  readonly invalidSpecReason = "InvalidRayClusterSpec";
  private readonly throttle = new StatusThrottle();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(DesiredClusters) private readonly desired: DesiredClusters,
    @inject(SupportingChildren) private readonly supporting: SupportingChildren,
    @inject(Prerequisites) private readonly prerequisites: Prerequisites,
    @inject(LiveChildren) private readonly live: LiveChildren,
    @inject(Heads) private readonly heads: Heads,
    @inject(Adoption) private readonly adoption: Adoption,
    @inject(StuckPods) private readonly stuck: StuckPods,
  ) {}

  register(): void {
    registerWorkload(this.clusters, this);
  }

  async observe(cluster: RayCluster, now: Date): Promise<Seen | undefined> {
    if (!isManagedHere(cluster)) return undefined;
    await this.adoption.orphans(cluster);
    const spec = this.desired.of(cluster);
    if (!(spec instanceof InvalidSpec) && !isStopping(cluster))
      await this.adoption.restamp(this.heads.of(cluster), spec.hash);
    await this.stuck.unpublishHeads(cluster, now);
    const pods = this.podsOf(cluster, now);
    const nextStuckAt = pods.reduce((soonest, pod) => Math.min(soonest, this.stuck.stuckAt(pod)), Infinity);
    this.clusters.enqueueAt(cluster.metadata, nextStuckAt);
    const stuck = this.stuck.booked(cluster, now);
    return { workload: cluster, spec, pods, stuck, hasPods: pods.length + stuck.length > 0, now };
  }

  /** A dead pod is replaced at once, so this reconciler records it also for the RayJob or RayService that owns the cluster. */
  attempt({ workload: cluster, pods }: Seen): AttemptView | undefined {
    const owner = controllerOf(cluster);
    const kind = [RayJob, RayService].find((each) => owner && isKind(each, owner));
    if (!owner || !kind) return { workload: cluster, lifecycle: cluster.status?.lifecycle, pods };

    const ref = { namespace: cluster.metadata.namespace, name: owner.name };
    const job = kind === RayJob ? this.factory.ray.rayJob.cache.get(ref) : undefined;
    const workload = kind === RayJob ? job : this.factory.ray.rayService.cache.get(ref);
    const isOver = job && !["Initializing", "Waiting", "Running"].includes(job.status?.jobDeploymentStatus ?? "");
    return workload?.metadata.uid === owner.uid && !isOver
      ? { workload, lifecycle: workload.status?.lifecycle, pods }
      : undefined;
  }

  /** Suspends the cluster. The condition is stored before any pod is deleted, so a suspension always finishes. */
  async decide({ workload: cluster, spec, pods, now }: Seen): Promise<Outcome<RayCluster> | undefined> {
    if (!isStopping(cluster)) return undefined;
    const hasPods = pods.length > 0;
    const found = spec instanceof Error ? { problem: this.warn(cluster, problemOf(spec)) } : { demand: spec.demand };
    if (hasPods && !isTrue(cluster.status?.conditions, SUSPENDING)) return { update: this.status(cluster, found) };
    const undeleted = spec instanceof Error || hasPods ? undefined : await this.live.withdrawPodGroup(cluster, spec);
    return {
      children: spec instanceof Error ? this.supporting.asTheyAre(cluster) : await this.supporting.of(cluster, spec),
      requeueAt: undeleted && pollAt(cluster.status?.lifecycle?.since, now),
      update: (refused) => {
        if (!refused)
          return this.status(cluster, undeleted ? { ...found, problem: this.warn(cluster, undeleted) } : found);
        const problem = this.warn(cluster, hasPods ? { ...refused, reason: "FailedDeleteAllPods" } : refused);
        return this.status(cluster, { ...found, problem });
      },
    };
  }

  podSets({ workload: cluster, pods, stuck }: Seen, desired: DesiredCluster): PodSet[] {
    return podSetsOf({ cluster, desired, pods }, this.settings, stuck);
  }

  async run(seen: Seen, desired: DesiredCluster, booking: Booking): Promise<Outcome<RayCluster>> {
    const { workload: cluster, pods, now } = seen;
    const state = { cluster, desired, pods };
    const plans = planPods(state, booking, this.settings, now);
    await this.confirmBroken(state, plans);

    const supporting = await this.supporting.of(cluster, desired);
    const live = await this.live.provide(cluster, desired, {
      addsPods: [...plans.values()].some(({ add }) => add.length > 0),
    });
    const unmet = this.prerequisites.unmet(cluster, desired);
    const staying = [...plans.values()].flatMap(({ keep }) => keep);
    const podNamed = (name: string): Pod | undefined =>
      this.pods.cache.get({ namespace: cluster.metadata.namespace, name });
    const added = unmet || live?.holdsPods ? [] : newPods(state, plans, booking, podNamed, this.settings);
    return {
      children: [...supporting, ...staying.map((pod) => kept(Pod, pod)), ...added],
      requeueAt: earliest(
        unmet && now.getTime() + PREREQUISITE_RECHECK_MS,
        live && pollAt(cluster.status?.lifecycle?.since, now),
        ...[...plans.values()].map((p) => p.dueAt),
      ),
      update: (refused, error) => {
        if (!refused && !live && this.firstStatusCanWait(state)) return undefined;
        const problem = refused
          ? writeFailure(cluster, error, this.undeleted(state, staying))
          : (this.prerequisites.unmet(cluster, desired) ?? (live && { reason: live.reason, message: live.message }));
        return this.status(cluster, {
          demand: desired.demand,
          ungranted: ungranted(desired, booking),
          outdated: workersToUpdate(state).size,
          incarnations: incarnationsAfter(cluster, plans, this.podsOf(cluster)),
          problem: problem && this.warn(cluster, problem),
        });
      },
    };
  }

  report(cluster: RayCluster, problem: Problem | undefined): StatusUpdate<RayCluster> {
    if (!this.clusters.cache.schemaProblemOf(cluster)) return this.status(cluster, { problem });
    return { phase: "Pending", problem, status: () => ({ ...cluster.status, reason: problem?.message }) };
  }

  private status(cluster: RayCluster, found: Omit<ClusterFindings, "pods" | "service">): StatusUpdate<RayCluster> {
    const { metadata, status: before } = cluster;
    const serviceRef = { namespace: metadata.namespace, name: headServiceName(cluster) };
    const all = { ...found, pods: this.podsOf(cluster), service: this.factory.core.service.cache.get(serviceRef) };
    const now = new Date();
    const status = (lifecycle: Lifecycle): RayClusterStatus => {
      const after = clusterStatus(cluster, all, lifecycle, now);
      if (!before || after === before || !isOnlyProgress(before, after)) return after;
      const wait = this.throttle.wait(before, performance.now());
      if (wait > 0) this.clusters.enqueueAfter(metadata, wait);
      return wait > 0 ? before : after;
    };
    return { ...clusterPhase(cluster, all), problem: found.problem, status };
  }

  /**
   * Whether to skip the first status write while other clusters wait in the work queue. The new pods enqueue this one
   * again, and by then it may be ready. A head that must never be replaced is recorded at once.
   */
  private firstStatusCanWait({ cluster, pods }: ClusterState): boolean {
    const justStarted = !cluster.status && pods.length === 0 && this.podsOf(cluster).length > 0;
    return justStarted && this.clusters.queue.depth > 0 && !isLastHead(cluster, true);
  }

  /** A replica is deleted for a missing member only if the API server has no pod that the cache lacks. */
  private async confirmBroken({ cluster, pods }: ClusterState, plans: PodPlans): Promise<void> {
    if (![...plans.values()].some(({ broken }) => broken.length > 0)) return;
    const { namespace, name, uid } = cluster.metadata;
    const labelSelector = `${CLUSTER}=${name}`;
    const { items } = await this.pods.client.list({ namespace, labelSelector, metadataOnly: true });
    const known = new Set(pods.map(({ metadata }) => metadata.uid));
    const isUnseen = (pod: Pod): boolean =>
      !known.has(pod.metadata.uid) &&
      !isDeleting(pod) &&
      isRayNode(pod) &&
      pod.metadata.ownerReferences?.some((owner) => owner.uid === uid) === true;
    if (items.some(isUnseen)) throw new ApiError(409, "Conflict", `the cache lacks pods of ${keyOf(cluster.metadata)}`);
  }

  /** A pod that the plan left out and that is still there, which means that deleting it failed. */
  private undeleted({ cluster, pods }: ClusterState, staying: readonly Pod[]): Pod | undefined {
    const [spared, current] = [new Set(staying), new Set(this.podsOf(cluster))];
    return pods.find((pod) => !spared.has(pod) && !isDeleting(pod) && current.has(pod));
  }

  private podsOf(cluster: RayCluster, now = new Date()): Pod[] {
    return this.pods.cache.ownedBy(cluster).filter((pod) => isRayNode(pod) && !this.stuck.isStuck(pod, now));
  }

  private warn(cluster: RayCluster, problem: Problem): Problem {
    this.factory.recorder.warning(cluster, eventReason(problem), problem.message);
    return problem;
  }
}
