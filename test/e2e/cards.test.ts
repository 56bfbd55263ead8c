import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { IMAGES, run } from "@remuda/sandbox";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { gpuLimits, Pool } from "../support/gpu.ts";
import { crdsWithGang, runGangs } from "../support/gpu-gang.ts";

describeOnRealNode("the sandbox's device plugin, with stand-ins for the cards' device nodes and driver", () => {
  const folder = mkdtempSync(join(tmpdir(), "cards-"));
  const library = "/usr/local/nvidia/lib64/libcuda.so.1";
  const cards = [0, 1, 2].map((i) => ({
    uuid: `GPU-${i}`,
    model: "NVIDIA RTX 4000 (Ada)",
    memoryMiB: 20_475,
    devices: [join(folder, `card${i}`), join(folder, "control")],
    files: { [library]: join(folder, "driver") },
  }));
  beforeAll(async () => {
    writeFileSync(join(folder, "driver"), "the host's driver\n");
    // Each is another name for /dev/zero.
    for (const device of new Set(cards.flatMap(({ devices }) => devices))) await run(["mknod", device, "c", "1", "5"]);
  });
  afterAll(() => rmSync(folder, { recursive: true }));
  const cluster = useCluster({ nodes: { real: true, cards }, services: ["watcher", "gpu"], crds: crdsWithGang });

  test("a container gets the driver and its own cards, and no others", async () => {
    await runGangs(cluster.sandbox);
    const pool = await Pool.open(cluster);
    const script = `echo $NVIDIA_VISIBLE_DEVICES; ls ${folder} | xargs; cat ${library}; echo end; trap exit TERM; sleep 600 & wait`;
    const asking = (gpus: number) => {
      const resources = { limits: gpuLimits(gpus) };
      const containers = [{ name: "main", image: IMAGES.busybox, command: ["sh", "-c", script], resources }];
      return { spec: { nodeSelector: { "nvidia.com/gpu.product": "NVIDIA-RTX-4000-Ada" }, containers } };
    };
    await Promise.all([pool.run("one", asking(1)), pool.run("two", asking(2)), pool.run("none", asking(0))]);
    const logOf = async (name: string) => {
      await expect.poll(() => cluster.sandbox.podLog(pool.ref(`${name}-w-0`))).toContain("end\n");
      return (await cluster.sandbox.podLog(pool.ref(`${name}-w-0`))).split("\n");
    };

    const given = [];
    for (const name of ["one", "two"]) {
      const [uuids = "", devices, driver] = await logOf(name);
      const own = uuids.split(",").sort();
      expect([devices, driver]).toEqual([`${own.join(" ").replaceAll("GPU-", "card")} control`, "the host's driver"]);
      given.push(own);
    }
    expect([given.map(({ length }) => length), given.flat().sort()]).toEqual([
      [1, 2],
      ["GPU-0", "GPU-1", "GPU-2"],
    ]);
    expect((await logOf("none")).join("\n")).not.toMatch(/GPU-|control|host's driver/);
    expect((await pool.devices(cluster.sandbox.node.name)).map(({ status }) => status?.vram)).toEqual([
      20_475, 20_475, 20_475,
    ]);
  });
});
