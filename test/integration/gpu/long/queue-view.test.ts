import { GpuClaim, QueueView } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { claimFor } from "../../../faults/manifests.ts";
import { useCluster } from "../../../support/cluster.ts";
import { Pool } from "../../../support/gpu.ts";

const cluster = useCluster({ services: ["watcher", "gpu", "gc"], nodes: [], settings: { GC_RECORD_SECONDS: "0.1" } });

test("a namespace's view keeps its places in the queue while the gpu service is down", async () => {
  const pool = await Pool.open(cluster, { limit: 1 });
  await pool.addNode(1);
  const view = async () => (await cluster.get(QueueView, pool.ref(pool.namespace)))?.spec;
  for (const name of ["runs", "waits"])
    await cluster.kube.client(GpuClaim).apply(claimFor(pool.namespace, name, 1, {}));
  await expect.poll(view).toMatchObject({ used: 1, waiters: [{ position: 1 }] });

  await cluster.service("gpu").daemon.stop();
  await pool.setQueue({ limit: 2 });
  await expect.poll(view).toMatchObject({ limit: 2 });
  expect(await view()).toMatchObject({ waiters: [{ position: 1 }] });
});
