import { projectFile, run } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { lacksShared, sharedFile } from "../../support/shared.ts";

const bench = (...args: string[]) =>
  run([process.execPath, projectFile("scripts/run.js"), projectFile("test/bench/packing/main.ts"), ...args]);

test.skipIf(lacksShared("packing Alibaba's trace"))(
  "one seed of Alibaba's trace packs tighter than FGD's best published seed",
  { timeout: 180_000 },
  async () => {
    const [nodes, tasks] = ["openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"].map((file) =>
      sharedFile("traces", file),
    );
    const output = await bench("--nodes", nodes!, "--tasks", tasks!, "--seeds", "1", "--no-baselines", "--json");
    expect(JSON.parse(output.trim().split("\n").at(-1)!).allocatedPercent).toBeGreaterThan(95.49);
  },
);

test("the benchmark names what is wrong with a trace", async () => {
  const file = projectFile("package.json");
  await expect(bench("--nodes", file, "--tasks", file)).rejects.toThrow("package.json, line 2, column sn");
});
