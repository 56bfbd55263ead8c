import { inParallel, pause } from "@remuda/core/kube";
import { GpuDevice, GpuQueue, RayCluster, sumBy } from "@remuda/core/resources";
import { type SimulatedNode, waitFor } from "@remuda/sandbox";
import { CARD_MIB, hamiNode } from "../../support/gpu.ts";
import { rayCluster } from "../../support/ray-manifests.ts";
import { Arena, namespace, type Operator } from "../arena.ts";
import { cpuSeconds, seconds } from "../measure.ts";
import { names } from "../workloads.ts";

const patience = { timeoutMs: 1_800_000, everyMs: 500 };

interface Hardware {
  node: (name: string) => SimulatedNode;
  podsPerNode: number;
  /** What each worker asks for. */
  limits: Record<string, number>;
}

const WHOLE_CARDS: Hardware = { node: (name) => ({ name, gpus: 8 }), podsPerNode: 8, limits: { "nvidia.com/gpu": 1 } };

const SHARES: Hardware = {
  node: (name) => ({ name, ...hamiNode(name, 8, { slots: 100 }) }),
  podsPerNode: 100,
  limits: { "nvidia.com/gpu": 8, "nvidia.com/gpumem": CARD_MIB / 100 },
};

/** One RayCluster, on just enough nodes of 8 cards. */
const startGang = (operator: Operator, workers: number, { node, podsPerNode, limits } = WHOLE_CARDS) =>
  Arena.with(operator, { nodes: [], scheduler: true }, async (arena) => {
    const nodes = Math.ceil(workers / podsPerNode);
    const listed = await arena.timesOf(GpuDevice, ({ metadata, status }) => status && metadata.name);
    await inParallel(names("node", nodes), 16, (name) => arena.sandbox.simulated.add(node(name)));
    await arena.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: [namespace] } });
    await waitFor("the cards", () => listed.size === 8 * nodes, patience);
    await pause(2000);

    const ready = await arena.timesOf(RayCluster, ({ status }) => status?.state);
    const uses = new Map<string, number>();
    await arena.follow(GpuDevice, ({ metadata, status }) => uses.set(metadata.name, status?.pods?.length ?? 0));
    const shown = () => sumBy([...uses.values()], (pods) => pods) === workers * limits["nvidia.com/gpu"]!;
    const gpu = arena.daemons.at(-1)!;
    const before = cpuSeconds(gpu);
    const took = await seconds(async () => {
      await arena.create(
        RayCluster,
        rayCluster()
          .workers("w", workers, { container: { resources: { limits } } })
          .manifest(),
      );
      await waitFor("the gang to run", () => ready.size > 0, patience);
    });
    await waitFor("the devices to show it", shown, patience);
    return { took, cpu: cpuSeconds(gpu) - before };
  });

/** What the gpu service spends on starting a gang, and on one ten times as large. */
export async function largeGang(operator: Operator) {
  const [small, large] = [await startGang(operator, 150), await startGang(operator, 1500)];
  return {
    "150 pods, s": small.took,
    "1,500 pods, s": large.took,
    "150 pods, gpu CPU s": small.cpu,
    "1,500 pods, gpu CPU s": large.cpu,
    "CPU ratio": large.cpu / small.cpu,
  };
}

/** Near the limit of a claim: 3,500 pods that each have a share of 8 cards, and pass HAMi's node lock one at a time. */
export async function sharingGang(operator: Operator) {
  const { took, cpu } = await startGang(operator, 3500, SHARES);
  return { "3,500 pods, s": took, "gpu CPU s": cpu };
}
