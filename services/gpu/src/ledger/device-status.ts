import {
  type CardFault,
  type DeviceStatus,
  type DeviceUser,
  type Hold,
  keyOf,
  type Measured,
  type Node,
  record,
  sumBy,
  timestamp,
} from "@remuda/core/resources";
import { ifAny, roundGpus } from "@remuda/core/workload";
import type { InventoryCard } from "../devices/backend.ts";
import type { Inventory } from "../devices/inventory.ts";
import type { Portion } from "../devices/report.ts";
import { healthOf } from "./device-health.ts";

/** No inventory reports CUDA cores. A model has the same number in every variant whose name has these words. */
const CUDA_CORES: Record<string, number> = {
  P100: 3584,
  V100: 5120,
  T4: 2560,
  A10: 9216,
  A30: 3584,
  A40: 10_752,
  A100: 6912,
  L4: 7424,
  L40: 18_176,
  L40S: 18_176,
  "H100 HBM3": 16_896,
  "H100 PCIe": 14_592,
  H200: 16_896,
};

const MOST_NAMED = 10;

/** llmos-gpu-stack cuts the type at its first hyphen. Newer sources leave the vendor out. */
export function splitType(type: string): { vendor: string; devName: string } {
  return { vendor: "NVIDIA", devName: type.replace(/^NVIDIA-/, "") };
}

function factsOf(card: InventoryCard): DeviceStatus {
  const { vendor, devName } = splitType(card.type);
  const parts = devName.includes("MIG") ? [] : devName.split(/[ -]/);
  return {
    uuid: card.uuid,
    index: card.index,
    vendor: card.vendor ?? vendor,
    devName: devName || undefined,
    maxCount: card.slots || undefined,
    vram: card.memoryMiB || undefined,
    cudaCores: Object.entries(CUDA_CORES).find(([model]) =>
      model.split(" ").every((word) => parts.includes(word)),
    )?.[1],
    devCores: card.cores || undefined,
    numa: card.numa || undefined,
  };
}

export interface DeviceFacts {
  node: Node;
  inventory: Inventory;
  /** Undefined if the node's report lacks it, or cannot be read. */
  card: InventoryCard | undefined;
  holds: readonly Hold[];
  fault?: CardFault | undefined;
  measured?: Measured | undefined;
}

export function deviceStatus(before: DeviceStatus | undefined, facts: DeviceFacts, now: Date): DeviceStatus {
  const { node, inventory, card } = facts;
  const updating = !inventory.cards && !inventory.problem;
  const { state, healthy, problem, event } = healthOf(before, facts, now);
  const described = { ...before, ...(card && factsOf(card)) };
  const since = timestamp(now);
  // A hold keeps the claim's version that it was first shown with, so that no change to the claim rewrites it.
  const holds = facts.holds.map((hold) => {
    const shown = before?.holds?.find(({ member }) => member === hold.member);
    return { ...hold, claim: shown?.claim ?? hold.claim };
  });

  return {
    ...described,
    ...(!updating && usageOf({ ...facts, holds }, described.vram ?? 0)),
    nodeName: node.metadata.name,
    internalIP: node.status?.addresses?.find(({ type }) => type === "InternalIP")?.address,
    source: card ? inventory.source : before?.source,
    health: healthy,
    state,
    fault: facts.fault,
    measured: facts.measured,
    cordoned: node.spec?.unschedulable || undefined,
    holds: ifAny(holds),
    conditions: before?.conditions ?? [
      { type: "Initialized", status: "True", lastUpdateTime: since, lastTransitionTime: since },
    ],
    lifecycle: record(before?.lifecycle, { phase: state, gpus: 1, ...problem }, event ? [event] : [], now),
  };
}

/** The part of a status that follows the card's users, and may be written late. */
export function usageIn({ vramUsed, used, usedBy, pods, holds }: DeviceStatus = {}): DeviceStatus {
  return { vramUsed, used, usedBy, pods, holds };
}

function usageOf({ inventory, card, holds }: DeviceFacts, vram: number): DeviceStatus {
  const unbooked = card?.unbooked ?? [];
  const users = new Map<string, DeviceUser>();
  const add = (name: string, portion: Portion, unbooked?: true): void => {
    const memory = (users.get(name)?.memReq ?? 0) + portion.memoryMiB;
    const cores = (users.get(name)?.coresReq ?? 0) + portion.cores;
    const percent = vram && Math.round((100 * memory) / vram);
    const asked = { memReq: memory || undefined, memPercentageReq: percent || undefined, coresReq: cores || undefined };
    users.set(name, { name, ...asked, unbooked });
  };
  for (const hold of holds) {
    const pod = inventory.members.get(hold.member);
    if (pod) add(keyOf(pod.metadata), hold);
  }
  // On a card that is booked by count, the pods of members have no hold.
  const members = new Set([...inventory.members.values()].map(({ metadata }) => keyOf(metadata)));
  for (const use of unbooked) add(use.name, use, members.has(use.name) ? undefined : true);

  const total = (part: keyof Portion): number => sumBy([...holds, ...unbooked], (each) => each[part]);
  const used = Math.min(1, Math.max(vram && total("memoryMiB") / vram, total("cores") / 100));
  const holders = holds.map(({ claim, workload }) => `${claim.namespace}/${workload.replace(/^.*\//, "")}`);
  const names = [...new Set([...holders, ...unbooked.map(({ name }) => name)])];
  return {
    vramUsed: Math.min(total("memoryMiB"), 2 ** 31 - 1) || undefined,
    used: roundGpus(used) || undefined,
    usedBy: names.slice(0, MOST_NAMED).join(",") + (names.length > MOST_NAMED ? ",..." : "") || undefined,
    pods: users.size > 0 ? [...users.values()] : undefined,
  };
}
