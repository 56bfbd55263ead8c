import { inParallel, pause } from "@remuda/core/kube";
import { GpuDevice, GpuQueue, RayCluster } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { rayCluster } from "../../support/ray-manifests.ts";
import { Arena, namespace, type Operator } from "../arena.ts";
import { cpuSeconds, seconds } from "../measure.ts";
import { names } from "../workloads.ts";

const patience = { timeoutMs: 1_800_000, everyMs: 500 };

/** One RayCluster of one-card workers, on just enough nodes of 8 cards. */
const startGang = (operator: Operator, workers: number) =>
  Arena.with(operator, { nodes: [], scheduler: true }, async (arena) => {
    const nodes = Math.ceil(workers / 8);
    const listed = await arena.timesOf(GpuDevice, ({ metadata, status }) => status && metadata.name);
    await inParallel(names("node", nodes), 16, (name) => arena.sandbox.simulated.add({ name, gpus: 8 }));
    await arena.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: [namespace] } });
    await waitFor("the cards", () => listed.size === 8 * nodes, patience);
    await pause(2000);

    const ready = await arena.timesOf(RayCluster, ({ status }) => status?.state);
    const shown = await arena.timesOf(GpuDevice, ({ metadata, status }) => status?.pods && metadata.name);
    const gpu = arena.daemons.at(-1)!;
    const before = cpuSeconds(gpu);
    const took = await seconds(async () => {
      await arena.create(RayCluster, rayCluster().workers("w", workers, { gpus: 1 }).manifest());
      await waitFor("the gang to run", () => ready.size > 0, patience);
    });
    await waitFor("the devices to show it", () => shown.size === workers, patience);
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
