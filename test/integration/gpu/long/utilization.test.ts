// It counts every write of every service, so it has a cluster to itself.
import { GpuClaim } from "@remuda/core/resources";
import { createNamespace, waitFor } from "@remuda/sandbox";
import { test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { StandInExporters } from "../../../support/dcgm-stand-in.ts";
import { Pool } from "../../../support/gpu.ts";
import { runtime, trainer, trainJob } from "../../../support/training.ts";
import { TrainingRun } from "../../../support/training-run.ts";

const cluster = useCluster({
  services: ["watcher", "training", "gpu", "gc"],
  nodes: [],
  settings: { GPU_SCRAPE_SECONDS: "0.3" },
});

test("figures that wander cause no writes, and go when the exporter does", async ({ expect }) => {
  const pool = await Pool.open(cluster);
  const node = await pool.addNode(1);
  let isUp = true;
  await createNamespace(cluster.kube, "kube-system");
  const exporters = new StandInExporters(cluster.sandbox);
  await exporters.add(node, () =>
    isUp ? [{ uuid: "GPU-a", memoryMiB: 8000, utilization: 80 + 5 * (exporters.scrapes(node) % 4) }] : undefined,
  );
  const run = await TrainingRun.start(cluster, trainJob("job").gpus(1), runtime().groups(trainer()), pool.namespace);
  await run.reaches("Running");
  const measured = async () => [
    (await pool.devices(node))[0]?.status?.measured,
    (await cluster.list(GpuClaim, pool.namespace))[0]?.status?.measured,
  ];
  const figures = { memoryUsedMiB: 8000, utilizationPercent: expect.toSatisfy((percent) => percent >= 80) };
  await expect.poll(measured).toEqual([figures, figures]);

  await cluster.settled(3000);
  const before = await cluster.writes();
  const until = exporters.scrapes(node) + 15;
  await waitFor("15 scrapes", () => exporters.scrapes(node) >= until);
  expect(await cluster.writes()).toBe(before);
  isUp = false;
  await expect.poll(measured).toEqual([undefined, undefined]);
});
