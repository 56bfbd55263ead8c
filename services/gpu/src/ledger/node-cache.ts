import { EventEmitter } from "node:events";
import type { Factory } from "@remuda/core/controller";
import {
  type ClaimMember,
  controllerOf,
  type GpuClaim,
  type GpuDevice,
  groupBy,
  type KubeObject,
  type Node,
  type Pod,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { asksForGpus, isPodFinished } from "@remuda/core/workload";
import { addressesOf, DRA_DRIVER } from "../devices/dra/index.ts";
import { type Inventory, readInventory } from "../devices/inventory.ts";
import { buildNode } from "./build-node.ts";
import { ClaimCache } from "./claim-cache.ts";
import type { NodeInfo } from "./node-info.ts";
import { gangOfPod, isAccepted, nodeOfPod } from "./pods.ts";

const BY_NODE = "node";
const BY_GANG = "gang";
const BY_ADDRESS = "address";
const BY_POOL = "pool";

/** Whether the cards themselves may have changed, or only who has them. */
export type CardsChange = "cards" | "users";

export function nodeOf(device: GpuDevice): string {
  return controllerOf(device)?.name ?? device.status?.nodeName ?? "";
}

/** The caches, seen node by node. A `NodeInfo` is built anew only after something on its node has changed. */
@injectable()
export class NodeCache {
  /** Rises whenever an empty cluster would look different. */
  epoch = 0;
  private readonly built = new Map<string, NodeInfo>();
  private readonly inventories = new Map<string, Inventory>();
  private readonly changes = new EventEmitter<{
    node: [node: string, mayFree: boolean];
    cards: [node: string, what: CardsChange];
  }>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(ClaimCache) private readonly claims: ClaimCache,
  ) {
    const { core, gpu } = factory;
    core.pod.cache.addIndexer(BY_NODE, (pod) => [nodeOfPod(pod)]);
    core.pod.cache.addIndexer(BY_GANG, (pod) => [gangOfPod(pod)]);
    gpu.gpuDevice.cache.addIndexer(BY_NODE, (device) => [nodeOf(device)]);
    gpu.resourceSlice.cache.addIndexer(BY_NODE, ({ spec }) => (spec.driver === DRA_DRIVER ? [spec.nodeName] : []));
    gpu.resourceSlice.cache.addIndexer(BY_POOL, ({ spec }) => (spec.driver === DRA_DRIVER ? [spec.pool.name] : []));
    gpu.resourceClaim.cache.addIndexer(BY_ADDRESS, addressesOf);
    this.listen();
  }

  /** Hears of every change that may move what fits on a node. `mayFree` is false if it gives back no cards, CPU or memory. */
  onNodeChanged(listener: (node: string, mayFree: boolean) => void): void {
    this.changes.on("node", listener);
  }

  /** Hears of the changes, other than to the node itself, that may show on a node's devices. */
  onCardsChanged(listener: (node: string, what: CardsChange) => void): void {
    this.changes.on("cards", listener);
  }

  nodes(): NodeInfo[] {
    return this.factory.core.node.cache.list().map((node) => this.infoFor(node));
  }

  node(name: string): NodeInfo | undefined {
    const node = this.factory.core.node.cache.get({ name });
    return node && this.infoFor(node);
  }

  /** For when a scheduling cycle has thrown, and left assumed assignments on the nodes. */
  rebuild(): void {
    this.built.clear();
  }

  devicesOn(node: string): GpuDevice[] {
    return this.factory.gpu.gpuDevice.cache.getByIndex(BY_NODE, node);
  }

  podsOn(node: string): Pod[] {
    return this.factory.core.pod.cache.getByIndex(BY_NODE, node);
  }

  podsOf(gang: string | undefined): Pod[] {
    return this.factory.core.pod.cache.getByIndex(BY_GANG, gang ?? "");
  }

  inventoryOf(node: Node): Inventory {
    const { core, gpu } = this.factory;
    const { name } = node.metadata;
    const inventory =
      this.inventories.get(name) ??
      readInventory({
        node,
        devices: this.devicesOn(name),
        members: this.claims.membersOn(name),
        pods: core.pod.cache.getByIndex(BY_NODE, name),
        slices: gpu.resourceSlice.cache.getByIndex(BY_NODE, name),
        claimsAt: (address) => gpu.resourceClaim.cache.getByIndex(BY_ADDRESS, address),
      });
    // An older copy of the node must not be remembered.
    if (core.node.cache.get(node.metadata) === node) this.inventories.set(name, inventory);
    return inventory;
  }

  private infoFor(node: Node): NodeInfo {
    const { core, gpu } = this.factory;
    const { name } = node.metadata;
    const known = this.built.get(name);
    if (known) return known;
    const info = buildNode({
      node,
      inventory: this.inventoryOf(node),
      pods: core.pod.cache.getByIndex(BY_NODE, name),
      members: this.claims.membersOn(name),
      isDuplicate: (card) => {
        const device = gpu.gpuDevice.cache.get({ name: card });
        return device !== undefined && ![name, ""].includes(nodeOf(device));
      },
      unplacedMemberOf: (pod) => {
        const member = this.claims.memberOf(pod)?.member;
        return member?.node ? undefined : member?.id;
      },
    });
    this.built.set(name, info);
    return info;
  }

  private touch(node: string | undefined, what?: CardsChange, mayFree = true): void {
    if (!node) return;
    this.built.delete(node);
    this.inventories.delete(node);
    this.changes.emit("node", node, mayFree);
    if (what) this.changes.emit("cards", node, what);
  }

  private listen(): void {
    const { core, gpu } = this.factory;
    const each =
      <T extends KubeObject>(touch: (object: T) => void, part?: (object: T) => unknown) =>
      (before: T | undefined, after: T | undefined): void => {
        if (before && after && part && sameJson(part(before), part(after))) return;
        if (before) touch(before);
        if (after) touch(after);
      };

    core.node.cache.listen(each(({ metadata }) => this.touch(metadata.name)));
    const reshape = (): number => this.epoch++;
    core.node.cache.listen(each(reshape, (node) => ({ ...node, metadata: { ...node.metadata, resourceVersion: "" } })));
    gpu.gpuDevice.cache.listen(
      each(reshape, ({ status }) => [status?.state, status?.lifecycle?.reason, status?.fault?.reason]),
    );
    // A device's holds and users are a view of what is here already.
    const ownFacts = (device: GpuDevice): unknown => [
      nodeOf(device),
      device.status?.state,
      device.status?.vram,
      device.status?.fault?.reason,
    ];
    gpu.gpuDevice.cache.listen(each((device) => this.touch(nodeOf(device), "cards"), ownFacts));
    gpu.resourceSlice.cache.listen(each(({ spec }) => this.touch(spec.nodeName, "cards")));
    gpu.resourceSlice.cache.listen(each(reshape, ({ spec }) => spec));
    core.pod.cache.listen((before, after) => {
      if (before && after && sameJson(bearingOnNode(before), bearingOnNode(after))) return;
      // What a member's pod leaves stays booked, until its claim says otherwise.
      const hasEnded = before !== undefined && !isPodFinished(before) && (!after || isPodFinished(after));
      const mayFree = hasEnded && !this.claims.memberOf(before)?.member.node;
      for (const pod of [before, after])
        if (pod) this.touch(nodeOfPod(pod), asksForGpus(pod) ? "users" : undefined, mayFree);
    });
    this.claims.cache.listen((before, after) => {
      const mayFree = this.claims.hasLostMembers(before, after);
      for (const { node, pod } of changedMembers(before, after)) {
        const ref = { namespace: (after ?? before)?.metadata.namespace, name: pod?.name ?? "" };
        this.touch(node ?? core.pod.cache.get(ref)?.spec.nodeName, "users", mayFree);
      }
    });
    gpu.resourceClaim.cache.listen(
      each((claim) => {
        for (const pool of addressesOf(claim).map((address) => address.slice(0, address.lastIndexOf("/"))))
          for (const { spec } of gpu.resourceSlice.cache.getByIndex(BY_POOL, pool)) this.touch(spec.nodeName, "users");
      }),
    );
  }
}

function bearingOnNode(pod: Pod): unknown {
  const { labels, annotations, deletionTimestamp } = pod.metadata;
  return [pod.spec, labels, annotations, deletionTimestamp, isAccepted(pod), isPodFinished(pod)];
}

/** The members that came, went or were given another pod. All of them, if what they share has changed. */
function changedMembers(before: GpuClaim | undefined, after: GpuClaim | undefined): ClaimMember[] {
  const all = [...(before?.status?.members ?? []), ...(after?.status?.members ?? [])];
  const shared = (claim: GpuClaim | undefined): unknown =>
    claim && [controllerOf(claim), claim.status?.shapes, claim.status?.lifecycle?.queue];
  if (!sameJson(shared(before), shared(after))) return all;
  const versions = groupBy(all, ({ id, pod }) => `${id} ${pod?.uid}`);
  return [...versions.values()].filter((both) => both.length === 1).flat();
}
