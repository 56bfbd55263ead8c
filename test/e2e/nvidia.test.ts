// With `--update`, it rewrites the recordings that the other tests take their nodes from.

import { GANG_MEMBER, Node, Pod, ResourceClaim } from "@remuda/core/resources";
import { IMAGES, projectFile, whyNoRealNode } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { gpuLimits, ledgerProblems, type PodOptions, Pool, webhookReady } from "../support/gpu.ts";
import { crdsWithGang, runGangs } from "../support/gpu-gang.ts";
import { MockGpuNode, noNvidia, SETTINGS } from "../support/nvidia.ts";
import { describeUnless } from "../support/prerequisites.ts";

describeUnless(noNvidia || (await whyNoRealNode()), "NVIDIA's and HAMi's real node software, on the mock NVML", () => {
  const cluster = useCluster({ nodes: { real: true, count: 3 }, services: ["watcher"], crds: crdsWithGang });

  beforeAll(async () => {
    const settings = await cluster.sandbox.prepareWebhook();
    const gpu = await cluster.spawn("gpu", settings);
    await Promise.all([runGangs(cluster.sandbox), gpu.ready()]);
    await webhookReady(cluster, (await Pool.open(cluster)).namespace);
  });

  async function nodeWith(index: number, profile: string) {
    const mock = await MockGpuNode.on(cluster, cluster.sandbox.realNodes[index]!, profile);
    return { mock, pool: await Pool.open(cluster, {}, mock.node.name) };
  }

  /** A pod that prints its environment, and stays. */
  function printing(gpus: PodOptions["gpus"], resources: object = {}) {
    const command = ["sh", "-c", "env; echo END=1; trap exit TERM; sleep 900 & wait"];
    return { name: "main", image: IMAGES.busybox, command, resources: { limits: gpuLimits(gpus), ...resources } };
  }
  const asking = (gpus: PodOptions["gpus"]) => ({ spec: { containers: [printing(gpus)] } });

  async function environmentOf(pool: Pool, pod: string, container = "main"): Promise<Record<string, string>> {
    const log = () => cluster.sandbox.podLog(pool.ref(pod), container);
    await expect.poll(log).toContain("END=1");
    return Object.fromEntries([...(await log()).matchAll(/^(\w+)=(.*)$/gm)].map((line) => line.slice(1)));
  }

  const cardsOf = async (pool: Pool) => (await pool.devices(pool.label)).flatMap(({ status }) => status ?? []);
  const count = async (pool: Pool, state: string) =>
    (await cardsOf(pool)).filter((card) => card.state === state).length;

  async function matchesRecording(name: string, recorded: unknown) {
    const file = projectFile(`services/gpu/src/devices/recorded/${name}.json`);
    await expect(`${JSON.stringify(recorded, null, 2)}\n`).toMatchFileSnapshot(file);
  }

  async function record(name: string, { node }: MockGpuNode) {
    const { metadata, status } = (await cluster.get(Node, node))!;
    const theirs = (entries: object = {}) =>
      Object.fromEntries(Object.entries(entries).filter(([key]) => /^(nvidia\.com\/|hami\.io\/node-nvidia)/.test(key)));
    const [labels, annotations] = [theirs(metadata.labels), theirs(metadata.annotations)];
    // HAMi lists the cards in any order.
    const byId = (a: { id: string }, b: { id: string }) => a.id.localeCompare(b.id);
    for (const key of Object.keys(annotations))
      annotations[key] = JSON.stringify(JSON.parse(annotations[key]).sort(byId));
    const [capacity, allocatable] = [theirs(status?.capacity), theirs(status?.allocatable)];
    await matchesRecording(name, { labels, annotations, capacity, allocatable });
  }

  test("the stock plugin's cards are booked through a restart, a broken card and time slicing", async () => {
    const { mock, pool } = await nodeWith(0, "h100");
    const plugin = "exec nvidia-device-plugin --device-discovery-strategy=nvml";
    await mock.start("plugin", plugin);
    await mock.discoverFeatures();
    await mock.offers("nvidia.com/gpu", 8);
    await record("stock", mock);
    const h100 = { source: "Stock", state: "Healthy", vram: 81_920, cudaCores: 16_896 };
    await expect.poll(() => cardsOf(pool)).toMatchObject(Array.from({ length: 8 }, () => h100));

    await pool.run("pair", { count: 2, ...asking(3), annotations: { "nvidia.com/use-gputype": "H100 80GB" } });
    const given = await Promise.all(["pair-w-0", "pair-w-1"].map((pod) => environmentOf(pool, pod)));
    expect(new Set(given.flatMap((env) => env.NVIDIA_VISIBLE_DEVICES!.split(","))).size).toBe(6);
    await pool.submit("third", asking(3));
    await pool.waiting("third", "NoRoom");
    await pool.remove("third");

    const before = await pool.uids("pair");
    await mock.stop("plugin");
    await mock.offers("nvidia.com/gpu", 0);
    await record("stock-stopped", mock);
    await expect.poll(() => count(pool, "Unknown")).toBe(8);
    await pool.submit("later", asking(1));
    await mock.start("plugin", plugin);
    await pool.running("later");
    expect(await pool.uids("pair")).toEqual(before);
    expect(await cluster.eventTypes({ kind: "GPUDevice" })).not.toContain("unhealthy");
    await Promise.all([pool.remove("pair"), pool.remove("later")]);

    const failure = { mode: "ecc_uncorrectable", xid: { code: 79 } };
    mock.write("overrides.yaml", { devices: { 5: { failure } } });
    await mock.offers("nvidia.com/gpu", 7);
    await record("stock-broken-card", mock);
    await expect.poll(() => count(pool, "Unhealthy")).toBe(1);
    await pool.run("rest", asking(7));
    expect((await environmentOf(pool, "rest-w-0")).NVIDIA_VISIBLE_DEVICES).not.toMatch(/5(,|$)/);
    await pool.remove("rest");

    mock.write("overrides.yaml", {});
    for (const [resource, renameByDefault] of [
      ["nvidia.com/gpu", false],
      ["nvidia.com/gpu.shared", true],
    ] as const) {
      await expect.poll(() => cluster.pods(pool.namespace)).toEqual([]);
      await mock.stop("plugin");
      const timeSlicing = { renameByDefault, resources: [{ name: "nvidia.com/gpu", replicas: 4 }] };
      mock.write("sharing.yaml", { version: "v1", sharing: { timeSlicing } });
      await mock.start("plugin", `${plugin} --config-file=${SETTINGS}/sharing.yaml`);
      await mock.discoverFeatures(`--config-file=${SETTINGS}/sharing.yaml`);
      await mock.offers(resource, 32);
      await record(renameByDefault ? "stock-renamed-slices" : "stock-time-slices", mock);
      // Well within the five minutes for which the kubelet keeps a withdrawn resource's capacity.
      const states = async () => (await cardsOf(pool)).map(({ state }) => state);
      await expect.poll(states, { timeout: 90_000 }).toEqual(Array(8).fill("Healthy"));
      const name = renameByDefault ? "renamed" : "sliced";
      await pool.run(name, { count: 2, ...asking({ [resource]: 1 }) });
      expect((await pool.lifecycle(name))?.gpus).toBe(0.5);
      await pool.remove(name);
    }
  });

  test("HAMi's plugin gives each container the cards and the share that were booked for it", async () => {
    const { mock, pool } = await nodeWith(1, "a100");
    const nvidia = {
      resourceCountName: "nvidia.com/gpu",
      deviceSplitCount: 10,
      deviceMemoryScaling: 1,
      deviceCoreScaling: 1,
      libCudaLogLevel: "1",
    };
    mock.write("hami.yaml", { nvidia });
    // The limiter is not built, since the mock runs no CUDA. Containers are given empty files in its place.
    const script = `mkdir -p /var/lib/hami/vgpu; touch /var/lib/hami/vgpu/{libvgpu.so,ld.so.preload}
      exec hami-device-plugin --config-file=${SETTINGS}/hami.yaml --device-discovery-strategy=nvml`;
    await mock.start("plugin", script, { HOOK_PATH: "/var/lib/hami" });
    await mock.offers("nvidia.com/gpu", 80);
    const a100 = { source: "HAMi", state: "Healthy", vram: 40_960, devName: "NVIDIA A100-SXM4-40GB", cudaCores: 6912 };
    await expect.poll(() => cardsOf(pool)).toMatchObject(Array.from({ length: 8 }, () => a100));
    await record("hami", mock);

    const chosen = (await cardsOf(pool))[3]!.uuid!;
    const share = (memory: number, cores = 0, count = 1) => ({
      "nvidia.com/gpu": count,
      "nvidia.com/gpumem": memory,
      "nvidia.com/gpucores": cores,
    });
    const staged = {
      initContainers: [
        { name: "plain", image: IMAGES.busybox, command: ["true"] },
        { ...printing(share(9000)), name: "load", command: ["sh", "-c", "env; echo END=1"] },
      ],
      containers: [printing(share(4000, 10)), { ...printing(share(1000)), name: "side" }],
    };
    await Promise.all([
      pool.run("whole", asking(1)),
      pool.run("pair", asking(share(2000, 20, 2))),
      pool.run("gang", { count: 2, ...asking(share(3000, 30)) }),
      pool.run("chosen", {
        ...asking({ "nvidia.com/gpumem-percentage": 25, "nvidia.com/priority": 0 }),
        annotations: { "nvidia.com/use-gpuuuid": chosen },
      }),
      pool.run("staged", { spec: staged }),
      pool.bare("plain", asking(share(5000))),
    ]);
    await cluster.until(Pod, pool.ref("plain"), ({ status }) => status?.phase === "Running");
    await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);

    const cards = await cardsOf(pool);
    for (const [pod, container, heldMiB, memory, cores] of [
      ["whole-w-0", "main", 40_960, "40960m", "100"],
      ["pair-w-0", "main", 2000, "2000m", "20"],
      ["gang-w-0", "main", 3000, "3000m", "30"],
      ["gang-w-1", "main", 3000, "3000m", "30"],
      ["chosen-w-0", "main", 10_240, "10240m", "0"],
      ["staged-w-0", "load", 9000, "9000m", "0"],
      ["staged-w-0", "main", 9000, "4000m", "10"],
      ["staged-w-0", "side", 1000, "1000m", "0"],
      ["plain", "main", 5000, "5000m", "0"],
    ] as const) {
      const { metadata } = (await cluster.get(Pod, pool.ref(pod)))!;
      const member = metadata.annotations?.[GANG_MEMBER];
      const booked = cards.filter(({ holds }) =>
        holds?.some((hold) => hold.member === member && hold.memoryMiB === heldMiB),
      );
      const env = await environmentOf(pool, pod, container);
      expect([
        pod,
        env.NVIDIA_VISIBLE_DEVICES?.split(",").sort(),
        env.CUDA_DEVICE_MEMORY_LIMIT_0,
        env.CUDA_DEVICE_SM_LIMIT,
      ]).toEqual([pod, booked.map(({ uuid }) => uuid!).sort(), memory, cores]);
      expect(metadata.annotations?.["hami.io/bind-phase"]).toBe("success");
    }
    expect(await environmentOf(pool, "chosen-w-0")).toMatchObject({
      NVIDIA_VISIBLE_DEVICES: chosen,
      CUDA_TASK_PRIORITY: "0",
    });
    expect((await cluster.get(Node, mock.node))?.metadata.annotations).not.toHaveProperty(["hami.io/mutex.lock"]);
  });

  test("the DRA driver's cards are booked by their attributes, and it prepares them for the pods", async () => {
    const { mock, pool } = await nodeWith(2, "l40s");
    const devices =
      "mkdir /driver-root/dev; for name in nvidia{0..7} nvidiactl nvidia-uvm{,-tools}; do mknod /driver-root/dev/$name c 1 3; done";
    await mock.start("driver", `${devices}; exec gpu-kubelet-plugin --image-name=none`);
    const l40s = { source: "DRA", state: "Healthy", vram: 49_152, devName: "NVIDIA L40S", cudaCores: 18_176 };
    await expect.poll(() => cardsOf(pool), { timeout: 120_000 }).toMatchObject(Array.from({ length: 8 }, () => l40s));
    const { items } = JSON.parse(await cluster.sandbox.kubectl(["get", "resourceslices", "-o", "json"]));
    const byName = (a: { name: string }, b: { name: string }) => a.name.localeCompare(b.name);
    await matchesRecording(
      "dra",
      items.map(({ spec }: { spec: { devices: { name: string }[] } }) => ({
        ...spec,
        devices: spec.devices.sort(byName),
      })),
    );

    const attributes = "device.attributes['gpu.nvidia.com']";
    const wanted = `${attributes}.cudaComputeCapability.isGreaterThan(semver('8.0.0')) && device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) > 0`;
    await cluster.sandbox.apply(
      `
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec: {selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com' && ${attributes}.type == 'gpu'"}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: three}
spec:
  spec:
    devices:
      requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com, count: 3, selectors: [{cel: {expression: "${wanted}"}}]}}]`,
      pool.namespace,
    );
    const spec = {
      resourceClaims: [{ name: "gpus", resourceClaimTemplateName: "three" }],
      containers: [printing(0, { claims: [{ name: "gpus" }] })],
    };
    await pool.run("pair", { count: 2, spec });
    await pool.submit("third", { spec });
    await pool.waiting("third", "NoRoom");

    const allocated = (await cluster.list(ResourceClaim, pool.namespace)).flatMap(
      ({ status }) => status?.allocation?.devices?.results ?? [],
    );
    const used = async () =>
      (await cardsOf(pool))
        .filter(({ usedBy }) => usedBy)
        .map(({ index }) => `gpu-${index}`)
        .sort();
    expect(allocated).toHaveLength(6);
    await expect.poll(used).toEqual(allocated.map(({ device }) => device).sort());
    await pool.remove("pair");
    await pool.running("third");
  });
});
