import { Controller } from "@remuda/core/controller";
import {
  type DeviceStatus,
  GpuDevice,
  type Hold,
  isDeleting,
  type Measured,
  Node,
  Pod,
  sameJson,
} from "@remuda/core/resources";
import { injectController } from "@remuda/core/service";
import { inject, injectable } from "tsyringe";
import type { InventoryCard } from "../devices/backend.ts";
import type { Inventory } from "../devices/inventory.ts";
import { faultOf, readingOf } from "../health/faults.ts";
import { shown, smoothed } from "../idle/shown.ts";
import { PLUGIN_RESTART_MS } from "../ledger/device-health.ts";
import { deviceStatus, usageIn } from "../ledger/device-status.ts";
import { NodeCache, nodeOf } from "../ledger/node-cache.ts";
import { isAccepted } from "../ledger/pods.ts";
import type { Settings } from "../settings.ts";
import { settingsToken } from "../settings.ts";
import { Exporters } from "./exporters.ts";

/** While a card's pod starts or stops, more change is coming, so its users must last this many times as long. */
const IN_TRANSITION = 3;
/** After this many times `GPU_SETTLE_SECONDS`, cards whose users never settle are written anyway, one in each such time. */
const LONGEST_LAG = 10;

/** Users that a GPUDevice does not show yet. Times are from `performance.now()`. */
interface Unwritten {
  usage: unknown;
  since: number;
  staleSince: number;
}

/** The status of each GPUDevice. A change of health is written at once, and one of users when it has settled. */
@injectable()
export class DeviceStatuses {
  private readonly unwritten = new Map<string, Unwritten>();
  /** By node, when the users of any of its cards last changed. */
  private readonly changedAt = new Map<string, number>();
  private lastUnsettledWrite = -Infinity;
  /** By device, the running mean of its readings. */
  private means = new Map<string, Measured | undefined>();

  constructor(
    @injectController(Node) private readonly nodes: Controller<Node>,
    @injectController(GpuDevice) private readonly devices: Controller<GpuDevice>,
    @inject(settingsToken) private readonly settings: Settings,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(Exporters) private readonly exporters: Exporters,
  ) {
    exporters.onScraped(() => this.takeReadings());
    devices.cache.listen((before, after) => {
      if (before && !after) this.unwritten.delete(before.metadata.name);
    });
    nodeCache.onCardsChanged((node, what) => what === "users" && this.changedAt.set(node, performance.now()));
    nodes.cache.listen((before, after) => before && !after && this.changedAt.delete(before.metadata.name));
  }

  get settleMs(): number {
    return 1000 * this.settings.GPU_SETTLE_SECONDS;
  }

  /** Undefined if its node is gone, or if it is to stay as it is for now. */
  statusOf(device: GpuDevice): DeviceStatus | undefined {
    const { metadata, status: before } = device;
    const node = this.nodes.cache.get({ name: nodeOf(device) });
    if (!node) return undefined;
    const inventory = this.nodeCache.inventoryOf(node);
    const card = inventory.cards?.find(({ name }) => name === metadata.name);
    const holds = inventory.holds.get(metadata.name) ?? [];
    const status = deviceStatus(
      before,
      { node, inventory, card, holds, ...this.healthOf(device, node, card) },
      new Date(),
    );
    if (status.state === "Unknown")
      this.devices.enqueueAt(metadata, Date.parse(status.lifecycle?.since ?? "") + PLUGIN_RESTART_MS);

    const onlyUsersDiffer = !sameJson(before, status) && sameJson({ ...before, ...usageIn(status) }, status);
    const isChanging = isInTransition(inventory, holds, card);
    const usage = [usageIn({ ...status, holds: holds.map(withoutVersion) }), isChanging];
    const wait = onlyUsersDiffer ? this.waitFor(device, usage, isChanging) : 0;
    if (wait > 0) this.devices.enqueueAfter(metadata, wait);
    else this.unwritten.delete(metadata.name);
    return wait > 0 ? undefined : status;
  }

  meanOf({ metadata }: GpuDevice): Measured | undefined {
    return this.means.get(metadata.name);
  }

  /** Wakes only the devices whose status should change. */
  private takeReadings(): void {
    const before = this.means;
    this.means = new Map();
    for (const device of this.devices.cache.list()) {
      const { metadata, status = {} } = device;
      const reading = readingOf({ uuid: status.uuid, index: status.index ?? 0 }, this.exporters.on(status.nodeName));
      const node = this.nodes.cache.get({ name: nodeOf(device) });
      if (!node || !(reading || status.measured)) continue;
      this.means.set(metadata.name, smoothed(before.get(metadata.name), reading));
      if (!sameJson(this.healthOf(device, node, undefined), { fault: status.fault, measured: status.measured }))
        this.devices.enqueue(metadata);
    }
  }

  private healthOf(
    device: GpuDevice,
    node: Node,
    reported: InventoryCard | undefined,
  ): Pick<DeviceStatus, "fault" | "measured"> {
    const { status = {} } = device;
    const card = reported ?? { uuid: status.uuid, index: status.index ?? 0 };
    const reading = readingOf(card, this.exporters.on(node.metadata.name));
    return {
      fault: faultOf({ device, card, node, reading, conditions: this.settings.GPU_FAULT_CONDITIONS }, new Date()),
      measured: this.exporters.hasScraped ? shown(status.measured, this.meanOf(device)) : status.measured,
    };
  }

  private waitFor(device: GpuDevice, usage: unknown, isChanging: boolean): number {
    const { name } = device.metadata;
    const { settleMs } = this;
    const now = performance.now();
    const last = this.unwritten.get(name);
    const since = last && sameJson(last.usage, usage) ? last.since : (this.changedAt.get(nodeOf(device)) ?? now);
    const staleSince = last?.staleSince ?? now;
    this.unwritten.set(name, { usage, since, staleSince });
    const settledAt = since + settleMs * (isChanging ? IN_TRANSITION : 1);
    const anywayAt = Math.max(staleSince + settleMs * LONGEST_LAG, this.lastUnsettledWrite + settleMs);
    if (anywayAt <= now && now < settledAt) this.lastUnsettledWrite = now;
    return Math.min(settledAt, anywayAt) - now;
  }
}

/** Whether a pod of the card has yet to start, or is stopping. */
function isInTransition(
  { members, terminating }: Inventory,
  holds: readonly Hold[],
  card: InventoryCard | undefined,
): boolean {
  const pods = holds.map(({ member }) => members.get(member));
  const isUnsteady = (pod: Pod | undefined): boolean => !pod || !isAccepted(pod) || isDeleting(pod);
  return pods.some(isUnsteady) || (card?.unbooked.some(({ name }) => terminating.has(name)) ?? false);
}

function withoutVersion(hold: Hold): Hold {
  return { ...hold, claim: { ...hold.claim, version: "" } };
}
