import { type Child, type ChildSet, createOnly, kept } from "@remuda/core/apply";
import {
  type Controller,
  changed,
  type Factory,
  registerGeneratingHandler,
  registerStatusHandler,
} from "@remuda/core/controller";
import {
  containsJson,
  controllerOf,
  controllerReference,
  GpuDevice,
  type Manifest,
  Node,
  type Pod,
} from "@remuda/core/resources";
import { inject, injectable, injectController, tokens } from "@remuda/core/service";
import { deviceLabels, nodeLabel } from "../ledger/labels.ts";
import { NodeCache, nodeOf } from "../ledger/node-cache.ts";
import { DeviceStatuses } from "./device-statuses.ts";

/** Changes come in bursts, and no booking waits for the devices to show them. */
const GATHER_MS = 250;
const DUPLICATE_RECHECK_MS = 10_000;

/** Keeps a GPUDevice for each card of each node, with a status that shows the card and who uses it. */
@injectable()
export class DeviceReconciler {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @injectController(Node) private readonly nodes: Controller<Node>,
    @injectController(GpuDevice) private readonly devices: Controller<GpuDevice>,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(DeviceStatuses) private readonly statuses: DeviceStatuses,
  ) {}

  register(): void {
    const { nodes, devices, nodeCache } = this;
    const childSet: ChildSet = {
      set: "gpudevices",
      kinds: [GpuDevice],
      adoptUnlabelled: true,
      blockOwnerDeletion: false,
    };
    registerGeneratingHandler(nodes, childSet, async (node) => ({ children: await this.devicesOf(node) }));
    nodes.filterChildUpdates(devices, changed(controllerOf));
    // A device that no node owns yet names its node in its status.
    nodes.watches(devices, (device) => (nodeOf(device) ? [{ name: nodeOf(device) }] : []), changed(controllerOf));
    nodes.onChange((node, { name }) => (node ? this.label(node) : this.removeDevices(name)));

    registerStatusHandler(
      devices,
      { when: changed((device) => [controllerOf(device), device.metadata.annotations]) },
      (device) => this.statuses.statusOf(device),
    );
    devices.watches(nodes, ({ metadata }) => nodeCache.devicesOn(metadata.name).map((device) => device.metadata));
    nodeCache.onCardsChanged((name, what) => {
      // New users are not written before they have settled, so there is no need to look sooner.
      const delay = Math.max(what === "users" ? this.statuses.settleMs : 0, GATHER_MS);
      nodes.enqueueAfter({ name }, delay);
      for (const { metadata } of nodeCache.devicesOn(name)) devices.enqueueAfter(metadata, delay);
    });
  }

  /** A device stays while it has holds, and while its node's report cannot be read. */
  private async devicesOf(node: Node): Promise<Child[]> {
    const { cards, problem, holds } = this.nodeCache.inventoryOf(node);
    if (problem) this.factory.recorder.warning(node, problem.reason, problem.message);
    const reported = (cards ?? []).map(({ name }) => name);
    const duplicates = await this.adopt(node, reported);

    const staying = this.devices.cache.ownedBy(node).filter(({ metadata }) => !cards || holds.has(metadata.name));
    const manifest = (name: string): Manifest => ({ metadata: { name, labels: nodeLabel(node) }, spec: {} });
    return [
      ...staying.map((device) => kept(GpuDevice, device)),
      ...reported
        .filter((name) => !duplicates.has(name))
        .map((name) => createOnly(GpuDevice, { name }, () => manifest(name))),
    ];
  }

  /**
   * Takes over the devices that llmos-gpu-stack or an earlier node of this name left. It returns
   * the reported cards that another node has.
   */
  private async adopt(node: Node, reported: readonly string[]): Promise<Set<string>> {
    const { name, uid } = node.metadata;
    const named = reported.flatMap((card) => this.devices.cache.get({ name: card }) ?? []);
    const duplicates = new Set<string>();
    for (const device of new Set([...named, ...this.nodeCache.devicesOn(name)])) {
      const { metadata } = device;
      const holder = nodeOf(device);
      if (holder && holder !== name) {
        duplicates.add(metadata.name);
        const message = `node ${holder} also reports ${metadata.name}, and keeps it`;
        this.factory.recorder.warning(node, "DuplicateCard", message);
        this.nodes.enqueueAfter(node.metadata, DUPLICATE_RECHECK_MS);
      } else if (controllerOf(device)?.uid !== uid) {
        const ownerReferences = [{ ...controllerReference(node), blockOwnerDeletion: undefined }];
        const patch = { metadata: { labels: nodeLabel(node), ownerReferences } };
        await this.devices.client.patchIfUnchanged(metadata, patch);
      }
    }
    return duplicates;
  }

  /** Kubernetes would collect only those that the node owned. */
  private async removeDevices(node: string): Promise<void> {
    const devices = this.nodeCache.devicesOn(node);
    if (devices.length === 0 || (await this.nodes.client.get({ name: node }))) return;
    for (const { metadata } of devices) await this.devices.client.deleteIfUnchanged(metadata);
  }

  /** Gives the node, and the unbooked pods on it, the labels that llmos-gpu-stack gives them. */
  private async label(node: Node): Promise<void> {
    const { cards } = this.nodeCache.inventoryOf(node);
    if (!cards) return;
    const present = node.metadata.labels?.["nvidia.com/gpu.present"] === "true";
    const labels = {
      "llmos.ai/gpu-node": String(cards.length > 0),
      "gpustack.llmos.ai/gpu-node": String(cards.length > 0 || present),
    };
    if (!containsJson(node.metadata.labels, labels))
      await this.nodes.client.patchIfUnchanged(node.metadata, { metadata: { labels } });

    const pods = this.factory.core.pod;
    const used = new Map<Pod, string[]>();
    for (const { name, unbooked } of cards)
      for (const { pod } of unbooked) if (pod) used.set(pod, [...(used.get(pod) ?? []), name]);
    for (const [{ metadata }, names] of used) {
      if (containsJson(pods.cache.get(metadata)?.metadata.labels, deviceLabels(names))) continue;
      await pods.client.patch(metadata, { metadata: { labels: deviceLabels(names) } });
    }
  }
}
