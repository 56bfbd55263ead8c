// Departments, models and topology through the service. Simulated nodes stand in for the machines.
import { GpuQueue, isTrue, Node } from "@remuda/core/resources";
import { beforeAll, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { Pool } from "../../../support/gpu.ts";
import { crdsWithGang, runGangs } from "../../../support/gpu-gang.ts";

const cluster = useCluster({ services: ["watcher", "gpu"], nodes: [], crds: crdsWithGang });
const RACK = "cloud.google.com/gce-topology-subblock";
const inOneRack = { "kueue.x-k8s.io/podset-required-topology": RACK };

beforeAll(() => runGangs(cluster.sandbox));

const nodesOf = async (pool: Pool, gang: string) => (await pool.pods(gang)).map(({ spec }) => spec.nodeName!);

async function racksOf(pool: Pool, gang: string) {
  const nodes = await Promise.all((await nodesOf(pool, gang)).map((name) => cluster.get(Node, { name })));
  return nodes.map((node) => node?.metadata.labels?.[RACK]);
}

test.concurrent("a workload takes the model that has quota left, and an edit of the quota counts at once", async ({
  expect,
}) => {
  const pool = await Pool.open(cluster, { models: [{ model: "H100", limit: 2 }] });
  const h100 = await pool.addNode(4, { labels: { "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3" } });
  const t4 = await pool.addNode(2, { labels: { "cloud.google.com/gke-accelerator": "nvidia-tesla-t4" } });
  const onH100 = { gpus: 2, annotations: { "nvidia.com/use-gputype": "H100" } };
  await pool.run("first", onH100);
  await pool.run("either", { gpus: 2 });
  await pool.submit("third", onH100);
  expect((await pool.waiting("third", "QuotaInUse")).message).toContain("H100");

  await pool.setQueue({ models: [{ model: "H100", limit: 4 }] });
  await pool.running("third");
  expect(await Promise.all(["first", "either", "third"].map((gang) => nodesOf(pool, gang)))).toEqual([
    [h100],
    [t4],
    [h100],
  ]);
});

test.concurrent("a department's limit binds its teams together, and its loss stops no work", async ({ expect }) => {
  const queues = cluster.kube.client(GpuQueue);
  await queues.create({ metadata: { name: "department" }, spec: { limit: 4 } });
  const vision = await Pool.open(cluster, { parent: "department" });
  const speech = await vision.neighbour({ parent: "department" });
  await vision.addNode(8);
  await vision.run("large", { gpus: 3 });
  await speech.submit("small", { gpus: 2 });
  expect((await speech.waiting("small", "QuotaInUse")).message).toContain("queue department's limit of 4");

  const running = await vision.uids();
  await queues.delete({ name: "department" });
  await speech.running("small");
  const { status } = await cluster.until(
    GpuQueue,
    { name: vision.namespace },
    (queue) => !isTrue(queue.status?.conditions, "Ready"),
  );
  expect([status?.conditions?.[0]?.reason, await vision.uids()]).toEqual(["ParentNotFound", running]);
});

test.concurrent("a gang gets one rack unasked, waits for one if it must, and preempts within one", async ({
  expect,
}) => {
  const pool = await Pool.open(cluster);
  for (const rack of ["a", "b", "a", "b", "c", "d"]) await pool.addNode(2, { labels: { [RACK]: rack } });
  await pool.run("first", { count: 2, gpus: 2 });
  await pool.run("second", { count: 2, gpus: 2 });
  const racks = [await racksOf(pool, "first"), await racksOf(pool, "second")];
  expect(racks.toSorted((a, b) => a[0]!.localeCompare(b[0]!))).toEqual([
    ["a", "a"],
    ["b", "b"],
  ]);

  await pool.submit("strict", { count: 2, gpus: 2, annotations: inOneRack });
  expect((await pool.waiting("strict", "NoRoom")).message).toContain(RACK);
  await pool.remove("strict");

  await pool.run("urgent", { count: 2, gpus: 2, annotations: inOneRack, priority: "high" });
  expect(racks).toContainEqual(await racksOf(pool, "urgent"));
  const preemptions = await Promise.all(
    ["first", "second"].map(async (gang) => (await pool.lifecycle(gang))?.counts?.preempted ?? 0),
  );
  expect(preemptions.toSorted((a, b) => a - b)).toEqual([0, 1]);
});
