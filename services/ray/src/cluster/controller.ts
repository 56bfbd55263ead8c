import { type Child, kept } from "@remuda/core/apply";
import {
  type Controller,
  type Factory,
  type Generated,
  type Problem,
  problemOf,
  registerGeneratingHandler,
} from "@remuda/core/controller";
import { ApiError, type Recorder } from "@remuda/core/kube";
import {
  advance,
  GpuClaim,
  Ingress,
  InvalidSpec,
  isDeleting,
  isTrue,
  keyOf,
  MULTIKUEUE,
  Pod,
  type RayCluster,
  type RayClusterStatus,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  type Standing,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type Booking, Gangs } from "@remuda/core/workload";
import { keepAll, keepStrangers } from "../children.ts";
import { CLUSTER, HEAD_GROUP, headServiceName, podNameStem } from "../names.ts";
import { serviceChild } from "../service-child.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { Adoption } from "./adoption.ts";
import { tokenSecret } from "./auth.ts";
import { autoscalerAccess, namedAccount } from "./autoscaler.ts";
import { type Blueprint, Blueprints } from "./blueprint.ts";
import { Heads } from "./heads.ts";
import { Pacing } from "./pacing.ts";
import { gangOf, incarnationsAfter, isLastHead, type Observed, type Plan, planPods, ungranted } from "./plan.ts";
import { newPods } from "./pod/manifest.ts";
import { isHead, isRayNode } from "./replicas.ts";
import { furtherServices, headService, ingress } from "./services.ts";
import { clusterStatus, type Findings, isMereProgress, isStopping, SUSPENDING } from "./status.ts";

/** A head that was made with the autoscaler needs these for as long as it runs, whatever the spec says by then. */
const ACCESS = [ServiceAccount, Role, RoleBinding];
const RECHECK_MS = 1000;

type Extra = Omit<Findings, "pods" | "service">;

@injectable()
export class ClusterController {
  private readonly clusters: Controller<RayCluster>;
  private readonly gangs: Gangs;
  private readonly pacing = new Pacing();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(Blueprints) private readonly blueprints: Blueprints,
    @inject(Heads) private readonly heads: Heads,
    @inject(Adoption) private readonly adoption: Adoption,
  ) {
    this.clusters = factory.ray.rayCluster;
    this.gangs = new Gangs(factory);
  }

  register(): void {
    registerGeneratingHandler(
      this.clusters,
      {
        set: "raycluster",
        kinds: [GpuClaim, Secret, ...ACCESS, Service, Ingress, Pod],
        adoptUnlabelled: true,
        onError: (cluster, _, obstacle) => this.report(cluster, { obstacle, booking: heldBooking(cluster) }),
      },
      (cluster) => (cluster.spec.managedBy === MULTIKUEUE ? {} : this.turn(cluster)),
    );
  }

  private async turn(cluster: RayCluster): Promise<Generated<RayCluster>> {
    await this.adoption.orphans(cluster);
    const blueprint = this.blueprints.of(cluster);
    if (isStopping(cluster)) return this.stop(cluster, blueprint);
    if (blueprint instanceof InvalidSpec) return this.hold(cluster, blueprint);

    await this.adoption.restamp(this.heads.of(cluster), blueprint.hash);
    const seen = { cluster, blueprint, pods: this.podsOf(cluster) };
    const booking = await this.gangs.book(cluster, gangOf(seen, this.settings), { started: seen.pods.length > 0 });
    const found = { demand: blueprint.demand, booking: booking.standing, ungranted: ungranted(blueprint, booking) };
    // The RayJob above must learn of an eviction before it sees its job die of one.
    if (booking.standing.phase && seen.pods.length > 0 && cluster.status?.lifecycle?.phase !== "Queued") {
      return { status: this.report(cluster, found) };
    }

    const plan = planPods(seen, booking, this.settings, new Date());
    await this.confirmBroken(seen, plan);
    for (const { dueAt } of plan.values()) if (dueAt) this.clusters.enqueueAfter(cluster.metadata, dueAt - Date.now());
    const obstacle = this.missingAccount(cluster, blueprint);
    const staying = [...plan.values()].flatMap(({ keep }) => keep);
    return {
      children: [
        ...this.surroundings(cluster, blueprint),
        ...booking.children,
        ...staying.map((pod) => kept(Pod, pod)),
        ...(obstacle ? [] : this.additions(seen, plan, booking)),
      ],
      status: (refusal) => {
        if (!refusal && this.firstStatusCanWait(seen)) return undefined;
        return this.report(cluster, {
          ...found,
          incarnations: incarnationsAfter(cluster, plan, this.podsOf(cluster)),
          obstacle: refusal ? this.explain(refusal, seen, staying) : obstacle,
        });
      },
    };
  }

  /**
   * Its new pods give a cluster another turn, behind the clusters that wait now. By then it may be ready, which saves a
   * write. A head that must be the only one is recorded at once.
   */
  private firstStatusCanWait({ cluster, pods }: Observed): boolean {
    const justStarted = !cluster.status && pods.length === 0 && this.podsOf(cluster).length > 0;
    return justStarted && this.clusters.queue.depth > 0 && !isLastHead(cluster, true);
  }

  /** The suspension is recorded before a pod goes, so that it is finished whatever happens next. */
  private stop(cluster: RayCluster, blueprint: Blueprint | InvalidSpec): Generated<RayCluster> {
    const invalid = blueprint instanceof InvalidSpec;
    const found = invalid ? { obstacle: problemOf(blueprint) } : { demand: blueprint.demand };
    const hasPods = this.podsOf(cluster).length > 0;
    if (hasPods && !isTrue(cluster.status?.conditions, SUSPENDING)) return { status: this.report(cluster, found) };
    return {
      children: invalid
        ? keepAll(this.factory, cluster, [...ACCESS, Service, Ingress])
        : this.surroundings(cluster, blueprint),
      status: (refusal) => {
        const obstacle = refusal && hasPods ? { ...refusal, reason: "FailedDeleteAllPods" } : refusal;
        return this.report(cluster, { ...found, ...(obstacle && { obstacle }) });
      },
    };
  }

  /** An invalid spec leaves everything as it is, but it is no shelter from preemption. */
  private hold(cluster: RayCluster, fault: InvalidSpec): Generated<RayCluster> {
    const claim = this.gangs.claimOf(cluster)?.status;
    if (claim?.lifecycle?.phase !== "Evicting") throw fault;
    const told = cluster.status?.lifecycle?.phase === "Queued";
    const happened = !told && claim.eviction?.reason === "Preempted" ? "preempted" : undefined;
    const booking: Partial<Standing> = { ...heldBooking(cluster), phase: "Queued", happened };
    return {
      children: told ? keepAll(this.factory, cluster, [GpuClaim, ...ACCESS, Service, Ingress]) : undefined,
      status: () => this.report(cluster, { obstacle: problemOf(fault), booking }),
    };
  }

  private podsOf(cluster: RayCluster): Pod[] {
    return this.factory.core.pod.cache.ownedBy(cluster).filter(isRayNode);
  }

  /** Every child but Ray's pods and the claim. */
  private surroundings(cluster: RayCluster, blueprint: Blueprint): Child[] {
    const { namespace } = cluster.metadata;
    const head = this.heads.of(cluster);
    const services = [
      headService(cluster, blueprint, head && !isDeleting(head) ? head : undefined, this.settings),
      ...furtherServices(cluster, blueprint),
    ];
    const bystanders = this.factory.core.pod.cache.ownedBy(cluster).filter((pod) => !isRayNode(pod));
    return [
      ...keepAll(this.factory, cluster, ACCESS),
      ...keepStrangers(this.factory, cluster, [Service, Ingress]),
      ...bystanders.map((pod) => kept(Pod, pod)),
      ...tokenSecret(cluster),
      ...autoscalerAccess(cluster, blueprint.head),
      ...services.flatMap((service) =>
        serviceChild(service, this.factory.core.service.cache.get({ namespace, name: service.metadata.name })),
      ),
      ...ingress(cluster, blueprint.head),
    ];
  }

  private additions(seen: Observed, plan: Plan, booking: Booking): Child[] {
    const { namespace } = seen.cluster.metadata;
    const isTaken = (name: string): boolean => this.factory.core.pod.cache.get({ namespace, name }) !== undefined;
    return newPods(seen, plan, booking, isTaken, this.settings);
  }

  /** A replica is deleted for a missing member only if the API server has no pod that the cache lacks. */
  private async confirmBroken({ cluster, pods }: Observed, plan: Plan): Promise<void> {
    if (![...plan.values()].some(({ broken }) => broken.length > 0)) return;
    const { namespace, name, uid } = cluster.metadata;
    const labelSelector = `${CLUSTER}=${name}`;
    const { items } = await this.factory.core.pod.client.list({ namespace, labelSelector, metadataOnly: true });
    const known = new Set(pods.map(({ metadata }) => metadata.uid));
    const isUnseen = (pod: Pod): boolean =>
      !known.has(pod.metadata.uid) &&
      isRayNode(pod) &&
      pod.metadata.ownerReferences?.some((owner) => owner.uid === uid) === true;
    if (items.some(isUnseen)) throw new ApiError(409, "Conflict", `the cache lacks pods of ${keyOf(cluster.metadata)}`);
  }

  private missingAccount(cluster: RayCluster, { head }: Blueprint): Problem | undefined {
    const name = cluster.spec.enableInTreeAutoscaling && namedAccount(head);
    if (!name || this.factory.core.serviceAccount.cache.get({ namespace: cluster.metadata.namespace, name }))
      return undefined;
    this.clusters.enqueueAfter(cluster.metadata, RECHECK_MS);
    return {
      reason: "AutoscalerServiceAccountNotFound",
      message: `${head.field}.template.spec.serviceAccountName: there is no ServiceAccount ${name}`,
    };
  }

  /** Gives a refusal the reason that KubeRay has for it. */
  private explain({ reason, message }: Problem, { cluster, pods }: Observed, staying: readonly Pod[]): Problem {
    const spared = new Set(staying);
    const current = new Set(this.podsOf(cluster));
    const undeleted = pods.find((pod) => !spared.has(pod) && !isDeleting(pod) && current.has(pod));
    const [, kind, name] = /^([A-Z]\w+) ([-.\w]+)(?::| already exists)/.exec(message) ?? [];
    if (!kind)
      return { reason: undeleted ? `FailedDelete${isHead(undeleted) ? "Head" : "Worker"}Pod` : reason, message };
    if (kind !== "Pod") return { reason: `FailedToCreate${kind}`, message };
    const stem = podNameStem(cluster.metadata.name, HEAD_GROUP);
    return { reason: `FailedCreate${name === stem || name?.slice(0, -6) === stem ? "Head" : "Worker"}Pod`, message };
  }

  private report(cluster: RayCluster, found: Extra): RayClusterStatus {
    const { metadata, status: before } = cluster;
    if (found.obstacle) this.recorder.warning(cluster, eventReason(found.obstacle.reason), found.obstacle.message);
    if (this.clusters.cache.faultOf(cluster)) {
      const standing: Standing = { phase: "Pending", ...found.obstacle };
      return {
        ...before,
        reason: found.obstacle?.message,
        lifecycle: advance(before?.lifecycle, standing, new Date()),
      };
    }
    const service = this.factory.core.service.cache.get({
      namespace: metadata.namespace,
      name: headServiceName(cluster),
    });
    const after = clusterStatus(cluster, { ...found, pods: this.podsOf(cluster), service }, new Date());
    if (!before || after === before || !isMereProgress(before, after)) return after;

    const wait = this.pacing.wait(before, performance.now());
    if (wait > 0) this.clusters.enqueueAfter(metadata, wait);
    return wait > 0 ? before : after;
  }
}

/** A turn that fails leaves the claim as it is, so the status goes on saying what it said of it. */
function heldBooking({ status }: RayCluster): Partial<Standing> {
  const { phase, queue, gpus } = status?.lifecycle ?? {};
  return { queue, gpus, ...(phase === "Queued" && { phase }) };
}

function eventReason(reason: string): string {
  return reason === "InvalidSpec" ? "InvalidRayClusterSpec" : reason.replace(/^Failed(Create|Delete)/, "FailedTo$1");
}
