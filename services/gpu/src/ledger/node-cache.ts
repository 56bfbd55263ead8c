import { EventEmitter } from "node:events";
import type { Factory } from "@remuda/core/controller";
import {
  type ClaimMember,
  controllerOf,
  GANG,
  type GpuClaim,
  type GpuDevice,
  groupBy,
  isDeleting,
  type KubeObject,
  type Node,
  oncePerObject,
  type Pod,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { asksFor, isPodFinished, NVIDIA, VOLCANO } from "@remuda/core/workload";
import { addressesOf, DRA_DRIVER } from "../devices/dra/index.ts";
import { type Inventory, readInventory } from "../devices/inventory.ts";
import { buildNode } from "./build-node.ts";
import type { NodeInfo } from "./node-info.ts";

const BY_NODE = "node";
const BY_GANG = "gang";
const BY_ADDRESS = "address";
const BY_POOL = "pool";

export function nodeOf(device: GpuDevice): string {
  return controllerOf(device)?.name ?? device.status?.nodeName ?? "";
}

/** A gang's name means something only in its namespace. */
export function gangKey(namespace: string | undefined, gang: string | undefined): string | undefined {
  return gang && `${namespace}/${gang}`;
}

export function gangOfPod({ metadata }: Pod): string | undefined {
  return gangKey(metadata.namespace, metadata.labels?.[GANG]);
}

const membersByNode = oncePerObject(({ status }: GpuClaim) => groupBy(status?.members ?? [], ({ node }) => node));

/** The caches, seen node by node. A `NodeInfo` is built anew only after something on its node has changed. */
@injectable()
export class NodeCache {
  /** Rises whenever an empty cluster would look different. */
  epoch = 0;
  private readonly built = new Map<string, NodeInfo>();
  private readonly inventories = new Map<string, Inventory>();
  private readonly changes = new EventEmitter<{ node: [node: string]; cards: [node: string] }>();

  constructor(@inject(tokens.factory) private readonly factory: Factory) {
    const { core, gpu } = factory;
    core.pod.cache.addIndexer(BY_NODE, ({ spec }) => [spec.nodeName]);
    core.pod.cache.addIndexer(BY_GANG, (pod) => [gangOfPod(pod)]);
    gpu.gpuDevice.cache.addIndexer(BY_NODE, (device) => [nodeOf(device)]);
    gpu.gpuClaim.cache.addIndexer(BY_NODE, (claim) => [...membersByNode(claim).keys()]);
    gpu.gpuClaim.cache.addIndexer(BY_GANG, ({ metadata, spec }) => [gangKey(metadata.namespace, spec.gang)]);
    gpu.resourceSlice.cache.addIndexer(BY_NODE, ({ spec }) => (spec.driver === DRA_DRIVER ? [spec.nodeName] : []));
    gpu.resourceSlice.cache.addIndexer(BY_POOL, ({ spec }) => (spec.driver === DRA_DRIVER ? [spec.pool.name] : []));
    gpu.resourceClaim.cache.addIndexer(BY_ADDRESS, addressesOf);
    this.listen();
  }

  /** Hears of every change that may move what fits on a node. */
  onNodeChanged(listener: (node: string) => void): void {
    this.changes.on("node", listener);
  }

  /** Hears of the changes, other than to the node itself, that may show on a node's devices. */
  onCardsChanged(listener: (node: string) => void): void {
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

  membersOn(node: string): { claim: GpuClaim; member: ClaimMember }[] {
    const claims = this.factory.gpu.gpuClaim.cache.getByIndex(BY_NODE, node);
    return claims.flatMap((claim) => (membersByNode(claim).get(node) ?? []).map((member) => ({ claim, member })));
  }

  podsOf(gang: string | undefined): Pod[] {
    return this.factory.core.pod.cache.getByIndex(BY_GANG, gang ?? "");
  }

  claimsOf(gang: string | undefined): GpuClaim[] {
    return this.factory.gpu.gpuClaim.cache.getByIndex(BY_GANG, gang ?? "");
  }

  inventoryOf(node: Node): Inventory {
    const { core, gpu } = this.factory;
    const { name } = node.metadata;
    const inventory =
      this.inventories.get(name) ??
      readInventory({
        node,
        devices: this.devicesOn(name),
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
      members: this.membersOn(name),
      isListed: (card) => {
        const device = gpu.gpuDevice.cache.get({ name: card });
        return device?.status?.nodeName === name && !isDeleting(device);
      },
      hasClaim: ({ claim }) => gpu.gpuClaim.cache.get(claim)?.metadata.uid === claim.uid,
      gangHasClaim: (pod) => this.claimsOf(gangOfPod(pod)).length > 0,
    });
    this.built.set(name, info);
    return info;
  }

  private touch(node: string | undefined, cards = false): void {
    if (!node) return;
    this.built.delete(node);
    this.inventories.delete(node);
    this.changes.emit("node", node);
    if (cards) this.changes.emit("cards", node);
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
    gpu.gpuDevice.cache.listen(each(reshape, ({ status }) => [status?.state, status?.lifecycle?.reason]));
    gpu.gpuDevice.cache.listen(each((device) => this.touch(nodeOf(device), true)));
    gpu.resourceSlice.cache.listen(each(({ spec }) => this.touch(spec.nodeName, true)));
    core.pod.cache.listen(
      each(
        (pod) => this.touch(pod.spec.nodeName, asksFor(pod, NVIDIA) || asksFor(pod, VOLCANO)),
        (pod) => [pod.spec, pod.metadata.annotations, isPodFinished(pod)],
      ),
    );
    gpu.gpuClaim.cache.listen(
      each(
        (claim) => {
          for (const node of membersByNode(claim).keys()) this.touch(node);
          for (const { spec } of this.podsOf(gangKey(claim.metadata.namespace, claim.spec.gang)))
            this.touch(spec.nodeName);
        },
        ({ status }) => status?.members?.map(({ id }) => id),
      ),
    );
    gpu.resourceClaim.cache.listen(
      each((claim) => {
        for (const pool of addressesOf(claim).map((address) => address.slice(0, address.lastIndexOf("/"))))
          for (const { spec } of gpu.resourceSlice.cache.getByIndex(BY_POOL, pool)) this.touch(spec.nodeName, true);
      }),
    );
  }
}
