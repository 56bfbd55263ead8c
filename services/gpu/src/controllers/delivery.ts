import { type Controller, changed, type Factory, WorkQueue } from "@remuda/core/controller";
import { ignore, inParallel, isNotFound, isTransient, type Log } from "@remuda/core/kube";
import {
  type ClaimMember,
  controllerOf,
  type GpuClaim,
  isDeleting,
  keyOf,
  type Labels,
  Node,
  Pod,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import { isPodFinished } from "@remuda/core/workload";
import { shieldsFor } from "../autoscaling/shields.ts";
import { ungating } from "../claims/ungate.ts";
import type { Handshake, NodeLock } from "../devices/backend.ts";
import { handshakeOf } from "../devices/backends.ts";
import { isHamiNode } from "../devices/hami/index.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { phaseOf } from "../ledger/claim-status.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { isAccepted, isGated, stagesOf } from "../ledger/pods.ts";

const BY_LOCK_HOLDER = "lock";

/** A pod that has been given a member of an admitted claim, and still has its gate. */
interface AssignedPod {
  claim: GpuClaim;
  member: ClaimMember;
  pod: Pod;
}

/** An autoscaler may move a pod that runs alone, as it would without a queue. Moving a gang's pod would cost the gang. */
function shielding(claim: GpuClaim, pod: Pod): Labels {
  return controllerOf(claim)?.kind === "Pod" ? {} : shieldsFor(pod);
}

/** Lifts the gates of assigned pods: at once, or one at a time on a node whose device plugin needs a `Handshake`. */
@injectable()
export class Delivery {
  private readonly handshakes = new WorkQueue({
    work: (name) => this.passLock(name),
    onError: (node, err) =>
      this.log[isTransient(err) ? "debug" : "warn"]({ node, err }, "could not hand a pod its cards"),
  });

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(Node) private readonly nodes: Controller<Node>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @inject(tokens.log) private readonly log: Log,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(ClaimCache) private readonly claims: ClaimCache,
  ) {}

  register(): void {
    this.nodes.onChange((node) => {
      if (node && handshakeOf(node)) this.handshakes.add(node.metadata.name);
    });
    this.nodes.cache.addIndexer(BY_LOCK_HOLDER, (node) => {
      const holder = handshakeOf(node)?.lockOf(node)?.pod;
      return [holder && keyOf(holder)];
    });
    const progressed = changed(stagesOf);
    this.pods.cache.listen((before, after) => {
      const pod = after ?? before;
      if (!pod || (before && after && !progressed(before, after))) return;
      for (const { metadata } of this.nodes.cache.getByIndex(BY_LOCK_HOLDER, keyOf(pod.metadata)))
        this.handshakes.add(metadata.name);
    });
  }

  async deliver(claim: GpuClaim): Promise<void> {
    const assigned = (claim.status?.members ?? []).flatMap((member) => this.assignedPod(claim, member) ?? []);
    const candidates = assigned.some(({ member }) => !member.node) ? this.nodes.cache.list() : [];
    const hamiNodes = candidates.filter(isHamiNode).map(({ metadata }) => metadata.name);
    await inParallel(assigned, 16, async ({ member, pod }) => {
      const node = this.nodes.cache.get({ name: member.node ?? "" });
      if (member.cards && node && handshakeOf(node)) this.handshakes.add(node.metadata.name);
      else if (node || !member.node)
        await this.patch(
          pod,
          ungating(pod, member, { now: new Date(), annotations: shielding(claim, pod), hamiNodes }),
        );
    });
  }

  private assignedPod(claim: GpuClaim, member: ClaimMember): AssignedPod | undefined {
    if (!member.pod || member.lost || member.evicted || phaseOf(claim.status) !== "Admitted") return undefined;
    const pod = this.pods.cache.get({ namespace: claim.metadata.namespace, name: member.pod.name });
    const waits = pod?.metadata.uid === member.pod.uid && isGated(pod) && !isDeleting(pod);
    return waits ? { claim, member, pod } : undefined;
  }

  /** Gives a node's lock to the next pod that waits there, once the last holder is done with it. */
  private async passLock(name: string): Promise<void> {
    const node = this.nodes.cache.get({ name });
    const handshake = node && handshakeOf(node);
    if (!handshake || !this.factory.active) return;
    const lock = handshake.lockOf(node);
    const waiting = this.claims
      .membersOn(name)
      .flatMap(({ claim, member }) => (member.cards && this.assignedPod(claim, member)) ?? [])
      // Behind another gate a pod would keep the lock, and everyone else waiting.
      .filter(({ pod }) => pod.spec.schedulingGates?.length === 1);

    const holder = waiting.find(({ pod }) => lock?.pod && keyOf(pod.metadata) === keyOf(lock.pod));
    if (holder) return this.ungate(holder, name, handshake);
    if (lock && (await this.isInUse(lock, name, handshake))) return;

    const [next] = waiting;
    if (!lock && !next) return;
    const patch = { metadata: { annotations: handshake.lockFor(next?.pod, new Date()) } };
    await this.nodes.client.patchIfUnchanged(node.metadata, patch);
    if (next) await this.ungate(next, name, handshake);
  }

  /** A lock that names a pod never expires. If that pod then reached the kubelet, it would get the next pod's cards. */
  private async isInUse(lock: NodeLock, node: string, handshake: Handshake): Promise<boolean> {
    if (!lock.pod) {
      const left = lock.since + handshake.namelessLockMs - Date.now();
      if (left > 0) this.handshakes.addAfter(node, left);
      return left > 0;
    }
    const isUnderWay = (pod: Pod | undefined): boolean =>
      pod !== undefined && handshake.isAssignedTo(pod, node) && !isAccepted(pod) && !isPodFinished(pod);
    if (isUnderWay(this.pods.cache.get(lock.pod))) return true;
    const live = await this.pods.client.get(lock.pod);
    if (live && handshake.withdrawal && handshake.isAssignedTo(live, node) && isPodFinished(live) && !isAccepted(live))
      await this.patch(live, { metadata: { annotations: handshake.withdrawal } });
    if (!live || !isGated(live) || isDeleting(live)) return isUnderWay(live);
    // Whoever took the lock may be about to lift the gate. A change to the pod makes sure that such a write fails.
    const annotations = { "remuda.dev/lock-withdrawn": live.metadata.resourceVersion };
    await this.patch(live, { metadata: { annotations } });
    return false;
  }

  private async ungate({ claim, member, pod }: AssignedPod, node: string, handshake: Handshake): Promise<void> {
    const shape = claim.status?.shapes?.[member.shape];
    const known = this.nodeCache.node(node)?.cards ?? [];
    const cards = (member.cards ?? []).flatMap((name) => known.find((card) => card.name === name) ?? []);
    if (!shape || cards.length !== member.cards?.length) return;
    const now = new Date();
    const annotations = { ...shielding(claim, pod), ...handshake.annotationsFor(pod, shape, node, cards, now) };
    await this.patch(pod, ungating(pod, member, { now, annotations }));
  }

  private async patch({ metadata }: Pod, patch: object): Promise<void> {
    await this.pods.client.patchIfUnchanged(metadata, patch).catch(ignore(isNotFound));
  }
}
