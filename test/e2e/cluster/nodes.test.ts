import { mkdirSync, readFileSync } from "node:fs";
import { AttemptRecord, ConfigMap, GpuQueue, lifecycleOf, RayJob } from "@remuda/core/resources";
import { IMAGES, projectFile, SERVICES } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../../support/cluster.ts";
import { RaySteps, rayCluster, rayJob } from "../../support/ray.ts";
import { small } from "../../support/real-ray.ts";
import { runtime, trainer, trainJob } from "../../support/training.ts";
import { TrainingRun } from "../../support/training-run.ts";

describeOnRealNode("on three real nodes", () => {
  // With one card on each node, no two pods of a gang can share a node.
  const cluster = useCluster({ nodes: { real: true, count: 3, gpus: 1 }, services: [...SERVICES] });
  beforeAll(async () => {
    await cluster.kube.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: ["*"] } });
  });

  test("a Ray cluster spans them, and runs a task on each", async () => {
    const namespace = await cluster.namespace();
    const program =
      "import ray; ray.init(); " +
      "actors = [ray.remote(num_gpus=1, num_cpus=0)(type('A', (), {'ip': lambda _: ray.util.get_node_ip_address()})).remote() for _ in range(3)]; " +
      "assert len({ip.rsplit('.', 1)[0] for ip in ray.get([a.ip.remote() for a in actors])}) == 3";
    const card = small(1, { gpus: 1 });
    const job = rayJob()
      .mode("HTTPMode")
      .cluster(rayCluster().head(card).workers("w", 2, card))
      .with({ backoffLimit: 3 })
      .runs(`python -c "${program}"`);
    const ref = await new RaySteps(cluster).create(job, namespace);
    await cluster.until(RayJob, ref, (object) => lifecycleOf(object)?.phase === "Succeeded", 540_000);
    expect(new Set((await cluster.pods(namespace)).map(({ spec }) => spec.nodeName)).size).toBe(3);
    await cluster.kube.client(RayJob).delete(ref);
    await expect.poll(() => cluster.pods(namespace)).toEqual([]);
  });

  test("a PyTorch gang goes on from its checkpoint after a drain, and after a node dies", async () => {
    const { sandbox } = cluster;
    const namespace = await cluster.namespace();
    const data = { "train.py": readFileSync(projectFile("examples/resumable/train.py"), "utf8") };
    await cluster.kube.client(ConfigMap).create({ metadata: { namespace, name: "code" }, data });
    // A folder that every node sees stands in for a shared file system.
    const shared = sandbox.workspace.path("checkpoints");
    mkdirSync(shared);
    const volumes = [
      { name: "code", configMap: { name: "code" } },
      { name: "data", hostPath: { path: shared } },
    ];
    const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
    // Kubernetes gives a silent node's pods 300 s unless told otherwise, and gloo waits longer still for a silent peer.
    const tolerations = [
      { key: "node.kubernetes.io/unreachable", operator: "Exists", effect: "NoExecute", tolerationSeconds: 1 },
    ];
    const pod = { volumes, tolerations, terminationGracePeriodSeconds: 5 };
    const from = runtime().groups(trainer().failFast().pod(pod).container({ image: IMAGES.pytorch, volumeMounts }));
    // It would train for hours, so it is interrupted midway however slow the machine is.
    const command = [
      "torchrun",
      "--nproc-per-node=1",
      "/code/train.py",
      "/data/curve.pt",
      "--pause=0.1",
      "--steps=100000",
    ];
    const job = trainJob("curve").nodes(2).gpus(1).trainer({ command });
    const run = await TrainingRun.start(cluster, job, from, namespace);

    /** Each rank's node and the step that the attempt began at, once it has saved a checkpoint. */
    async function attempt(number: number) {
      const ranks = async () =>
        (await cluster.pods(namespace))
          .filter(({ metadata }) => !metadata.deletionTimestamp)
          .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
      const log = async () => sandbox.podLog((await ranks())[0]!.metadata);
      await expect.poll(log).toMatch(new RegExp(`attempt ${number} begins.*saved step`, "s"));
      const nodes = (await ranks()).map(({ spec }) => spec.nodeName!);
      expect(new Set(nodes).size).toBe(2);
      return { nodes, firstStep: Number(/begins at step (\d+)/.exec(await log())![1]) };
    }

    const first = await attempt(1);
    await sandbox.kubectl(["drain", "--delete-emptydir-data", first.nodes[1]!]);
    const second = await attempt(2);
    expect(second.nodes).not.toContain(first.nodes[1]);
    expect(second.firstStep).toBeGreaterThan(0);

    await sandbox.kubectl(["uncordon", first.nodes[1]!]);
    await sandbox.realNodes.find(({ name }) => name === second.nodes[1])!.powerOff();
    const third = await attempt(3);
    expect(third.nodes).not.toContain(second.nodes[1]);
    expect(third.firstStep).toBeGreaterThan(second.firstStep);
    expect((await run.reaches("Running")).lifecycle).toMatchObject({ attempt: 3, interruptions: 2 });
    const failures = async () => (await cluster.list(AttemptRecord, namespace)).map(({ spec }) => spec.failure);
    await expect.poll(failures).toMatchObject([
      { cause: "Drain", node: first.nodes[1] },
      { cause: "NodeLost", node: second.nodes[1] },
    ]);
  });
});
