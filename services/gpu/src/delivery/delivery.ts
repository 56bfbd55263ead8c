import { changed, type Factory, WorkQueue } from "@remuda/core/controller";
import { inParallel, isNotFound, isTransient, type Log } from "@remuda/core/kube";
import {
  type ClaimMember,
  type GpuClaim,
  isDeleting,
  keyOf,
  type Node,
  type Pod,
  type Ref,
  timestamp,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { isPodFinished } from "@remuda/core/workload";
import { hasArrived, isGated } from "../claims/roster.ts";
import { phaseOf } from "../claims/status.ts";
import { HAMI_REGISTER } from "../inventory/hami.ts";
import { Fleet } from "../ledger/fleet.ts";
import { HAMI_NODE, handshake, ungating } from "./ungate.ts";

export const NODE_LOCK = "hami.io/mutex.lock";
/** HAMi's own patience with a lock, which is all there is to go by when the lock names no pod. */
const NAMELESS_LOCK_MS = 300_000;

interface Parcel {
  claim: GpuClaim;
  member: ClaimMember;
  pod: Pod;
}

/**
 * Lifts the gates of seated pods. The kubelet does not tell HAMi's plugin which pod it is allocating for, so on such a
 * node one pod at a time is let through, named in the node's lock.
 */
@injectable()
export class Delivery {
  private readonly nodes = new WorkQueue({
    work: (name) => this.serve(name),
    onError: (node, err) =>
      this.log[isTransient(err) ? "debug" : "warn"]({ node, err }, "could not hand a pod its cards"),
  });

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(Fleet) private readonly fleet: Fleet,
  ) {}

  register(): void {
    const { node, pod } = this.factory.core;
    node.onChange((each) => {
      if (each?.metadata.annotations?.[HAMI_REGISTER] !== undefined) this.nodes.add(each.metadata.name);
    });
    node.cache.addIndexer("lock", (each) => [keyOf(lockOf(each)?.pod ?? { name: "" }) || undefined]);
    const progressed = changed((each: Pod) => [hasArrived(each), isPodFinished(each), isDeleting(each)]);
    pod.cache.listen((before, after) => {
      if (before && after && !progressed(before, after)) return;
      const locked = node.cache.getByIndex("lock", keyOf((after ?? before)?.metadata ?? { name: "" }));
      for (const { metadata } of locked) this.nodes.add(metadata.name);
    });
  }

  async deliver(claim: GpuClaim): Promise<void> {
    const parcels = (claim.status?.members ?? []).flatMap((member) => this.parcel(claim, member) ?? []);
    const hamiNodes = parcels.some(({ member }) => !member.node) ? this.hamiNodes() : [];
    await inParallel(parcels, 16, async ({ member, pod }) => {
      const node = this.factory.core.node.cache.get({ name: member.node ?? "" });
      if (member.cards && node?.metadata.annotations?.[HAMI_REGISTER] !== undefined) this.nodes.add(node.metadata.name);
      else if (node || !member.node) await this.patch(pod, ungating(pod, member, { now: new Date(), hamiNodes }));
    });
  }

  private hamiNodes(): string[] {
    const nodes = this.factory.core.node.cache.list();
    return nodes.flatMap(({ metadata }) => (metadata.annotations?.[HAMI_REGISTER] === undefined ? [] : metadata.name));
  }

  private parcel(claim: GpuClaim, member: ClaimMember): Parcel | undefined {
    if (!member.pod || member.lost || phaseOf(claim.status) !== "Admitted") return undefined;
    const pod = this.factory.core.pod.cache.get({ namespace: claim.metadata.namespace, name: member.pod.name });
    const waits = pod?.metadata.uid === member.pod.uid && isGated(pod) && !isDeleting(pod);
    return waits ? { claim, member, pod } : undefined;
  }

  private async serve(name: string): Promise<void> {
    const { cache, client } = this.factory.core.node;
    const node = cache.get({ name });
    if (!node || !this.factory.active) return;
    const lock = lockOf(node);
    const parcels = this.fleet
      .membersOn(name)
      .flatMap(({ claim, member }) => (member.cards && this.parcel(claim, member)) ?? []);
    // Behind another gate a pod would keep the lock, and everyone else waiting.
    const ready = parcels.filter(({ pod }) => pod.spec.schedulingGates?.length === 1);
    const resumed = ready.find(({ pod }) => lock?.pod && keyOf(pod.metadata) === keyOf(lock.pod));
    if (resumed) return this.hand(resumed, name);
    if (lock && (await this.isInUse(lock, name))) return;

    const [next] = ready;
    if (!lock && !next) return;
    const { namespace, name: pod } = next?.pod.metadata ?? {};
    const annotations = { [NODE_LOCK]: next ? `${timestamp(new Date())},${namespace},${pod}` : null };
    await client.patch(node.metadata, { metadata: { annotations } }, { ifVersion: node.metadata.resourceVersion });
    if (next) await this.hand(next, name);
  }

  /** Time alone never frees a lock: a pod that arrived late would be given the next one's cards. */
  private async isInUse(lock: Lock, node: string): Promise<boolean> {
    if (!lock.pod) {
      const left = lock.since + NAMELESS_LOCK_MS - Date.now();
      if (left > 0) this.nodes.addAfter(node, left);
      return left > 0;
    }
    const { cache, client } = this.factory.core.pod;
    const isUnderWay = (pod: Pod | undefined): boolean =>
      pod?.metadata.annotations?.[HAMI_NODE] === node && !hasArrived(pod) && !isPodFinished(pod);
    if (isUnderWay(cache.get(lock.pod))) return true;
    const live = await client.get(lock.pod);
    if (!live || !isGated(live) || isDeleting(live)) return isUnderWay(live);
    // Whoever took the lock may be about to lift the gate. A change to the pod makes sure that such a write fails.
    await this.patch(live, {
      metadata: { annotations: { "remuda.dev/lock-withdrawn": live.metadata.resourceVersion } },
    });
    return false;
  }

  private async hand({ claim, member, pod }: Parcel, node: string): Promise<void> {
    const shape = claim.status?.shapes?.[member.shape];
    const known = this.fleet.site(node)?.cards ?? [];
    const cards = (member.cards ?? []).flatMap((name) => known.find((card) => card.name === name) ?? []);
    const now = new Date();
    if (shape && cards.length === member.cards?.length)
      await this.patch(pod, ungating(pod, member, { now, annotations: handshake(pod, shape, node, cards, now) }));
  }

  private async patch({ metadata }: Pod, patch: object): Promise<void> {
    await this.factory.core.pod.client
      .patch(metadata, patch, { ifVersion: metadata.resourceVersion })
      .catch((error: unknown) => {
        if (!isNotFound(error)) throw error;
      });
  }
}

interface Lock {
  since: number;
  pod: Ref | undefined;
}

function lockOf({ metadata }: Node): Lock | undefined {
  const text = metadata.annotations?.[NODE_LOCK];
  if (text === undefined) return undefined;
  const [time = "", namespace, name] = text.split(",");
  return { since: Date.parse(time) || 0, pod: namespace && name ? { namespace, name } : undefined };
}
