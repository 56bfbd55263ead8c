import { changed, type Factory, WorkQueue } from "@remuda/core/controller";
import { ignore, inParallel, isNotFound, isTransient, type Log } from "@remuda/core/kube";
import type { ClaimStatus } from "@remuda/core/resources";
import {
  APPLY_SET,
  type ClaimMember,
  controllerOf,
  type GpuClaim,
  isDeleting,
  keyOf,
  type Pod,
  type Ref,
  refOf,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { earliest, isPodFinished, nodeHealth, QUEUE_DISRUPTIONS, startProblemOf } from "@remuda/core/workload";
import { withAllocatedCards } from "../claims/allocated-cards.ts";
import { GangPods } from "../claims/gang-pods.ts";
import { type ClaimContext, syncClaim } from "../claims/sync-claim.ts";
import { withWaitReason } from "../claims/wait-reason.ts";
import { type FailedCard, onFailedCards } from "../health/victims.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { avoidedNodes, membersOf, phaseOf } from "../ledger/claim-status.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { gangKey, gangOfPod, isAccepted, nodeOfPod, stagesOf } from "../ledger/pods.ts";
import { demandOf } from "../placement/demand.ts";
import { anywhere, bestOn } from "../placement/fit.ts";
import type { Settings } from "../settings.ts";
import { settingsToken } from "../settings.ts";
import { BlockedPods } from "./blocked-pods.ts";
import { Delivery } from "./delivery.ts";
import { Evictions } from "./evictions.ts";
import { Pacing } from "./pacing.ts";
import { spareBackoffLimit } from "./pod-deletion.ts";
import { Scheduler } from "./scheduler.ts";
import { Utilization } from "./utilization.ts";

const START_SECONDS = 120;
/** Long enough for a node pool to grow. */
const UNPLACED_START_SECONDS = 900;

/** Looks after each claim between the scheduler's decisions: its pods, its release and its reason for waiting. */
@injectable()
export class ClaimReconciler {
  /** Members' references to pods that a live read has shown to be gone. */
  private readonly gone = new WeakSet<object>();
  private readonly pacing = new Map<string, Pacing>();
  /** A sweep makes thousands of these writes, and no gang's start or release should queue behind them. */
  private readonly newReasons = new WorkQueue({
    work: (key) => this.storeReason(refOf(key)),
    onError: (claim, err) =>
      this.log[isTransient(err) ? "debug" : "warn"]({ claim, err }, "could not say why it waits"),
    workers: 4,
  });

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(settingsToken) private readonly settings: Settings,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(Scheduler) private readonly scheduler: Scheduler,
    @inject(Delivery) private readonly delivery: Delivery,
    @inject(Evictions) private readonly evictions: Evictions,
    @inject(Utilization) private readonly utilization: Utilization,
    @inject(BlockedPods) private readonly blockedPods: BlockedPods,
  ) {}

  register(): void {
    const { core, gpu } = this.factory;
    const controller = gpu.gpuClaim;
    controller.onChange(async (stored, ref) => {
      const claim = stored && this.claims.cache.get(ref);
      if (claim && !this.scheduler.isWriting(ref)) await this.reconcile(claim);
    });
    controller.cache.listen((before, after) => {
      if (before && !after) this.pacing.delete(before.metadata.uid);
    });

    const keptAt = (claim: GpuClaim): Ref => this.claims.refOf(claim);
    const claimsOf = (pod: Pod): Ref[] =>
      [...this.claims.ofGang(gangOfPod(pod)), this.claims.memberOf(pod)?.claim ?? []].flat().map(keptAt);
    const progress = (pod: Pod): unknown => [
      pod.spec.schedulingGates,
      controllerOf(pod),
      ...stagesOf(pod),
      !startProblemOf(pod),
    ];
    controller.watches(core.pod, claimsOf, changed(progress));

    const booked = (node = ""): Ref[] => this.claims.membersOn(node).map(({ claim }) => keptAt(claim));
    controller.watches(core.node, ({ metadata }) => booked(metadata.name));
    controller.watches(gpu.resourceClaim, (claim) => {
      const pod = core.pod.cache.get({ namespace: claim.metadata.namespace, name: controllerOf(claim)?.name ?? "" });
      return pod ? booked(nodeOfPod(pod)) : [];
    });
    controller.watches(
      gpu.gpuDevice,
      ({ status }) => [
        ...booked(status?.nodeName),
        ...(status?.fault ? this.nodeCache.podsOn(status.nodeName ?? "").flatMap(claimsOf) : []),
      ],
      changed(({ status }) => [status?.state, status?.fault]),
    );
  }

  private async reconcile(stored: GpuClaim): Promise<void> {
    const { gpuClaim: controller } = this.factory.gpu;
    const { metadata } = stored;
    const pacing = this.pacingOf(stored);
    const wait = pacing.reconcileDelay(
      stored,
      this.nodeCache.podsOf(gangKey(metadata.namespace, stored.spec.gang)).length,
    );
    if (wait > 0) return controller.enqueueAfter(metadata, wait);

    // 1. Work out what its pods call for.
    const claim = withAllocatedCards(pacing.upToDate(stored), (name) => this.nodeCache.node(name));
    const pods = await this.podsOf(claim);
    const now = new Date();
    const context = this.observe(claim, pods, now);
    const isAdmitted = phaseOf(claim.status) === "Admitted";
    if (isAdmitted && (await this.leaveFailedCards(claim, context.gangPods))) return;
    const { blocked, lookAgainAt } = await this.blockedPods.among(
      isAdmitted ? pods : [],
      context.timeoutMs,
      now.getTime(),
    );
    const update = syncClaim(claim, { ...context, blocked });
    if (update.status && isAdmitted && phaseOf(update.status) === "Admitted")
      update.status = { ...update.status, measured: this.utilization.measuredFor(claim) };
    const samePhase = phaseOf(update.status) === phaseOf(claim.status);
    const { status, askAt } = samePhase
      ? withWaitReason(update.status, this.scheduler.waitReason(claim), now)
      : { ...update, askAt: undefined };

    // 2. Store that.
    const isOnlyNewReason = phaseOf(status) === "Queued" && update.status === stored.status && status !== stored.status;
    if (isOnlyNewReason) this.newReasons.add(keyOf(metadata));
    else if (status && !(await this.store(stored, status, pacing))) return;
    controller.enqueueAt(metadata, earliest(update.deadline, askAt, lookAgainAt));

    // 3. Act on it.
    const { client } = this.factory.core.pod;
    const neverRan =
      update.podsToDelete?.filter((pod) => !isDeleting(pod) && (!isAccepted(pod) || blocked.has(pod.metadata.uid))) ??
      [];
    await spareBackoffLimit([...neverRan, ...(update.podsToStop ?? []).map(({ pod }) => pod)], client);
    await inParallel(neverRan, 16, (pod) => client.deleteIfUnchanged(pod.metadata));
    await inParallel(update.podsToStop ?? [], 16, ({ pod, graceSeconds }) =>
      client.delete(pod.metadata, { gracePeriodSeconds: graceSeconds }),
    );
    if (phaseOf(status) === "Admitted") await this.delivery.deliver({ ...claim, status });
    if (this.isAbandoned(claim, pods)) await controller.client.deleteIfUnchanged(metadata);

    pacing.reconciled(status);
  }

  /** Stops the pods that are on cards with a fault, and with them their gang unless it can do without them. */
  private async leaveFailedCards(claim: GpuClaim, gangPods: GangPods): Promise<boolean> {
    const failed = onFailedCards(claim, (member) => {
      const pod = gangPods.occupantOf(member);
      return pod && !isDeleting(pod) ? { pod, devices: this.nodeCache.devicesOn(pod.spec.nodeName ?? "") } : undefined;
    });
    const [first] = failed;
    if (!first) return false;
    const canGoAlone = ({ member }: FailedCard): boolean =>
      claim.spec.groups.some(
        ({ name, step, minCount }) =>
          name === member.group &&
          step === 1 &&
          minCount !== undefined &&
          membersOf(claim.status, name).length - failed.length >= minCount,
      );
    const members = claim.spec.partial || failed.every(canGoAlone) ? failed.map(({ member }) => member.id) : undefined;
    await this.evictions.stop(claim, { reason: QUEUE_DISRUPTIONS.Hardware, message: first.message }, { members });
    return true;
  }

  private shouldMove(claim: GpuClaim, { node = "", shape }: ClaimMember): boolean {
    const avoided = avoidedNodes(claim) ?? [];
    const booked = claim.status?.shapes?.[shape];
    if (!booked || !avoided.includes(node)) return false;
    return this.nodeCache
      .nodes()
      .some((other) => !avoided.includes(other.name) && bestOn(other, demandOf(booked), anywhere));
  }

  private pacingOf({ metadata, status }: GpuClaim): Pacing {
    const evictions = status?.eviction?.count;
    const known = this.pacing.get(metadata.uid);
    const pacing = known && known.evictions === evictions ? known : new Pacing(evictions);
    if (status?.members) this.pacing.set(metadata.uid, pacing);
    return pacing;
  }

  private async storeReason(ref: Ref): Promise<void> {
    const claim = this.claims.cache.get(ref);
    if (!claim || phaseOf(claim.status) !== "Queued" || !this.factory.active || this.scheduler.isWriting(ref)) return;
    const { status, askAt } = withWaitReason(claim.status, this.scheduler.waitReason(claim), new Date());
    this.factory.gpu.gpuClaim.enqueueAt(ref, askAt);
    if (status && !sameJson(status, claim.status)) await this.claims.write(claim, status).catch(ignore(isNotFound));
  }

  /** False if the claim is gone. */
  private async store(claim: GpuClaim, status: ClaimStatus, pacing: Pacing): Promise<boolean> {
    if (sameJson(claim.status, status)) return true;
    const delay = pacing.writeDelay(claim, status, 1000 * this.settings.GPU_SETTLE_SECONDS);
    if (delay > 0) {
      this.factory.gpu.gpuClaim.enqueueAfter(claim.metadata, delay);
      return true;
    }

    const written = await this.claims.write(claim, status).catch(ignore(isNotFound));
    pacing.written();
    const { eviction } = status;
    if (written && eviction && eviction.count !== claim.status?.eviction?.count)
      this.factory.recorder.warning(claim, eviction.reason, eviction.message);
    return written !== undefined;
  }

  /** The gang's pods. A member's pod counts as gone only if the API server says so, and whatever its labels now are. */
  private async podsOf({ metadata: { namespace }, spec, status }: GpuClaim): Promise<Pod[]> {
    const { cache, client } = this.factory.core.pod;
    const pods = new Map(this.nodeCache.podsOf(gangKey(namespace, spec.gang)).map((pod) => [pod.metadata.uid, pod]));
    const missing = (status?.members ?? []).flatMap(({ pod }) => (pod && !pods.has(pod.uid) ? [pod] : []));
    await inParallel(missing, 16, async (assigned) => {
      if (this.gone.has(assigned)) return;
      const ref = { namespace, name: assigned.name };
      const cached = cache.get(ref);
      const pod = cached?.metadata.uid === assigned.uid ? cached : await client.get(ref);
      if (pod?.metadata.uid === assigned.uid) pods.set(assigned.uid, pod);
      else this.gone.add(assigned);
    });
    return [...pods.values()];
  }

  private observe(claim: GpuClaim, pods: readonly Pod[], now: Date): ClaimContext {
    const { core, gpu } = this.factory;
    const queue = gpu.gpuQueue.cache.get({ name: claim.status?.lifecycle?.queue ?? "" });
    const placed = claim.status?.members?.every(({ node }) => node) ?? true;
    return {
      gangPods: new GangPods(claim, pods),
      isIntact: (member) => this.isIntact(claim, member),
      shouldMove: (member) => this.shouldMove(claim, member),
      mayUse: (shape, name) => {
        const node = this.nodeCache.node(name);
        return node !== undefined && demandOf(shape).mayUse(node);
      },
      isReachable: (name) => nodeHealth(core.node.cache.get({ name })).is === "ready",
      ownerless: !controllerOf(claim) && !claim.spec.workload,
      timeoutMs: 1000 * (queue?.spec.startTimeoutSeconds ?? (placed ? START_SECONDS : UNPLACED_START_SECONDS)),
      now,
    };
  }

  private isIntact({ status }: GpuClaim, { node, shape, cards = [] }: ClaimMember): boolean {
    if (!node) return true;
    const info = this.nodeCache.node(node);
    const booked = status?.shapes?.[shape];
    const isUsable = (name: string): boolean => info?.cards.find((card) => card.name === name)?.usable === true;
    return info !== undefined && booked !== undefined && demandOf(booked).mayUse(info) && cards.every(isUsable);
  }

  /** A claim left behind by `--cascade=orphan` ends with its last pod. */
  private isAbandoned(claim: GpuClaim, pods: readonly Pod[]): boolean {
    return !controllerOf(claim) && claim.metadata.labels?.[APPLY_SET] !== undefined && pods.every(isPodFinished);
  }
}
