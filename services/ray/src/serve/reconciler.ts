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
  Gateway,
  HTTPRoute,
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
import { earliest, type Observed, type Outcome, registerWorkload, type WorkloadKind } from "@remuda/core/workload";
import { foreignChildren, isManagedHere } from "../ownership.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { StableServices } from "../stable-services.ts";
import { isServing } from "./applications.ts";
import { ServiceClusters } from "./clusters.ts";
import { acceptedConfig, type ServeConfig } from "./config.ts";
import { missingGatewayApi } from "./incremental/gateway.ts";
import { rolloutOf } from "./incremental/rollout.ts";
import { ALL, storedShare } from "./incremental/shares.ts";
import { RolloutSteps } from "./incremental/steps.ts";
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
import { type Roles, rolesFor, storedRoles } from "./upgrade.ts";
import { upgradeQuotaProblem } from "./upgrade-quota.ts";
import { readService, type ServiceInput } from "./validate.ts";

const FINALIZER = "ray.io/rayservice-finalizer";
const IGNORED = ["serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold"] as const;
const KINDS = [Service, RayCluster, Gateway, HTTPRoute];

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
    @inject(ServiceClusters) private readonly owned: ServiceClusters,
    @inject(RolloutSteps) private readonly steps: RolloutSteps,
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
    const outcome = await this.serve(service, input);
    return { ...outcome, requeueAt: earliest(outcome.requeueAt, timeout) };
  }

  /** With an invalid spec, what runs is left running and is still reported. */
  async hold({ workload: service, now }: Seen, { message }: Problem): Promise<Outcome<RayService>> {
    const roles = storedRoles(service);
    const asItIs = async (name: string | undefined): Promise<Followed> => {
      const stored = storedServeStatus(service, name);
      const share = stored?.targetCapacity === undefined ? undefined : storedShare(stored, ALL);
      return { name, cluster: await this.existing(service, name), config: acceptedConfig(stored), share };
    };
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
    const wanted = rolesFor(service, stored.pending, { active, pending, pendingIsGoing }, upgrades);
    const rollout = input.incremental && rolloutOf(service, wanted, { active, pending });
    const roles = rollout?.roles ?? wanted;
    const next = roles.pending === stored.pending ? pending : undefined;

    // 2. Deploy the Serve config. It may need the new cluster, so until that is the only one, the others keep their own.
    const own = (name: string | undefined): ServeConfig | undefined =>
      acceptedConfig(storedServeStatus(service, name), input.config);
    const followed = await this.observer.follow(service, [
      {
        name: roles.active,
        cluster: active,
        config: (roles.pending ? undefined : input.config) ?? own(roles.active),
        share: rollout?.active,
      },
      {
        name: roles.pending,
        cluster: next,
        config: rollout?.isRollback ? own(roles.pending) : input.config,
        share: rollout?.pending,
      },
    ]);
    const named = (name: string | undefined): ServeCluster | undefined => followed.find((each) => each?.name === name);

    // 3. Under the incremental strategy, move some capacity or some requests.
    const movingTo = this.withEndpoint(named(rollout?.isRollback ? roles.active : roles.pending));
    const step = rollout && input.incremental && this.steps.next(service, rollout, input.incremental, movingTo);

    // 4. Point the Services at the pending cluster once it serves. The serve Service's selector records the promotion.
    const serves = isServing(movingTo?.report, movingTo?.config);
    const takesOver = next && serves && (!active || (movingTo?.hasEndpoint && (step?.isFinished ?? true)));
    return {
      children: [
        ...foreignChildren(this.factory, service, KINDS),
        ...this.stable.of(service, takesOver ? next : active, (cluster) => [
          serveService(service, input.serveService, cluster),
        ]),
        ...this.owned.of(service, stored, roles, upgrades, rollout),
        ...(step?.children ?? []),
      ],
      requeueAt: step?.requeueAt,
      update: (refused, error) => {
        const problem = missingGatewayApi(error) ?? refused;
        if (problem) this.recorder.warning(service, "FailedToCreateChild", problem.message);
        const after = this.promoted(service, roles);
        const side = (name: string | undefined): ServeCluster | undefined => {
          const found = named(name);
          return found && { ...found, share: step?.shares[name === roles.active ? "active" : "pending"] };
        };
        const sides = { active: side(after.active), pending: side(after.pending) };
        const queues = this.factory.gpu.gpuQueue.cache.listValid();
        const blocked = upgradeQuotaProblem(sides.active?.cluster, sides.pending?.cluster, queues);
        const endpoints = this.observer.endpoints(service, after.active ? rollout?.backends : []);
        const found = { ...sides, endpoints, problem: problem ?? blocked };
        return serviceStatus(
          service,
          { ...found, gatewayProblem: step?.problem, isRollback: rollout?.isRollback },
          new Date(),
        );
      },
    };
  }

  private withEndpoint(side: ServeCluster | undefined): (ServeCluster & { hasEndpoint: boolean }) | undefined {
    return side?.cluster && { ...side, hasEndpoint: this.observer.hasEndpoint(side.cluster) };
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
}
