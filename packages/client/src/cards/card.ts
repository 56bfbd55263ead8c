import type { GpuDevice, Measured } from "@remuda/core/resources";

export interface Card {
  name: string;
  index: number;
  uuid: string | undefined;
  model: string | undefined;
  state: string;
  /** Its node is cordoned, as for a drain. */
  cordoned: boolean;
  /** From 0 to 1. */
  used: number;
  memoryMiB: number | undefined;
  memoryUsedMiB: number;
  /** What an exporter reports. */
  measured: Measured | undefined;
  /** Why it is not healthy. */
  problem: string | undefined;
  holders: string[];
}

export function cardOf({ metadata: { name }, status = {} }: GpuDevice): Card {
  const { index = 0, uuid, devName: model, state = "Unknown", used = 0, vram: memoryMiB, vramUsed = 0 } = status;
  const holders = new Set([
    ...(status.holds ?? []).map(({ claim, workload }) => `${claim.namespace}/${workload.toLowerCase()}`),
    ...(status.pods ?? []).filter(({ unbooked }) => unbooked).map((pod) => `${pod.name} (unbooked)`),
  ]);
  return {
    name,
    index,
    uuid,
    model,
    state,
    cordoned: status.cordoned ?? false,
    used,
    memoryMiB,
    memoryUsedMiB: vramUsed,
    measured: status.measured,
    problem: state === "Healthy" ? undefined : status.lifecycle?.message,
    holders: [...holders],
  };
}
