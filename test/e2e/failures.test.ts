import { readFileSync } from "node:fs";
import { ask, rayActivity } from "@remuda/core/events";
import { AttemptRecord, ConfigMap, GpuQueue, lifecycleOf, RayCluster, RayJob } from "@remuda/core/resources";
import { IMAGES, projectFile } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { launch } from "../support/command.ts";
import { REMUDA } from "../support/member.ts";
import { RaySteps, rayCluster, rayJob } from "../support/ray.ts";
import { small } from "../support/real-ray.ts";
import { runtime, trainer, trainJob } from "../support/training.ts";
import { TrainingRun } from "../support/training-run.ts";

// Rank 2 takes a while to exit, so its peers' containers end first.
const RANK_2_RAISES = `
import atexit, os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
for step in range(1000):
    dist.all_reduce(torch.ones(1))
    if step == 5 and dist.get_rank() == 2:
        print("loading shard 17", flush=True)
        atexit.register(lambda: (dist.destroy_process_group(), time.sleep(5)))
        raise ValueError("shard 17 is corrupt")
`;

describeOnRealNode("failures of real programs", () => {
  const cluster = useCluster({
    nodes: { real: true, gpus: 1 },
    services: ["watcher", "ray", "training", "gpu"],
    settings: { GPU_SCRAPE_SECONDS: "2" },
  });
  const remuda = async (namespace: string, line: string) =>
    (
      await launch([...REMUDA, ...line.split(" "), "-n", namespace], { KUBECONFIG: cluster.sandbox.plane.kubeconfig })
        .ended
    ).stdout;
  const drain = async (namespace: string, selector: string) => {
    await cluster.sandbox.kubectl([
      "drain",
      "sandbox",
      `--pod-selector=${selector}`,
      "--force",
      "--delete-emptydir-data",
    ]);
    await cluster.sandbox.kubectl(["uncordon", "sandbox"]);
    return (await cluster.list(AttemptRecord, namespace)).map(({ spec }) => spec.failure);
  };

  test("the rank that raised is blamed, not those that lost it, and its lines outlast its pod", async () => {
    const from = runtime().groups(trainer().failFast().container({ image: IMAGES.pytorch }));
    const job = trainJob()
      .nodes(3)
      .trainer({ command: ["torchrun", "--no-python", "python", "-c", RANK_2_RAISES] });
    const run = await TrainingRun.start(cluster, job, from);
    expect((await run.reaches("Failed")).message).toMatch(/pod job-node-0-2-/);
    await cluster.sandbox.kubectl(["delete", "pods", "--all", "-n", run.namespace]);
    expect(await remuda(run.namespace, "why job")).toMatch(
      /First failure, in attempt 1: Program of rank 2 on sandbox.*ValueError: shard 17 is corrupt/s,
    );
    expect(await remuda(run.namespace, "logs job --rank 2")).toMatch(
      /loading shard 17.*ValueError: shard 17 is corrupt/s,
    );
  });

  test("a drained program that exits with 0 runs again, also if the service was down meanwhile", async () => {
    const program = '[ "$REMUDA_ATTEMPT" = 3 ] && exit 0; trap "exit 0" TERM; echo waiting; sleep 1000 & wait';
    const run = await TrainingRun.start(
      cluster,
      trainJob().trainer({ command: ["sh", "-c", program] }),
      runtime().groups(trainer().failFast()),
    );
    const waits = async (attempt: number | undefined) => {
      await run.reaches("Running", ({ lifecycle }) => lifecycle?.attempt === attempt);
      await expect.poll(() => run.logs("node")).toEqual(["waiting\n"]);
    };
    await waits(undefined);
    await drain(run.namespace, "job-name=job-node-0");
    await waits(2);
    await cluster.stop("training");
    await drain(run.namespace, "job-name=job-node-0");
    await cluster.start("training");
    expect((await run.reaches("Succeeded")).lifecycle).toMatchObject({ attempt: 3, interruptions: 2 });
    await run.delete();
  });

  test("the resumable example reaches the same loss after a drain", async () => {
    const namespace = await cluster.namespace();
    const data = { "train.py": readFileSync(projectFile("examples/resumable/train.py"), "utf8") };
    await cluster.kube.client(ConfigMap).create({ metadata: { namespace, name: "code" }, data });
    const volumes = [
      { name: "code", configMap: { name: "code" } },
      { name: "data", hostPath: { path: `/var/lib/kubelet/${namespace}`, type: "DirectoryOrCreate" } },
    ];
    const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
    const from = runtime().groups(
      trainer().failFast().pod({ volumes }).container({ image: IMAGES.pytorch, volumeMounts }),
    );
    const train = (name: string, pause: string) => {
      const command = ["torchrun", "/code/train.py", `/data/${name}.pt`, "--steps=100", `--pause=${pause}`];
      return TrainingRun.start(cluster, trainJob(name).nodes(2).trainer({ command }), from, namespace);
    };
    const logOf = async (run: TrainingRun) => (await run.logs("node"))[0] ?? "";

    const whole = await train("whole", "0");
    await whole.reaches("Succeeded");
    const drained = await train("drained", "0.15");
    await expect.poll(() => logOf(drained)).toContain("saved step 20");
    await drain(namespace, "job-name=drained-node-0,batch.kubernetes.io/job-completion-index=1");
    await drained.reaches("Succeeded");
    const [first, second] = [await logOf(whole), await logOf(drained)];
    expect(second).toMatch(/attempt 2 begins at step [2468]0\n/);
    expect(second).toContain(/final loss 0\.\d+/.exec(first)![0]);
  });

  test("a RayJob shows its driver's traceback, and the cluster that it leaves is idle once its last actor has gone", async () => {
    const namespace = await cluster.namespace();
    const queues = cluster.kube.client(GpuQueue);
    await queues.create({ metadata: { name: namespace }, spec: { namespaces: [namespace] } });
    const program =
      "import ray; ray.init(namespace='n'); a = ray.remote(type('Keeper', (), {})).options(name='a', lifetime='detached').remote(); ray.get(a.__ray_ready__.remote()); {}['missing']";
    const job = rayJob()
      .mode("HTTPMode")
      .cluster(rayCluster().head(small(1, { gpus: 1 })))
      .runs(`python -c "${program}"`);
    const ref = await new RaySteps(cluster).create(job, namespace);
    const { status } = await cluster.until(RayJob, ref, (each) => lifecycleOf(each)?.phase === "Failed");
    expect(await remuda(namespace, "why rayjob/job")).toMatch(
      /First failure.*Program of driver.*\| KeyError: 'missing'/s,
    );
    expect(await remuda(namespace, "logs rayjob/job")).toContain("KeyError: 'missing'");

    await queues.patch({ name: namespace }, { spec: { idle: { seconds: 2, action: "Suspend" } } });
    const own = { namespace, name: status!.rayClusterName! };
    const activity = () => ask(cluster.bus, rayActivity, own, 20_000);
    await expect.poll(activity).toMatchObject({ busy: true, lastJobEnded: expect.any(Number) });
    const head = await new RaySteps(cluster).head(namespace);
    const kill = "import ray; ray.init(namespace='n'); ray.kill(ray.get_actor('a'))";
    await cluster.sandbox.kubectl(["exec", "-n", namespace, head.metadata.name, "--", "python", "-c", kill]);
    await cluster.until(RayCluster, own, (each) => lifecycleOf(each)?.phase === "Suspended");
  });
});
