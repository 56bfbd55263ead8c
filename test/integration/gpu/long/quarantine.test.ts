import { AttemptRecord, GpuDevice, Node, QUARANTINED } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { Clock } from "../../../faults/rig/clock.ts";
import { useCluster } from "../../../support/cluster.ts";
import { evidenceAgainst } from "../../../support/evidence.ts";

const cluster = useCluster({
  services: ["watcher", "gpu"],
  nodes: ["released", "bad"].map((name) => ({ name, gpus: 1 })),
});

test("a node that was released while the service was down is not set aside on the old evidence", async () => {
  const taints = async (name: string) => (await cluster.get(Node, { name }))?.spec?.taints?.map(({ key }) => key);
  await expect.poll(() => cluster.list(GpuDevice)).toHaveLength(2);
  await cluster.service("gpu").daemon.stop();
  for (const node of ["released", "bad"])
    for (const user of "ababab")
      await cluster.kube.client(AttemptRecord).create(evidenceAgainst(node, user, "default"));
  await cluster.kube.client(Node).patch({ name: "released" }, { metadata: { annotations: { [QUARANTINED]: "why" } } });

  // To a service whose clock is behind, those failures are news.
  const clock = new Clock(cluster.sandbox.workspace, "clock");
  clock.setOffset(-600_000);
  await (await cluster.spawn("gpu", { ...clock.settings, GPU_QUARANTINE_PERCENT: "100" })).ready();

  await expect.poll(() => taints("bad")).toEqual([QUARANTINED]);
  await expect.poll(() => cluster.warnings("default")).toContainEqual(expect.stringContaining("taint node bad"));
  await cluster.settled();
  const { metadata } = (await cluster.get(Node, { name: "released" }))!;
  expect([await taints("released"), metadata.annotations?.[QUARANTINED]]).toEqual([undefined, undefined]);
});
