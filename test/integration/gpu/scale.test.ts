import { randomUUID } from "node:crypto";
import { inParallel } from "@remuda/core/kube";
import { GpuClaim, RayCluster, readPodTemplate, unpacked } from "@remuda/core/resources";
import { isPodReady, shapeOf } from "@remuda/core/workload";
import { waitFor } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { Pool } from "../../support/gpu.ts";
import { rayCluster } from "../../support/ray.ts";

// No card settles, however slow the machine. The benchmark `gang-race` counts the writes at the default.
const cluster = useCluster({ services: ["watcher", "gpu", "ray"], nodes: [], settings: { GPU_SETTLE_SECONDS: "600" } });
const range = (length: number) => Array.from({ length }, (_, i) => i);

test("a gang of 8 cards costs at most 15 writes, its pods included", { timeout: 300_000 }, async () => {
  const { nodes, gangs } = { nodes: 8, gangs: 40 };
  const pool = await Pool.open(cluster);
  await Promise.all(range(nodes).map(() => pool.addNode(8)));
  await cluster.settled();
  const before = await cluster.writes();

  const pod = { nodeSelector: { pool: pool.label } };
  const clusters = cluster.kube.client(RayCluster);
  const deletions = new Map<string, Promise<unknown>>();
  const { cache } = cluster.sandbox.simulated.pods;
  cache.listen((_, after) => {
    const name = after?.metadata.labels?.["ray.io/cluster"] ?? "";
    const running = cache.list({ matchLabels: { "ray.io/cluster": name } }).filter(isPodReady);
    if (running.length === 3 && !deletions.has(name)) deletions.set(name, clusters.delete(pool.ref(name)));
  });
  await inParallel(range(gangs), 4, (i) =>
    rayCluster(`gang${i}`).head({ pod }).workers("w", 2, { gpus: 4, pod }).create(cluster.kube, pool.namespace),
  );
  await waitFor("every gang to run", () => deletions.size === gangs, { timeoutMs: 240_000 });
  await Promise.all(deletions.values());
  await expect.poll(() => cluster.pods(pool.namespace)).toEqual([]);
  await cluster.settled();
  expect(((await cluster.writes()) - before) / gangs).toBeLessThanOrEqual(15);
});

test("a gang of 3,500 pods with shares of 8 cards each is stored, and read by the next leader", {
  timeout: 300_000,
}, async () => {
  const pool = await Pool.open(cluster, { startTimeoutSeconds: 3600 });
  await inParallel(range(35), 8, (n) => {
    const cards = range(8).map((index) => ({
      id: `GPU-${randomUUID()}`,
      index,
      count: 100,
      devmem: 80_000,
      devcore: 100,
      health: true,
    }));
    const annotations = { "hami.io/node-nvidia-register": JSON.stringify(cards) };
    const name = `ip-10-0-100-${n}.eu-central-1.compute.internal`;
    return cluster.sandbox.simulated.add({
      name,
      annotations,
      labels: { pool: pool.label },
      allocatable: { "nvidia.com/gpu": "800" },
    });
  });
  const shape = shapeOf(
    readPodTemplate(pool.template({ gpus: { "nvidia.com/gpu": 8, "nvidia.com/gpumem": 800 } }), ""),
    "",
  );
  const submit = (name: string, count: number) =>
    cluster.kube
      .client(GpuClaim)
      .create({ metadata: pool.ref(name), spec: { gang: name, groups: [{ name: "w", count, shape }] } });

  await submit("large", 3500);
  const claim = await cluster.until(GpuClaim, pool.ref("large"), ({ status }) => status?.granted, 120_000);
  expect([claim.status?.members, unpacked(claim).status?.members?.length]).toEqual([undefined, 3500]);
  await cluster.restart("gpu");
  await submit("one-more", 1);
  await cluster.until(GpuClaim, pool.ref("one-more"), ({ status }) => status?.lifecycle?.reason === "NoRoom");
});
