import { GpuQueue, PriorityClass } from "@remuda/core/resources";
import { condaEnvironment, IMAGES, projectFile, readManifests } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { runtime, trainer, trainJob } from "../support/training.ts";
import { TrainingRun } from "../support/training-run.ts";

// It ends once it has been alone again after having had company, which a file that outlives its workers remembers.
const ELASTIC = `
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
world = dist.get_world_size()
print(f"world of {world}", flush=True)
if world > 1: open("/data/grown", "w").close()
while world > 1 or not os.path.exists("/data/grown"):
    dist.all_reduce(torch.ones(1))
    time.sleep(0.2)
`;

const JAX = `
import os, jax
from jax.experimental import multihost_utils
env = os.environ
jax.distributed.initialize(env["JAX_COORDINATOR_ADDRESS"], int(env["JAX_NUM_PROCESSES"]), int(env["JAX_PROCESS_ID"]))
print("gathered", *multihost_utils.process_allgather(jax.numpy.array(jax.process_index() + 1)).tolist())
`;

// Each rank has rows of one label only, so the model can tell them apart only if the ranks really train together.
const XGBOOST = `
import os, socket, time, numpy, xgboost
from xgboost.tracker import RabitTracker
env = os.environ
rank, port = int(env["DMLC_TASK_ID"]), int(env["DMLC_TRACKER_PORT"])
if rank == 0:
    tracker = RabitTracker(int(env["DMLC_NUM_WORKER"]), socket.gethostbyname(socket.gethostname()), port)
    tracker.start()
# XGBoost gives up at once on a name that DNS does not have yet.
for _ in range(120):
    try: socket.gethostbyname(env["DMLC_TRACKER_URI"]); break
    except OSError: time.sleep(0.5)
with xgboost.collective.CommunicatorContext(dmlc_tracker_uri=env["DMLC_TRACKER_URI"], dmlc_tracker_port=port, dmlc_task_id=str(rank)):
    model = xgboost.train({"nthread": 1}, xgboost.DMatrix(numpy.full((50, 1), rank), numpy.full(50, rank)), 20)
print("predicted", *[round(float(y)) for y in model.inplace_predict(numpy.array([[0], [1]]))])
if rank == 0: tracker.wait_for()
`;

describeOnRealNode("real frameworks", () => {
  const cluster = useCluster({ nodes: { real: true, gpus: 2 }, services: ["watcher", "training", "gpu"] });

  beforeAll(async () => {
    const packages = ["python=3.11", "jax=0.10.2", "jaxlib=0.10.2=cpu*", "py-xgboost=3.4.2=cpu*"];
    await cluster.sandbox.node.loadImage({
      names: ["nvcr.io/nvidia/jax:25.10-py3", "ghcr.io/kubeflow/trainer/xgboost-runtime:v2.3.0"],
      path: [`${await condaEnvironment("frameworks", packages)}/bin`],
    });
    await cluster.sandbox.apply(readManifests(projectFile("deploy/runtimes")));
  });

  test.for([
    ["jax-distributed", JAX, "gathered 1 2"],
    ["xgboost-distributed", XGBOOST, "predicted 0 1"],
  ] as const)("%s runs on two nodes", async ([name, program, result]) => {
    const run = await TrainingRun.start(
      cluster,
      trainJob()
        .using(name)
        .nodes(2)
        .trainer({ command: ["python", "-c", program] }),
    );
    await run.reaches("Succeeded");
    expect(await run.logs("node")).toEqual([expect.stringContaining(result), expect.stringContaining(result)]);
  });

  test("torchrun starts on one card, grows into a second, and goes on when that is taken back", async () => {
    const namespace = await cluster.namespace();
    await cluster.kube
      .client(GpuQueue)
      .create({ metadata: { name: namespace }, spec: { namespaces: [namespace], limit: 2 } });
    await cluster.kube.client(PriorityClass).create({ metadata: { name: "high" }, value: 1000 });
    const sleeper = trainer()
      .pod({ priorityClassName: "high", terminationGracePeriodSeconds: 0 })
      .container({ command: ["sleep", "600"] });
    const takeCard = async (name: string) => {
      const rival = await TrainingRun.start(
        cluster,
        trainJob(name).gpus(1),
        runtime("high").groups(sleeper),
        namespace,
      );
      await rival.reaches("Running");
      return rival;
    };
    const node = trainer()
      .pod({
        volumes: [{ name: "data", hostPath: { path: `/var/lib/kubelet/${namespace}`, type: "DirectoryOrCreate" } }],
      })
      .container({ image: IMAGES.pytorch, volumeMounts: [{ name: "data", mountPath: "/data" }] });
    const from = runtime()
      .policy({ torch: { elasticPolicy: { minNodes: 1, maxNodes: 2 } } })
      .groups(node);
    const job = trainJob()
      .gpus(1)
      .trainer({
        command: ["torchrun", "--no-python", "python", "-c", ELASTIC],
        numProcPerNode: 1,
        env: [{ name: "PET_RDZV_CONF", value: "last_call_timeout=3" }],
      });

    const first = await takeCard("first");
    const run = await TrainingRun.start(cluster, job, from, namespace);
    const worlds = async () => (await run.logs("node"))[0]?.match(/(?<=world of )\d/g) ?? [];
    await expect.poll(worlds).toEqual(["1"]);
    await first.delete();
    await expect.poll(worlds).toEqual(["1", "2"]);
    await takeCard("second");
    expect((await run.reaches("Succeeded")).attempt).toBeUndefined();
    expect(await worlds()).toEqual(["1", "2", "1"]);
  });
});
