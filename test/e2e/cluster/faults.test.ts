import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { pause } from "@remuda/core/kube";
import { GpuQueue, lifecycleOf, RayJob } from "@remuda/core/resources";
import { IMAGES, SERVICES } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../../support/cluster.ts";
import { ledgerProblems } from "../../support/gpu-ledger.ts";
import { RaySteps, rayCluster, rayJob } from "../../support/ray.ts";
import { small } from "../../support/real-ray.ts";
import { runtime, trainer, trainJob } from "../../support/training.ts";
import { TrainingRun } from "../../support/training-run.ts";

/** Each notes that it has started, and works until it is told to stop. */
const PROGRAMS = {
  "train.py": `
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
open("/data/starts", "a").write("train\\n")
stop = torch.zeros(1)
while not stop.item():
    time.sleep(0.2)
    stop[0] = os.path.exists("/data/stop-train")
    dist.all_reduce(stop)
dist.destroy_process_group()`,
  "tasks.py": `
import os, time, ray
ray.init()
open("/data/starts", "a").write("ray\\n")
task = ray.remote(num_gpus=1, num_cpus=0, max_calls=0)(lambda: os.path.exists("/data/stop-ray"))
while not ray.get(task.remote()):
    time.sleep(0.2)`,
};

describeOnRealNode("under faults on two real nodes", () => {
  const cluster = useCluster({ nodes: { real: true, count: 2, gpus: 1 }, services: [...SERVICES] });

  async function killEveryService() {
    const services = SERVICES.map((name) => cluster.service(name));
    await Promise.all(services.map(({ daemon }) => daemon.kill()));
    for (const { daemon } of services) daemon.start();
  }

  async function emptyNats() {
    const [server] = cluster.sandbox.nats.servers;
    await server!.daemon.kill();
    rmSync(server!.store, { recursive: true });
    server!.daemon.start();
    await server!.ready();
  }

  /** For longer than a lease, and not so long that the nodes count as lost. */
  async function pauseApiServer() {
    const { apiServer } = cluster.sandbox.plane;
    apiServer.signal("SIGSTOP");
    await pause(15_000);
    apiServer.signal("SIGCONT");
  }

  async function recovered() {
    for (const name of SERVICES) {
      await expect.poll(() => cluster.service(name).metric("remuda_leader")).toBe(1);
      await cluster.service(name).ready();
    }
  }

  test("a PyTorch gang and the Ray job that waits behind it each run once, and keep their pods", async () => {
    const namespace = await cluster.namespace();
    await cluster.kube.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: [namespace] } });
    // A folder that both nodes see stands in for a shared file system.
    const data = cluster.sandbox.workspace.path("data");
    mkdirSync(data);
    for (const [name, text] of Object.entries({ ...PROGRAMS, starts: "" })) writeFileSync(`${data}/${name}`, text);
    const pod = { volumes: [{ name: "data", hostPath: { path: data } }] };
    const volumeMounts = [{ name: "data", mountPath: "/data" }];
    const starts = () => readFileSync(`${data}/starts`, "utf8").split("\n").filter(Boolean);

    async function survivesEveryFault() {
      const pods = async () =>
        (await cluster.pods(namespace))
          .filter(({ status }) => status?.phase === "Running")
          .map(({ metadata, status }) => [metadata.uid, status?.containerStatuses?.[0]?.restartCount]);
      const before = await pods();
      expect(before).toHaveLength(2);
      for (const fault of [killEveryService, emptyNats, pauseApiServer]) {
        await fault();
        await recovered();
        expect(await pods(), fault.name).toEqual(before);
        expect(await ledgerProblems(cluster.kube), fault.name).toEqual([]);
      }
    }

    const from = runtime().groups(trainer().failFast().pod(pod).container({ image: IMAGES.pytorch, volumeMounts }));
    const command = ["torchrun", "--nproc-per-node=1", "/data/train.py"];
    const training = await TrainingRun.start(
      cluster,
      trainJob().nodes(2).gpus(1).trainer({ command }),
      from,
      namespace,
    );
    await expect.poll(starts).toEqual(["train", "train"]);
    const node = (gpus: number) => small(1, { gpus, pod, container: { volumeMounts } });
    const job = rayJob("tasks")
      .mode("HTTPMode")
      .cluster(rayCluster().head(node(0)).workers("w", 1, node(1)));
    const ref = await new RaySteps(cluster).create(
      job.runs("python /data/tasks.py").with({ shutdownAfterJobFinishes: true }),
      namespace,
    );
    await cluster.until(RayJob, ref, (object) => lifecycleOf(object)?.phase === "Queued");
    await survivesEveryFault();

    // Each ends while no service is there to see it.
    writeFileSync(`${data}/stop-train`, "");
    await killEveryService();
    expect((await training.reaches("Succeeded")).lifecycle?.counts?.restarted).toBeUndefined();
    await expect.poll(starts).toEqual(["train", "train", "ray"]);
    await survivesEveryFault();

    writeFileSync(`${data}/stop-ray`, "");
    await killEveryService();
    await cluster.until(RayJob, ref, (object) => lifecycleOf(object)?.phase === "Succeeded");
    expect(starts()).toEqual(["train", "train", "ray"]);
    await expect.poll(() => cluster.get(GpuQueue, { name: "all" }).then((queue) => queue?.status?.used)).toBe(0);
    await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
  }, 1_200_000);
});
