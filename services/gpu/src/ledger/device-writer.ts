import type { Factory } from "@remuda/core/controller";
import { isConflict, isNotFound } from "@remuda/core/kube";
import { type GpuDevice, type Hold, sameJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import type { InventoryCard } from "../devices/backend.ts";
import { deviceStatus } from "./device-status.ts";
import { NodeCache, nodeOf } from "./node-cache.ts";
import { hasRoom, load, UNLOADED } from "./node-info.ts";

/** The holds that a card should have, given those it has. Undefined means that the change cannot be made. */
type Change = (holds: readonly Hold[], card: InventoryCard | undefined) => readonly Hold[] | undefined;

const MOST_TRIES = 4;

function fitTogether(holds: readonly Hold[], reported: InventoryCard): boolean {
  const card = { ...reported, ...UNLOADED };
  for (const use of reported.unbooked) load(card, use);
  return holds.every((hold) => {
    const fits = hasRoom(card, hold.memoryMiB, hold.cores);
    load(card, hold);
    return fits;
  });
}

/**
 * The one writer of a GPUDevice's holds. Each write is checked against the version that it replaces, and that is what
 * keeps a card from being booked twice, whoever else believes that it leads.
 */
@injectable()
export class DeviceWriter {
  private readonly writing = new Map<string, Promise<unknown>>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
  ) {}

  /** False if the card no longer has room for them all. */
  hold(name: string, added: readonly Hold[]): Promise<boolean> {
    return this.update(name, (holds, card) => {
      const after = [...holds.filter(({ member }) => !added.some((hold) => hold.member === member)), ...added];
      return card?.healthy && fitTogether(after, card) ? after : undefined;
    });
  }

  async release(name: string, members: ReadonlySet<string>): Promise<void> {
    await this.update(name, (holds) => holds.filter(({ member }) => !members.has(member)));
  }

  /** The status that a device should have. Undefined if its node is gone, or if `change` cannot be made. */
  statusOf(device: GpuDevice, change: Change = (holds) => holds): GpuDevice["status"] {
    const node = this.factory.core.node.cache.get({ name: nodeOf(device) });
    if (!node) return undefined;
    const inventory = this.nodeCache.inventoryOf(node);
    const card = inventory.cards?.find(({ name }) => name === device.metadata.name);
    const holds = change(device.status?.holds ?? [], card);
    return holds && deviceStatus(device.status, { node, inventory, card, holds }, new Date());
  }

  /** Changes to one device are made one at a time, so that they do not conflict with each other. */
  private update(name: string, change: Change): Promise<boolean> {
    const write = (): Promise<boolean> => this.write(name, change);
    const written = (this.writing.get(name)?.then(write, write) ?? write()).finally(() => {
      if (this.writing.get(name) === written) this.writing.delete(name);
    });
    this.writing.set(name, written);
    return written;
  }

  private async write(name: string, change: Change): Promise<boolean> {
    const { cache, client } = this.factory.gpu.gpuDevice;
    for (let tries = 1; ; tries++) {
      const device = cache.get({ name });
      const status = device && this.statusOf(device, change);
      if (!device || !status) return false;
      try {
        if (!sameJson(device.status, status)) await client.updateStatus(device, status);
        return true;
      } catch (error) {
        if (isNotFound(error)) return false;
        if (!isConflict(error) || tries === MOST_TRIES) throw error;
      }
    }
  }
}
