import { changed, type Factory } from "@remuda/core/controller";
import { ignore, inParallel, isNotFound, type Recorder } from "@remuda/core/kube";
import {
  APPLY_SET,
  type ClaimMember,
  controllerOf,
  type GpuClaim,
  isDeleting,
  type Pod,
  type Ref,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { earliest, isPodFinished, nodeHealth } from "@remuda/core/workload";
import { GangPods } from "../claims/gang-pods.ts";
import { type ClaimContext, syncClaim } from "../claims/sync-claim.ts";
import { withWaitReason } from "../claims/wait-reason.ts";
import { phaseOf } from "../ledger/claim-status.ts";
import { gangKey, gangOfPod, NodeCache } from "../ledger/node-cache.ts";
import { isAccepted, stagesOf } from "../ledger/pods.ts";
import { Sweep } from "../ledger/sweep.ts";
import { demandOf } from "../placement/demand.ts";
import { Delivery } from "./delivery.ts";
import { Scheduler } from "./scheduler.ts";

const START_SECONDS = 120;
/** Long enough for a node pool to grow. */
const UNPLACED_START_SECONDS = 900;

/** Looks after each claim between the scheduler's decisions: its pods, its release and its reason for waiting. */
@injectable()
export class ClaimReconciler {
  /** Members' references to pods that a live read has shown to be gone. */
  private readonly gone = new WeakSet<object>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(Scheduler) private readonly scheduler: Scheduler,
    @inject(Delivery) private readonly delivery: Delivery,
    @inject(Sweep) private readonly sweep: Sweep,
  ) {}

  register(): void {
    const { core, gpu } = this.factory;
    const claims = gpu.gpuClaim;
    claims.onChange(async (claim, ref) => {
      if (this.scheduler.isWriting(ref)) return;
      if (claim && !claims.cache.schemaProblemOf(claim)) await this.reconcile(claim);
      await this.sweep.sweep(ref);
    });
    const ofGang = (pod: Pod): Ref[] => [
      ...this.nodeCache.claimsOf(gangOfPod(pod)).map(({ metadata }) => metadata),
      ...this.sweep.holdersIn(gangOfPod(pod)),
    ];
    const progress = (pod: Pod): unknown => [pod.spec.schedulingGates, ...stagesOf(pod)];
    claims.watches(core.pod, ofGang, changed(progress));
    const booked = (node: string): Ref[] => this.nodeCache.membersOn(node).map(({ claim }) => claim.metadata);
    claims.watches(core.node, ({ metadata }) => booked(metadata.name));
    claims.watches(
      gpu.gpuDevice,
      ({ status }) => status?.holds?.map(({ claim }) => claim) ?? [],
      changed(({ status }) => [status?.holds, status?.state]),
    );
  }

  private async reconcile(claim: GpuClaim): Promise<void> {
    const { gpuClaim: claims } = this.factory.gpu;
    const pods = await this.podsOf(claim);
    const now = new Date();
    const step = syncClaim(claim, this.observe(claim, pods, now));
    const unchanged = phaseOf(step.status) === phaseOf(claim.status);
    const { status, askAt } = unchanged
      ? withWaitReason(step.status, this.scheduler.waitReason(claim), now)
      : { ...step, askAt: undefined };

    if (status && !sameJson(claim.status, status)) {
      const written = await claims.client.updateStatus(claim, status).catch(ignore(isNotFound));
      if (!written) return;
      const { eviction } = status;
      if (eviction && eviction.count !== claim.status?.eviction?.count)
        this.recorder.warning(claim, eviction.reason, eviction.message);
    }
    claims.enqueueAt(claim.metadata, earliest(step.deadline, askAt));

    const doomed = step.podsToDelete?.filter((pod) => !isDeleting(pod) && !isAccepted(pod)) ?? [];
    await inParallel(doomed, 16, ({ metadata }) => this.factory.core.pod.client.deleteIfUnchanged(metadata));
    if (phaseOf(status) === "Admitted") await this.delivery.deliver({ ...claim, status });
    if (this.isAbandoned(claim, pods)) await claims.client.deleteIfUnchanged(claim.metadata);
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
      isReachable: (name) => nodeHealth(core.node.cache.get({ name })).is === "ready",
      ownerless: (controllerOf(claim)?.kind ?? "Pod") === "Pod",
      timeoutMs: 1000 * (queue?.spec.startTimeoutSeconds ?? (placed ? START_SECONDS : UNPLACED_START_SECONDS)),
      now,
    };
  }

  private isIntact({ status }: GpuClaim, { id, node, shape, cards = [] }: ClaimMember): boolean {
    if (!node) return true;
    const info = this.nodeCache.node(node);
    const booked = status?.shapes?.[shape];
    const isHeld = (name: string): boolean =>
      info?.cards.find((card) => card.name === name)?.usable === true &&
      this.factory.gpu.gpuDevice.cache.get({ name })?.status?.holds?.some(({ member }) => member === id) === true;
    return info !== undefined && booked !== undefined && demandOf(booked).mayUse(info) && cards.every(isHeld);
  }

  /** A bare pod's claim ends with the pod. One left behind by `--cascade=orphan` ends with its last pod. */
  private isAbandoned(claim: GpuClaim, pods: readonly Pod[]): boolean {
    const owner = controllerOf(claim);
    if (owner) return owner.kind === "Pod" && pods.length > 0 && pods.every(isPodFinished);
    return claim.metadata.labels?.[APPLY_SET] !== undefined && pods.every(isPodFinished);
  }
}
