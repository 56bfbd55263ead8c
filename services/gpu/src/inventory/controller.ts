import { changed, type Factory } from "@remuda/core/controller";
import { isAlreadyExists, type Recorder } from "@remuda/core/kube";
import {
  containsJson,
  controllerOf,
  controllerReference,
  DEVICE_NODE,
  type GpuDevice,
  type Node,
  type Pod,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { Devices } from "../ledger/devices.ts";
import { Fleet, nodeOf } from "../ledger/fleet.ts";
import type { Survey } from "./survey.ts";

const LONGEST_LABEL = 63;
/** Pods come and go in bursts, and the ledger does not wait for their names to show on the devices. */
const USAGE_DELAY_MS = 250;
const RECHECK_MS = 10_000;

/** The labels by which llmos-gpu-stack marks a pod with its cards. */
export function deviceLabels(names: readonly string[]): Record<string, string> {
  const fitting = names.filter((name) => name.length <= LONGEST_LABEL);
  return Object.fromEntries(fitting.map((name) => [`gpustack.llmos.ai/${name}`, "true"]));
}

/** Keeps a GPUDevice for each card of each node. */
@injectable()
export class Inventory {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(Fleet) private readonly fleet: Fleet,
    @inject(Devices) private readonly devices: Devices,
  ) {}

  register(): void {
    const nodes = this.factory.core.node;
    nodes.onChange((node, { name }) => (node ? this.reconcile(node) : this.forget(name)));
    const owner = (device: GpuDevice): { name: string }[] => (nodeOf(device) ? [{ name: nodeOf(device) }] : []);
    nodes.watches(this.factory.gpu.gpuDevice, owner, changed(controllerOf));
    this.fleet.onCardsChanged((name) => nodes.enqueueAfter({ name }, USAGE_DELAY_MS));
  }

  private async reconcile(node: Node): Promise<void> {
    const { name } = node.metadata;
    const survey = this.fleet.surveyOf(node);
    if (survey.problem) this.recorder.warning(node, survey.problem.reason, survey.problem.message);

    for (const card of survey.cards ?? []) await this.adopt(node, card.name);
    for (const device of this.fleet.devicesOn(name)) {
      const gone = survey.cards?.every((card) => card.name !== device.metadata.name) && !device.status?.holds?.length;
      if (gone) await this.remove(device, node);
      else await this.devices.update(device.metadata.name);
    }
    await this.label(node, survey);
  }

  private async adopt(node: Node, name: string): Promise<void> {
    const { cache, client } = this.factory.gpu.gpuDevice;
    const device = cache.get({ name });
    const labels = node.metadata.name.length <= LONGEST_LABEL ? { [DEVICE_NODE]: node.metadata.name } : undefined;
    const marks = { labels, ownerReferences: [{ ...controllerReference(node), blockOwnerDeletion: undefined }] };
    if (!device) {
      await client.create({ metadata: { name, ...marks }, spec: {} }).catch((error: unknown) => {
        if (!isAlreadyExists(error)) throw error;
      });
    } else if (nodeOf(device) && nodeOf(device) !== node.metadata.name) {
      this.recorder.warning(node, "DuplicateCard", `node ${nodeOf(device)} also reports ${name}, and keeps it`);
      this.factory.core.node.enqueueAfter(node.metadata, RECHECK_MS);
    } else if (controllerOf(device)?.uid !== node.metadata.uid) {
      await client.patch(device.metadata, { metadata: marks }, { ifVersion: device.metadata.resourceVersion });
    }
  }

  private async forget(name: string): Promise<void> {
    for (const device of this.fleet.devicesOn(name)) await this.remove(device, undefined);
  }

  private async remove(device: GpuDevice, node: Node | undefined): Promise<void> {
    const live = await this.factory.core.node.client.get({ name: nodeOf(device) });
    if (live?.metadata.resourceVersion !== node?.metadata.resourceVersion) return;
    await this.factory.gpu.gpuDevice.client.delete(device.metadata, { ifVersion: device.metadata.resourceVersion });
  }

  private async label(node: Node, { cards }: Survey): Promise<void> {
    if (!cards) return;
    const present = node.metadata.labels?.["nvidia.com/gpu.present"] === "true";
    const labels = {
      "llmos.ai/gpu-node": String(cards.length > 0),
      "gpustack.llmos.ai/gpu-node": String(cards.length > 0 || present),
    };
    if (!containsJson(node.metadata.labels, labels)) {
      const ifVersion = node.metadata.resourceVersion;
      await this.factory.core.node.client.patch(node.metadata, { metadata: { labels } }, { ifVersion });
    }

    const used = new Map<Pod, string[]>();
    for (const { name, strangers } of cards)
      for (const { pod } of strangers) if (pod) used.set(pod, [...(used.get(pod) ?? []), name]);
    for (const [{ metadata }, names] of used) {
      if (containsJson(metadata.labels, deviceLabels(names))) continue;
      await this.factory.core.pod.client.patch(metadata, { metadata: { labels: deviceLabels(names) } });
    }
  }
}
