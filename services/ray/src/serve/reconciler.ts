import { type Child, createOnly, kept, patched } from "@remuda/core/apply";
import {
  type Controller,
  type Factory,
  keptChildren,
  type Problem,
  specOrMetadataChanged,
} from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import type { Ref } from "@remuda/core/resources";
import {
  isControlledBy,
  isDeleting,
  isTrue,
  oncePerObject,
  orInvalid,
  RayCluster,
  RayService,
  Service,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import { type Observed, type Outcome, registerWorkload, type WorkloadKind } from "@remuda/core/workload";
import { foreignChildren, isManagedHere } from "../ownership.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { StableServices } from "../stable-services.ts";
import { isServing } from "./applications.ts";
import { acceptedConfig } from "./config.ts";
import { type Followed, ServeObserver } from "./observer.ts";
import { serveService } from "./services.ts";
import {
  hasTimedOut,
  isSuspending,
  type ServeCluster,
  SUSPENDING,
  serviceStatus,
  storedServeStatus,
  suspendedStatus,
  timedOutStatus,
  timeoutOf,
} from "./status.ts";
import { inPlace, type Roles, rolesFor, serviceCluster, storedRoles } from "./upgrade.ts";
import { upgradeQuotaProblem } from "./upgrade-quota.ts";
import { readService, type ServiceInput } from "./validate.ts";

const FINALIZER = "ray.io/rayservice-finalizer";
/** On a cluster that has been replaced. An annotation, so that the time survives a restart of this service. */
const DELETE_AT = "remuda.dev/delete-at";
const IGNORED = ["serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold"] as const;
const KINDS = [Service, RayCluster];

type Seen = Observed<RayService, ServiceInput>;

/** Keeps a RayService on one RayCluster, or on two during an upgrade. The clusters book the GPUs. */
@injectable()
export class RayServiceReconciler implements WorkloadKind<RayService, ServiceInput> {
  readonly childSet = { set: "rayservice", kinds: KINDS, adoptUnlabelled: true };
  readonly invalidSpecReason = "InvalidRayServiceSpec";
  private readonly inputOf = oncePerObject((service: RayService) => orInvalid(() => readService(service)));

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(RayService) private readonly services: Controller<RayService>,
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(ServeObserver) private readonly observer: ServeObserver,
    @inject(StableServices) private readonly stable: StableServices,
  ) {}

  register(): void {
    this.services.onRemove(FINALIZER, (service) => this.removeClusters(service), isManagedHere);
    registerWorkload(this.services, this);
    const upgrading = (): Ref[] =>
      this.services.cache.listValid().flatMap((service) => (storedRoles(service).pending ? service.metadata : []));
    this.services.watches(this.factory.gpu.gpuQueue, upgrading, specOrMetadataChanged);
  }

  private async removeClusters(service: RayService): Promise<boolean> {
    if (service.metadata.finalizers?.includes("orphan")) return true;
    for (const cluster of this.clusters.cache.ownedBy(service)) {
      // If the cluster has just been orphaned, its version has changed and it is spared.
      if (!isDeleting(cluster)) await this.clusters.client.deleteIfUnchanged(cluster.metadata);
    }
    return this.clusters.cache.ownedBy(service).length === 0;
  }

  observe(service: RayService, now: Date): Seen | undefined {
    return isManagedHere(service) ? { workload: service, spec: this.inputOf(service), now } : undefined;
  }

  /** Carries out a suspension or a timeout. Each is stored before anything is deleted for it. */
  async decide({ workload: service, now }: Seen): Promise<Outcome<RayService> | undefined> {
    if (!hasTimedOut(service) && !isSuspending(service)) return undefined;
    await this.observer.follow(service, []);
    const children = foreignChildren(this.factory, service, KINDS);
    if (hasTimedOut(service)) return { children, update: () => timedOutStatus(service, now) };
    const hasChildren = (): boolean => keptChildren(this.factory, service, KINDS).length > children.length;
    const isStored = isTrue(service.status?.conditions, SUSPENDING) || !hasChildren();
    return { children: isStored ? children : undefined, update: () => suspendedStatus(service, hasChildren(), now) };
  }

  async run({ workload: service, now }: Seen, input: ServiceInput): Promise<Outcome<RayService>> {
    for (const field of IGNORED) {
      if (service.spec[field] !== undefined)
        this.recorder.warning(service, "FieldIgnored", `spec.${field} has no effect`);
    }
    const timeout = this.observer.endpoints(service) > 0 ? undefined : timeoutOf(service, input.initializingSeconds);
    if (timeout !== undefined && timeout <= now.getTime()) return { update: timedOutStatus(service, now) };
    return { ...(await this.serve(service, input)), requeueAt: timeout };
  }

  /** With an invalid spec, what runs is left running and is still reported. */
  async hold({ workload: service, now }: Seen, { message }: Problem): Promise<Outcome<RayService>> {
    const roles = storedRoles(service);
    const asItIs = async (name: string | undefined): Promise<Followed> => ({
      name,
      cluster: await this.existing(service, name),
      config: acceptedConfig(storedServeStatus(service, name)),
    });
    const [active, pending] = await this.observer.follow(service, [
      await asItIs(roles.active),
      await asItIs(roles.pending),
    ]);
    const problem = { reason: "ValidationFailed", message };
    const endpoints = this.observer.endpoints(service);
    return { update: serviceStatus(service, { active, pending, endpoints, problem }, now) };
  }

  private async serve(service: RayService, input: ServiceInput): Promise<Outcome<RayService>> {
    // 1. Decide which cluster is active and which is pending.
    const stored = this.promoted(service, storedRoles(service));
    const active = await this.existing(service, stored.active);
    const pending = await this.existing(service, stored.pending);
    const pendingIsGoing =
      !pending && this.clusters.cache.ownedBy(service).some(({ metadata }) => metadata.name === stored.pending);
    const strategy = service.spec.upgradeStrategy?.type || (this.settings.ENABLE_ZERO_DOWNTIME ? "NewCluster" : "None");
    const upgrades = strategy !== "None";
    const roles = rolesFor(service, stored.pending, { active, pending, pendingIsGoing }, upgrades);
    const next = roles.pending === stored.pending ? pending : undefined;

    // 2. Deploy the Serve config. It may need the new cluster, so during an upgrade the active one keeps the old.
    const accepted = acceptedConfig(storedServeStatus(service, roles.active), input.config);
    const followed = await this.observer.follow(service, [
      { name: roles.active, cluster: active, config: roles.pending ? accepted : (input.config ?? accepted) },
      { name: roles.pending, cluster: next, config: input.config },
    ]);
    const named = (name: string | undefined): ServeCluster | undefined => followed.find((each) => each?.name === name);

    // 3. Point the Services at the pending cluster once it serves. The serve Service's selector records the promotion.
    const serves = isServing(named(roles.pending)?.report, input.config);
    const target = next && serves && (!active || this.observer.hasEndpoint(next)) ? next : active;
    return {
      children: [
        ...foreignChildren(this.factory, service, KINDS),
        ...this.stable.of(service, target, (cluster) => [serveService(service, input.serveService, cluster)]),
        ...this.clusterChildren(service, stored, roles, upgrades),
      ],
      update: (problem) => {
        if (problem) this.recorder.warning(service, "FailedToCreateChild", problem.message);
        const after = this.promoted(service, roles);
        const endpoints = this.observer.endpoints(service);
        const sides = { active: named(after.active), pending: named(after.pending) };
        const queues = this.factory.gpu.gpuQueue.cache.listValid();
        const blocked = upgradeQuotaProblem(sides.active?.cluster, sides.pending?.cluster, queues);
        const found = { ...sides, endpoints, problem: problem ?? blocked };
        return serviceStatus(service, found, new Date());
      },
    };
  }

  /** The pending cluster is the active one from the moment that requests go to it, whether or not status says so yet. */
  private promoted(service: RayService, roles: Roles): Roles {
    return roles.pending && this.observer.selected(service) === roles.pending ? { active: roles.pending } : roles;
  }

  private async existing(service: RayService, name: string | undefined): Promise<RayCluster | undefined> {
    if (!name) return undefined;
    const ref = { namespace: service.metadata.namespace, name };
    const cluster = this.clusters.cache.get(ref) ?? (await this.clusters.client.get(ref));
    return cluster && isControlledBy(cluster, service) && !isDeleting(cluster) ? cluster : undefined;
  }

  private clusterChildren(service: RayService, stored: Roles, roles: Roles, upgrades: boolean): Child[] {
    const owned = this.clusters.cache.ownedBy(service);
    const children = owned.flatMap((cluster): Child[] => {
      const { metadata } = cluster;
      if (metadata.name === roles.active || metadata.name === roles.pending) {
        return [patched(RayCluster, { metadata }, (existing) => inPlace(service, existing, !upgrades))];
      }
      // A pending cluster that is no longer wanted has never had a request, so there is none to wait for.
      return metadata.name === stored.pending ? [] : this.retiring(service, cluster);
    });
    const name = roles.pending;
    const isDue = name && name === stored.pending && !owned.some(({ metadata }) => metadata.name === name);
    return isDue ? [...children, createOnly(RayCluster, { name }, () => serviceCluster(service, name))] : children;
  }

  /** A replaced cluster stays for `rayClusterDeletionDelaySeconds` after requests have moved away from it. */
  private retiring(service: RayService, cluster: RayCluster): Child[] {
    const { metadata } = cluster;
    if (this.observer.selected(service) === metadata.name) return [kept(RayCluster, cluster)];
    const left = Date.parse(metadata.annotations?.[DELETE_AT] ?? "") - Date.now();
    if (Number.isNaN(left)) {
      const at = new Date(Date.now() + (service.spec.rayClusterDeletionDelaySeconds ?? 60) * 1000);
      const annotations = { [DELETE_AT]: at.toISOString() };
      return [patched(RayCluster, { metadata }, () => ({ metadata: { annotations } }))];
    }
    if (left <= 0) return [];
    this.services.enqueueAfter(service.metadata, left);
    return [kept(RayCluster, cluster)];
  }
}
