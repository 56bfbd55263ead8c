import { GANG_MEMBER, Node, Pod } from "@remuda/core/resources";
import { IMAGES } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { describeOnRealNode } from "../../support/cluster.ts";
import { gpuLimits, ledgerProblems, type PodOptions, Pool, webhookReady } from "../../support/gpu.ts";
import { Gang, runGangs } from "../../support/gpu-gang.ts";
import { runHamiPlugin } from "../../support/gpu-plugin.ts";
import { cluster } from "./cluster.ts";

const REPORT =
  "echo $NVIDIA_VISIBLE_DEVICES $CUDA_DEVICE_MEMORY_LIMIT_0 $CUDA_DEVICE_MEMORY_LIMIT_1 $CUDA_DEVICE_SM_LIMIT";
const container = (name: string, gpus: PodOptions["gpus"], after = "trap exit TERM; sleep 600 & wait") => ({
  name,
  image: IMAGES.busybox,
  command: ["sh", "-c", `${REPORT}; ${after}`],
  resources: { limits: gpuLimits(gpus) },
});
const share = (memory: number, cores = 0, count = 1) => ({
  "nvidia.com/gpu": count,
  "nvidia.com/gpumem": memory,
  "nvidia.com/gpucores": cores,
});

describeOnRealNode("HAMi's handshake on the real kubelet, with a stand-in plugin", () => {
  test("pods that want different cards arrive together, each container gets its own booking, and a victim its capped grace period", async () => {
    const { sandbox } = cluster;
    const pool = await Pool.open(cluster);
    await cluster.kube.client(Node).patch(sandbox.node, { metadata: { labels: { pool: pool.label } } });
    const settings = await cluster.sandbox.prepareWebhook();
    await Promise.all([runGangs(sandbox), runHamiPlugin(sandbox, 4), cluster.spawn("gpu", settings)]);
    await cluster.until(Node, sandbox.node, ({ status }) => status?.allocatable?.["nvidia.com/gpu"] === "40");
    await webhookReady(cluster);

    const only = (gpus: PodOptions["gpus"]) => ({ spec: { containers: [container("main", gpus)] } });
    const staged = {
      initContainers: [container("plain", 0, "true"), container("load", share(9000), "true")],
      containers: [container("main", share(4000, 10)), container("side", share(1000))],
    };
    await Promise.all([
      pool.run("whole", only(1)),
      pool.run("pair", only(share(2000, 20, 2))),
      pool.run("gang", { count: 2, ...only(share(3000, 30)) }),
      pool.run("chosen", {
        ...only({ "nvidia.com/gpumem-percentage": 25 }),
        annotations: { "nvidia.com/use-gpuuuid": "GPU-sandbox-3" },
      }),
      pool.run("staged", { spec: staged }),
      pool.bare("unbooked", only(share(5000))),
    ]);
    await cluster.until(Pod, pool.ref("unbooked"), ({ status }) => status?.phase === "Running");

    await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
    const devices = await pool.devices(sandbox.node.name);
    /** The card on which the ledger holds this much for the pod. */
    const booked = async (name: string, memoryMiB: number) => {
      const id = (await cluster.get(Pod, pool.ref(name)))?.metadata.annotations?.[GANG_MEMBER];
      const cards = devices.filter(({ status }) =>
        status?.holds?.some((hold) => hold.member === id && hold.memoryMiB === memoryMiB),
      );
      return cards.map(({ status }) => status?.uuid);
    };
    const expected: [pod: string, container: string, heldMiB: number, limits: string][] = [
      ["whole-w-0", "main", 24_000, "24000m 100"],
      ["pair-w-0", "main", 2000, "2000m 2000m 20"],
      ["gang-w-0", "main", 3000, "3000m 30"],
      ["gang-w-1", "main", 3000, "3000m 30"],
      ["chosen-w-0", "main", 6000, "6000m 0"],
      ["staged-w-0", "load", 9000, "9000m 0"],
      ["staged-w-0", "main", 9000, "4000m 10"],
      ["staged-w-0", "side", 1000, "1000m 0"],
      ["unbooked", "main", 5000, "5000m 0"],
    ];
    for (const [pod, name, heldMiB, limits] of expected) {
      const seen = async () => {
        const [cards = "", ...rest] = (await sandbox.podLog(pool.ref(pod), name)).trim().split(" ");
        return { pod, name, cards: cards.split(",").sort(), limits: rest.join(" ") };
      };
      await expect.poll(seen, { timeout: 10_000 }).toEqual({ pod, name, cards: await booked(pod, heldMiB), limits });
    }
    expect(await booked("chosen-w-0", 6000)).toEqual(["GPU-sandbox-3"]);
    expect(await sandbox.podLog(pool.ref("staged-w-0"), "plain")).toBe("\n");
    await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
    for (const name of ["whole", "pair", "gang", "chosen", "staged"]) await pool.remove(name);
    await cluster.kube.client(Pod).delete(pool.ref("unbooked"));

    // A victim that ignores SIGTERM, and asks for a day.
    await pool.setQueue({ maxGraceSeconds: 5 });
    const stubborn = container("main", 4, "trap 'echo saving' TERM; while true; do sleep 1; done");
    await pool.run("victim", { spec: { containers: [stubborn], terminationGracePeriodSeconds: 86_400 } });
    await pool.submit("urgent", { ...only(1), priority: "high" });
    await expect.poll(() => sandbox.podLog(pool.ref("victim-w-0")), { timeout: 30_000 }).toContain("saving");
    await cluster.until(Gang, pool.ref("urgent"), ({ status }) => status?.lifecycle?.phase === "Running", 60_000);
  });
});
