import { ask, gpuWhy } from "@remuda/core/events";
import { GANG_MEMBER, GpuClaim, GpuDevice, GpuQueue, isDeleting, Node, Pod } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { hamiNode, ledgerProblems, Pool } from "../../support/gpu.ts";
import { crdsWithGang, runGangs } from "../../support/gpu-gang.ts";

const cluster = useCluster({ services: ["watcher", "gpu"], nodes: [], crds: crdsWithGang });
const LINGERS = "test.remuda.dev/lingers";
const STALLS = "test.remuda.dev/stalls";
const LOCK = "hami.io/mutex.lock";
const stalling = new Set<string | undefined>();
const lingering = new Set<string | undefined>();
const lowered: string[] = [];

beforeAll(async () => {
  await runGangs(cluster.sandbox);
  const { simulated } = cluster.sandbox;
  simulated.lingers = ({ metadata }) => lingering.has(metadata.namespace) && LINGERS in (metadata.annotations ?? {});
  simulated.onArrival = ({ metadata, spec }) =>
    stalling.has(spec.nodeName) || metadata.annotations?.[STALLS] ? "pending" : "ready";
});

const patchNode = (name: string, patch: object) => cluster.kube.client(Node).patch({ name }, patch);
const pods = () => cluster.kube.client(Pod);
const isRunning = (pod: Pod) => pod.status?.phase === "Running";
const allocated = (pod: Pod) => pod.metadata.annotations?.["hami.io/vgpu-devices-allocated"];
const half = { "nvidia.com/gpumem-percentage": 50 };

/** Runs a gang whose pods stay Terminating until the returned function is called. */
async function runLingering(pool: Pool, name: string, options: object) {
  lingering.add(pool.namespace);
  await pool.run(name, { ...options, annotations: { [LINGERS]: "" } });
  return () => {
    lingering.delete(pool.namespace);
    cluster.sandbox.simulated.review();
  };
}

test.concurrent("the example in gpus.md goes as it says", async ({ expect }) => {
  const vision = await Pool.open(cluster, { guaranteed: 4, limit: 8 });
  const speech = await vision.neighbour({ guaranteed: 4, limit: 8 });
  await vision.addNode(8);
  const expectUse = async (...used: number[]) => {
    for (const [i, { namespace: name }] of [vision, speech].entries())
      await cluster.until(GpuQueue, { name }, ({ status }) => status?.used === used[i]);
  };
  await vision.run("first", { gpus: 4 });
  await expectUse(4, 0);
  const admitted = Date.parse((await vision.claim("first")).status!.lifecycle!.since);
  await waitFor("the next second, as times are stored in whole seconds", () => Date.now() >= admitted + 1000);
  await vision.run("second", { gpus: 4 });
  await vision.submit("third", { gpus: 2 });
  await vision.waiting("third", "QuotaInUse");
  await expectUse(8, 0);
  await speech.run("urgent", { gpus: 4 });
  await expectUse(4, 4);
  expect([(await vision.pods("first")).length, await vision.pods("second")]).toEqual([1, []]);
  await speech.remove("urgent");
  await vision.running("second");
  await expectUse(8, 0);
  expect(await vision.pods("third")).toEqual([]);
});

describe.concurrent("inventory", () => {
  test("a device shows its card and its users, follows its node and goes with it", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(2, { hami: true });
    const name = `gpu-${node}-1`;
    await pool.run("a", {
      gpus: { "nvidia.com/gpumem": 6000, "nvidia.com/gpucores": 30 },
      annotations: { "nvidia.com/use-gpuuuid": `GPU-${node}-1` },
    });
    const { status } = await cluster.until(GpuDevice, { name }, (device) => device.status?.pods);
    expect(status).toMatchObject({
      nodeName: node,
      uuid: `GPU-${node}-1`,
      index: 1,
      vendor: "NVIDIA",
      devName: "NVIDIA A10",
      vram: 24_000,
      vramUsed: 6000,
      used: 0.3,
      state: "Healthy",
    });
    expect(status?.pods).toEqual([
      { name: `${pool.namespace}/a-w-0`, memReq: 6000, memPercentageReq: 25, coresReq: 30 },
    ]);
    expect(await cluster.sandbox.kubectl(["get", "gpudevices", name])).toMatch(
      new RegExp(`24000 +6000 .* ${pool.namespace}/a `),
    );
    expect((await pool.pods())[0]?.metadata.labels).toHaveProperty([`gpustack.llmos.ai/${name}`], "true");
    expect((await cluster.get(Node, { name: node }))?.metadata.labels).toHaveProperty(["llmos.ai/gpu-node"], "true");

    await pool.remove("a");
    await cluster.until(GpuDevice, { name }, (device) => !device.status?.vramUsed && !device.status?.pods);
    await cluster.sandbox.simulated.setReady(node, false);
    await cluster.until(GpuDevice, { name }, (device) => device.status?.state === "Offline");
    await cluster.sandbox.simulated.setReady(node, true);
    await cluster.until(GpuDevice, { name }, (device) => device.status?.state === "Healthy");
    await cluster.kube.client(Node).delete({ name: node });
    await expect
      .poll(() => cluster.eventTypes({ kind: "GPUDevice", name }))
      .toEqual(["added", "unhealthy", "healthy", "removed"]);
  });

  test("a malformed annotation closes its own node, is reported, and stops nothing", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const bad = await pool.addNode(2, { hami: true });
    await pool.run("before");
    const good = await pool.addNode(1, { hami: true });
    await patchNode(bad, { metadata: { annotations: { "hami.io/node-nvidia-register": "GPU-1,ten" } } });
    await expect
      .poll(() => cluster.warnings("default"))
      .toContain("MalformedInventory: hami.io/node-nvidia-register, card 0: has 2 fields, and needs 7 or 9");
    await pool.run("after");
    expect((await pool.pods()).map(({ spec }) => spec.nodeName)).toEqual([good, bad]);

    await patchNode(bad, { metadata: { annotations: hamiNode(bad, 2).annotations } });
    await pool.run("mended");
  });

  test("cards under DRA and Volcano are listed with the users that Remuda did not book", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const dra = await pool.addNode(0);
    await cluster.sandbox.apply(
      `
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: ${dra}}
spec:
  driver: gpu.nvidia.com
  nodeName: ${dra}
  pool: {name: ${dra}, generation: 1, resourceSliceCount: 1}
  devices: [{name: gpu-0, capacity: {memory: {value: 23028Mi}}, attributes: {type: {string: gpu}, uuid: {string: GPU-${dra}}, productName: {string: NVIDIA A10}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: card}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}`,
      pool.namespace,
    );
    const results = [{ request: "gpu", driver: "gpu.nvidia.com", pool: dra, device: "gpu-0" }];
    const patch = JSON.stringify({ status: { allocation: { devices: { results } } } });
    await cluster.sandbox.kubectl([
      "-n",
      pool.namespace,
      "patch",
      "resourceclaim",
      "card",
      "--subresource=status",
      "--type=merge",
      "-p",
      patch,
    ]);
    const { status } = await cluster.until(GpuDevice, { name: `gpu-${dra}` }, (device) => device.status?.used);
    expect(status).toMatchObject({ source: "DRA", vram: 23_028, vramUsed: 23_028, usedBy: `${pool.namespace}/card` });

    const volcano = await pool.addNode(0, {
      annotations: { "volcano.sh/node-vgpu-register": `GPU-v${dra},10,23028,NVIDIA-NVIDIA A10,true,hami-core:` },
    });
    await pool.bare("theirs", {
      gpus: { "volcano.sh/vgpu-number": 1 },
      annotations: { "volcano.sh/vgpu-ids-new": `GPU-v${dra},NVIDIA,3000,0:;`, [STALLS]: "1" },
      spec: { nodeName: volcano },
    });
    await cluster.until(GpuDevice, { name: `gpu-v${dra}` }, (device) => device.status?.vramUsed === 3000);
    await pool.submit("ours");
    expect((await pool.waiting("ours", "NeverFits")).message).toContain("no node offers its GPUs as w asks for them");
  });
});

describe.concurrent("queues", () => {
  test("a gang waits with no pods, says why, and starts whole when the cards come free", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 16 });
    const nodes = [
      await pool.addNode(8, { gpuModel: "NVIDIA-A100" }),
      await pool.addNode(8, { gpuModel: "NVIDIA-A100" }),
    ];
    await pool.run("first", {
      count: 2,
      gpus: 3,
      spec: {
        hostNetwork: true,
        containers: [
          { name: "main", image: "x", ports: [{ containerPort: 80 }], resources: { limits: { "nvidia.com/gpu": 3 } } },
        ],
      },
    });
    await pool.submit(
      "large",
      { name: "head", gpus: 0 },
      { gpus: 8, annotations: { "nvidia.com/use-gputype": "A100" } },
    );
    expect(await pool.waiting("large", "NoRoom")).toMatchObject({
      phase: "Queued",
      message: "no node has 8 free A100",
      gpus: 8,
      queue: pool.namespace,
    });
    expect(await pool.pods("large")).toEqual([]);

    const { metadata } = await pool.claim("large");
    expect(await ask(cluster.bus, gpuWhy, { namespace: pool.namespace, name: metadata.name })).toMatchObject({
      position: 1,
      queue: { used: 6, limit: 16 },
      groups: [{ name: "head" }, { name: "w", gpusPerPod: 8, bestNode: { freeGpus: 5 } }],
    });
    await cluster.until(
      GpuQueue,
      { name: pool.namespace },
      ({ status }) => status?.used === 6 && status.waitingGpus === 8,
    );

    await pool.remove("first");
    await pool.running("large");
    expect(nodes).toEqual(expect.arrayContaining((await pool.pods("large")).map(({ spec }) => spec.nodeName)));
    await pool.remove("large");
    const events = async () =>
      (await cluster.events({ kind: "GpuClaim", ...pool.ref(metadata.name) })).map(({ data }) => [
        data.type,
        data.gpus,
        data.queue,
      ]);
    await expect.poll(events).toEqual([
      ["admitted", 8, pool.namespace],
      ["released", 8, pool.namespace],
    ]);
  });

  test("pods that are not ours are counted, for cards and for CPU, and never evicted", async ({ expect }) => {
    const pool = await Pool.open(cluster, null);
    const node = await pool.addNode(2, { allocatable: { cpu: "8" } });
    await pool.run("unmanaged", { cpu: "6" });
    const before = await pool.uids();
    await pool.setQueue({});
    await pool.submit("cards", { gpus: 2, priority: "high" });
    await pool.submit("cpu", { cpu: "4", priority: "high" });
    expect((await pool.waiting("cards", "NoRoom")).message).toBe("no node has 2 free GPUs");
    expect((await pool.waiting("cpu", "NoRoom")).message).toBe("no node with 1 free GPU has 4 CPU free");
    await pool.run("fits", { cpu: "2" });
    expect(await pool.uids("unmanaged")).toEqual(before);
    await expect
      .poll(async () => (await pool.devices(node)).map(({ status }) => status?.pods?.[0]?.unbooked))
      .toEqual([undefined, true]);
  });

  test("lowering a limit or deleting the queue stops nothing and strands nothing", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 2 });
    lowered.push(pool.namespace);
    await pool.addNode(4);
    await pool.run("runs", { gpus: 2 });
    await pool.submit("waits", { gpus: 2 });
    await pool.waiting("waits", "QuotaInUse");
    const before = await pool.uids();
    await pool.setQueue({ limit: 1 });
    expect((await pool.waiting("waits", "AboveLimit")).message).toBe(
      `it needs 2 GPUs, and queue ${pool.namespace} has a limit of 1`,
    );
    await cluster.kube.client(GpuQueue).delete({ name: pool.namespace });
    await pool.running("waits");
    expect(await pool.uids("runs")).toEqual(before);
  });

  test("a queue that leaves placement to kube-scheduler admits with no node but HAMi's", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 2, placement: "Scheduler" });
    const hami = await pool.addNode(4, { hami: true });
    await pool.submit("first", { count: 2 });
    await cluster.until(
      Pod,
      pool.ref("first-w-1"),
      ({ status }) => status?.conditions?.[0]?.reason === "Unschedulable",
    );
    await pool.submit("second");
    await pool.waiting("second", "QuotaInUse");
    const stock = await pool.addNode(4);
    await pool.running("first");
    for (const { spec } of await pool.pods()) {
      const [term] = spec.affinity!.nodeAffinity!.requiredDuringSchedulingIgnoredDuringExecution!.nodeSelectorTerms;
      expect(term?.matchFields?.filter(({ operator }) => operator !== "NotIn")).toEqual([]);
      expect(term?.matchFields).toContainEqual({ key: "metadata.name", operator: "NotIn", values: [hami] });
      expect(spec.nodeName).toBe(stock);
    }
  });

  test("an elastic gang starts at its minimum, grows as cards come free, and gives back what it drops", async ({
    expect,
  }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(4);
    await pool.run("other", { gpus: 2 });
    await pool.submit("elastic", { count: 4, minCount: 1 });
    await expect.poll(() => pool.uids("elastic")).toHaveLength(2);
    const first = await pool.uids("elastic");
    await pool.remove("other");
    await expect.poll(async () => (await pool.pods("elastic")).filter(isRunning)).toHaveLength(4);
    await pool.submit("elastic", { count: 2, minCount: 1 });
    await pool.run("next", { gpus: 2 });
    expect(await pool.uids("elastic")).toEqual(first);
  });

  test("a gang that does not reach its nodes in time is rolled back whole, and tries other nodes", async ({
    expect,
  }) => {
    const pool = await Pool.open(cluster, { startTimeoutSeconds: 8 });
    const [bad, good] = [await pool.addNode(1), await pool.addNode(1)];
    stalling.add(bad);
    await pool.submit("gang", { count: 2 });
    await pool.claim("gang", ({ status }) => status?.members);
    const spare = await pool.addNode(1);
    const { status } = await pool.claim("gang", (claim) => claim.status?.eviction);
    expect(status).toMatchObject({ eviction: { reason: "StartFailed" }, avoid: [bad] });
    expect((await pool.running("gang")).counts?.preempted).toBeUndefined();
    expect((await pool.pods()).map(({ spec }) => spec.nodeName ?? "").sort()).toEqual([good, spare]);
  });

  test("a pod lost with its node is booked again elsewhere, and the rest keep running", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await Promise.all([pool.addNode(1), pool.addNode(1)]);
    await pool.run("gang", { count: 2 });
    const [lost, kept] = await pool.pods();
    const spare = await pool.addNode(1);
    await cluster.kube.client(Node).delete({ name: lost!.spec.nodeName! });
    await pods().delete(lost!.metadata, { gracePeriodSeconds: 0 });
    await cluster.until(Pod, lost!.metadata, (pod) => isRunning(pod) && pod.spec.nodeName === spare);
    expect(await pool.uids()).toContain(kept!.metadata.uid);
  });

  test("a claim deleted by hand is made anew, and its gang starts again", async () => {
    const pool = await Pool.open(cluster);
    await pool.addNode(1);
    await pool.run("gang");
    const [before] = await pool.uids();
    await cluster.kube.client(GpuClaim).delete((await pool.claim("gang")).metadata);
    await cluster.until(Pod, pool.ref("gang-w-0"), (pod) => isRunning(pod) && pod.metadata.uid !== before);
  });
});

describe.concurrent("faults that other schedulers have had", () => {
  test("sixteen half-card pods sent at once to eight cards end two to a card", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(8, { hami: true });
    const names = Array.from({ length: 16 }, (_, i) => `half${i}`);
    await Promise.all(names.map((name) => pool.run(name, { gpus: half })));
    const cards = (await pool.pods()).map(allocated);
    expect([...new Set(cards)].map((card) => cards.filter((each) => each === card).length)).toEqual(Array(8).fill(2));
  });

  test("the node lock lets one pod through at a time, and passes on as soon as its pod is gone", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(2, { hami: true });
    await pool.submit("stuck", { annotations: { [STALLS]: "1" } });
    await cluster.until(Pod, pool.ref("stuck-w-0"), ({ spec }) => spec.nodeName);
    await pool.submit("next");
    await pool.claim("next", ({ status }) => status?.members?.[0]?.pod);
    expect((await cluster.get(Node, { name: node }))?.metadata.annotations?.[LOCK]).toMatch(/Z,gpu-\w+,stuck-w-0$/);
    expect((await pool.pods("next"))[0]?.spec.schedulingGates).toHaveLength(1);
    await pool.remove("stuck");
    await pool.running("next");

    await patchNode(node, {
      metadata: { annotations: { [LOCK]: `${new Date().toISOString()},${pool.namespace},long-gone` } },
    });
    await pool.run("last");
  });

  test("init containers run in turn, so only the largest is booked", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(1, { hami: true });
    const init = (name: string) => ({ name, image: "x", resources: { limits: { "nvidia.com/gpumem": 10_000 } } });
    await pool.run("gang", {
      gpus: { "nvidia.com/gpumem": 2000 },
      spec: { initContainers: ["a", "b", "c"].map(init) },
    });
    expect(allocated((await pool.pods())[0]!)).toBe(
      `${`GPU-${node}-0,NVIDIA,10000,0:;`.repeat(3)}GPU-${node}-0,NVIDIA,2000,0:;`,
    );
    await expect.poll(async () => (await pool.devices(node))[0]?.status?.vramUsed).toBe(10_000);
  });

  test("memory written with a unit is refused, with the right form", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.submit("gang", { gpus: { "nvidia.com/gpumem": "16Gi" } });
    expect((await pool.waiting("gang", "InvalidSpec")).message).toBe(
      'spec.groups[0].template.spec.containers[0].resources.limits[nvidia.com/gpumem]: "16Gi" must be a whole number of MiB with no unit, such as 16384 for 16Gi',
    );
  });

  test("neither cards nor quota are handed on while the last holder's pods are terminating", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 1 });
    const rival = await pool.neighbour();
    await pool.addNode(1, { labels: { place: "a" } });
    await pool.addNode(1, { labels: { place: "b" } });
    const on = (place: string) => ({ spec: { nodeSelector: { pool: pool.label, place } } });
    const stop = await runLingering(pool, "old", on("a"));
    await pool.remove("old");
    await cluster.until(Pod, pool.ref("old-w-0"), isDeleting);
    await expect.poll(() => cluster.list(GpuClaim, pool.namespace)).toEqual([]);

    await Promise.all([pool.submit("quota", on("b")), rival.submit("card", on("a"))]);
    await Promise.all([pool.waiting("quota", "QuotaInUse"), rival.waiting("card", "NoRoom")]);
    stop();
    await Promise.all([pool.running("quota"), rival.running("card")]);
  });

  test("nobody is evicted for a pod that would still fit nowhere, and it blocks nobody", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await Promise.all([pool.addNode(4), pool.addNode(4), pool.addNode(4)]);
    await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map((i) => pool.run(`small${i}`)));
    const before = await pool.uids();
    await pool.submit("large", { gpus: 8, priority: "high" });
    expect((await pool.waiting("large", "NeverFits")).message).toBe(
      "it would not fit even if nothing else ran: no node has 8 GPUs",
    );
    await pool.run("tail", { gpus: 2 });
    expect(await pool.uids()).toEqual(expect.arrayContaining(before));
  });

  test("freed cards go to the preemptor and not back to the victim, after one eviction", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    const stop = await runLingering(pool, "victim", {});
    await pool.submit("urgent", { gpus: 2, priority: "high" });
    await pool.waiting("urgent", "Preempting");
    expect((await pool.waiting("victim", "Preempted")).message).toBe(
      `preempted by Gang ${pool.namespace}/urgent, which has a higher priority`,
    );
    await pool.submit("sly");
    await pool.waiting("sly", "HeldForAnother");
    stop();
    await pool.running("urgent");
    await pool.claim("victim", ({ status }) => status?.lifecycle?.phase === "Queued");
    await pool.remove("urgent");
    expect((await pool.running("victim")).counts).toMatchObject({ preempted: 1, admitted: 2 });
    const { name } = (await pool.claim("victim")).metadata;
    await expect
      .poll(() => cluster.eventTypes({ kind: "GpuClaim", ...pool.ref(name) }))
      .toEqual(["admitted", "preempted", "released", "admitted"]);
  });

  test("the replacement for a deleted pod takes over its booking, ahead of the queue", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    await pool.run("gang", { count: 2, step: 1 });
    await pool.submit("waits");
    await pool.waiting("waits", "NoRoom");
    const [old] = await pool.pods();
    await pods().delete(old!.metadata);
    const heir = await cluster.until(
      Pod,
      old!.metadata,
      (pod) => isRunning(pod) && pod.metadata.uid !== old!.metadata.uid,
    );
    expect(heir.metadata.annotations?.[GANG_MEMBER]).toBe(old!.metadata.annotations?.[GANG_MEMBER]);
    expect(await pool.pods("waits")).toEqual([]);
  });

  test("a guarantee is taken back from a borrower by evicting one whole gang", async ({ expect }) => {
    const owner = await Pool.open(cluster, { guaranteed: 2 });
    const borrower = await owner.neighbour({ guaranteed: 2 });
    await owner.addNode(4);
    await borrower.run("older", { count: 2 });
    await borrower.run("newer", { count: 2 });
    await owner.run("rightful");
    const phases = await Promise.all(
      ["older", "newer"].map(
        async (name) => `${(await borrower.lifecycle(name))?.phase} ${(await borrower.pods(name)).length}`,
      ),
    );
    expect(phases.sort()).toEqual(["Queued 0", "Running 2"]);
  });
});

describe("the ledger as a whole", () => {
  test("cards whose pods went while nobody was watching are freed", async () => {
    const pool = await Pool.open(cluster);
    await pool.addNode(8);
    await pool.run("gone", { gpus: 8 });
    await Promise.all([cluster.stop("gpu"), cluster.stop("watcher")]);
    await pool.remove("gone");
    await waitFor("the pod to go", async () => (await cluster.pods(pool.namespace)).length === 0);
    await cluster.start("watcher", "gpu");
    await pool.run("next", { gpus: 8 });
  });

  test("settles with nothing overbooked or leaked, and then causes no writes", async ({ expect }) => {
    await expect.poll(() => ledgerProblems(cluster.kube, { settled: true, lowered })).toEqual([]);
    await cluster.settled();
  });

  test("the checker sees a card that is booked twice", async ({ expect }) => {
    await cluster.stop("gpu");
    const claim = (await cluster.list(GpuClaim)).find(({ status }) => status?.members?.[0]?.cards?.length === 8)!;
    const [member] = claim.status!.members!;
    const members = [member!, { ...member!, id: "intruder" }];
    await cluster.kube.client(GpuClaim).updateStatus(claim, { ...claim.status, members });
    expect(await ledgerProblems(cluster.kube, { settled: true, lowered })).toEqual(
      expect.arrayContaining([expect.stringContaining("is overbooked"), expect.stringContaining("has no hold")]),
    );
  });
});
