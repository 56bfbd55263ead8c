// The nodes and queues of the demo.
import { type Manifest, sumBy } from "@remuda/core/resources";
import type { SimulatedNode } from "@remuda/sandbox";

export const SIMULATED = { "sandbox.remuda.dev/simulated": "true" };

const RACK_SIZE = 8;
const SHARED = { cards: 4, slots: 10, memoryMiB: 24_576 };

function placed(zone: string, rack: number): Record<string, string> {
  return { ...SIMULATED, "topology.kubernetes.io/zone": `zone-${zone}`, "fabric.topograph.run/tier-0": `rack-${rack}` };
}

const numbered = (model: string, i: number): string => `sim-${model}-${String(i + 1).padStart(2, "0")}`;

function wholeCards(model: string, zone: string): SimulatedNode[] {
  return Array.from({ length: 2 * RACK_SIZE }, (_, i) => ({
    name: numbered(model.toLowerCase(), i),
    labels: placed(zone, 1 + Math.floor(i / RACK_SIZE)),
    gpus: 8,
    gpuModel: `NVIDIA-${model}-80GB`,
    gpuMemoryMiB: 81_920,
  }));
}

/** As HAMi's device plugin registers them. */
function sharedCards(): SimulatedNode[] {
  return Array.from({ length: 4 }, (_, i) => {
    const name = numbered("l4", i);
    const card = { count: SHARED.slots, devmem: SHARED.memoryMiB, devcore: 100, type: "NVIDIA L4", health: true };
    const cards = Array.from({ length: SHARED.cards }, (_each, index) => ({
      ...card,
      id: `GPU-${name}-${index}`,
      index,
    }));
    return {
      name,
      labels: placed("b", 3),
      annotations: { "hami.io/node-nvidia-register": JSON.stringify(cards) },
      allocatable: { "nvidia.com/gpu": String(SHARED.cards * SHARED.slots) },
    };
  });
}

export const NODES = [...wholeCards("H100", "a"), ...wholeCards("A100", "b"), ...sharedCards()];
export const CARDS = sumBy(NODES, ({ gpus = SHARED.cards }) => gpus);
export const CORDONED_NODE = "sim-a100-16";
export const FAILED_CARD = { node: "sim-l4-04", index: 2 };

/** So that idle cards and held nodes show within a minute. */
export const GPU_SETTINGS = { GPU_SCRAPE_SECONDS: "10", GPU_BACKFILL_SECONDS: "20" };

export const TEAMS = {
  language: { parent: "research", guaranteed: 96, limit: 160 },
  vision: { parent: "research", guaranteed: 48, limit: 80 },
  robotics: { parent: "research", guaranteed: 48, limit: 64 },
  speech: { parent: "product", guaranteed: 32, limit: 40 },
  search: { parent: "product", guaranteed: 24, limit: 48 },
};
export type Team = keyof typeof TEAMS;

function queue(name: string, spec: object): Manifest {
  return { apiVersion: "remuda.dev/v1alpha1", kind: "GpuQueue", metadata: { name, labels: SIMULATED }, spec };
}

export const QUEUES = [
  queue("research", { guaranteed: 192, weight: 2, idle: { seconds: 40 } }),
  queue("product", { guaranteed: 56, limit: 80, idle: { seconds: 40 } }),
  // For what a visitor submits.
  queue("guests", { namespaces: ["default"], limit: 16 }),
  ...Object.entries(TEAMS).map(([name, spec]) => queue(name, { ...spec, namespaces: [name] })),
];
