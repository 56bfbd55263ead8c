import { isDeleting } from "@remuda/core/resources";
import { condaEnvironment, run as execute, IMAGES, projectFile, readManifests } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { describeOnRealNode } from "../../support/cluster.ts";
import { warnIfSkipped } from "../../support/prerequisites.ts";
import { initializer, runtime, trainer, trainJob } from "../../support/training.ts";
import { TrainingRun } from "../../support/training-run.ts";
import { cluster } from "./cluster.ts";

/** The Python of a virtualenv in which `pip install kubeflow` has been run. */
const SDK_PYTHON = process.env.KUBEFLOW_SDK_PYTHON;

// Each rank has half of the points of y = 3x, and the weight moves by the gradient of both halves.
// A run stops halfway if the file /data/go is absent, which gives the test time to interfere.
const TRAIN = `
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
x = torch.tensor([[float(line)] for line in open("/data/points")][rank::world])
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(40):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), 3 * x).backward()
    optimizer.step()
    if step == 20:
        print(f"halfway as pid {os.getpid()}", flush=True)
        while not os.path.exists("/data/go"):
            time.sleep(0.1)
print(f"rank {rank} of {world} learned {model.module.weight.item():.2f}", flush=True)
dist.barrier()
dist.destroy_process_group()
`;

const REPORT_HOSTS = `
from mpi4py import MPI
hosts = MPI.COMM_WORLD.gather(MPI.Get_processor_name())
if hosts: print("hosts:", *hosts)
`;

describeOnRealNode("TrainJob on a real node", () => {
  beforeAll(() => cluster.sandbox.apply(readManifests(projectFile("deploy/runtimes"))));

  test("two-node PyTorch trains after an initializer, through a killed rank and a suspension", async () => {
    const namespace = await cluster.namespace();
    const data = {
      pod: {
        volumes: [{ name: "data", hostPath: { path: `/var/lib/kubelet/${namespace}`, type: "DirectoryOrCreate" } }],
        terminationGracePeriodSeconds: 2,
      },
      volumeMounts: [{ name: "data", mountPath: "/data" }],
    };
    const fetch = ["sh", "-c", 'echo "fetching $STORAGE_URI"; seq 4 > /data/points'];
    const from = runtime()
      .groups(
        initializer().pod(data.pod).container({ command: fetch, volumeMounts: data.volumeMounts }),
        trainer()
          .after("dataset-initializer")
          .failFast()
          .pod(data.pod)
          .container({ image: IMAGES.pytorch, volumeMounts: data.volumeMounts }),
      )
      .restarts(1);
    const job = trainJob()
      .nodes(2)
      .trainer({ command: ["torchrun", "--no-python", "python", "-c", TRAIN] })
      .spec({ initializer: { dataset: { storageUri: "s3://points" } } });
    const run = await TrainingRun.start(cluster, job, from, namespace);
    const exec = (pod: string, ...command: string[]) =>
      cluster.sandbox.kubectl(["exec", "-n", namespace, pod, "--", ...command]);
    const halfway = async (attempt: number | undefined) => {
      await run.reaches("Running", (status) => status.attempt === attempt);
      await expect
        .poll(() => run.logs("node"))
        .toEqual([expect.stringContaining("halfway"), expect.stringContaining("halfway")]);
      return (await run.running("node", 2)).map(({ metadata }) => metadata.name);
    };

    const first = await halfway(undefined);
    expect(await run.logs("dataset-initializer")).toEqual(["fetching s3://points\n"]);
    const [, pid] = /halfway as pid (\d+)/.exec((await run.logs("node"))[1]!)!;
    await exec(first[1]!, "kill", "-9", pid!);
    const second = await halfway(1);
    expect(second.filter((name) => first.includes(name))).toEqual([]);

    await run.change({ suspend: true });
    await run.reaches("Suspended", ({ jobsStatus }) => jobsStatus?.[1]?.suspended);
    expect(await run.pods("node")).toEqual([]);
    await run.change({ suspend: false });
    const third = await halfway(3);
    await exec(third[0]!, "touch", "/data/go");

    expect(await run.reaches("Succeeded")).toMatchObject({ restarts: 1, conditions: [{ type: "Complete" }] });
    expect(await run.logs("node")).toEqual(
      [0, 1].map((rank) => expect.stringContaining(`rank ${rank} of 2 learned 3.00`)),
    );
  });

  test("a two-node program on Open MPI 5 reports two hosts", async () => {
    const mpi = await condaEnvironment("mpi", ["python=3.11", "openmpi=5", "mpi4py", "openssh"]);
    await cluster.sandbox.node.loadImage({
      names: ["mpioperator/openmpi:v0.7.0"],
      path: [`${mpi}/bin`, `${mpi}/sbin`],
    });
    const job = trainJob()
      .using("mpi-distributed")
      .nodes(2)
      .trainer({ command: ["mpirun", "python", "-c", REPORT_HOSTS] });
    const run = await TrainingRun.start(cluster, job);
    await run.reaches("Succeeded");
    expect(await run.logs("launcher")).toEqual([expect.stringContaining("hosts: job-launcher-0-0 job-node-0-0")]);
    await expect.poll(async () => (await run.pods("node")).filter((pod) => !isDeleting(pod))).toEqual([]);
  });

  test.skipIf(warnIfSkipped(!SDK_PYTHON && "KUBEFLOW_SDK_PYTHON is not set", "the Kubeflow SDK"))(
    "the Kubeflow SDK lists runtimes, trains a function, reads its logs and deletes it",
    async () => {
      const script = projectFile("test/e2e/node/training-sdk.py");
      const output = await execute([SDK_PYTHON!, script, cluster.sandbox.plane.kubeconfig, await cluster.namespace()], {
        env: {},
      });
      expect(JSON.parse(output)).toEqual({
        runtimes: [
          "flux-distributed",
          "jax-distributed",
          "mpi-distributed",
          "torch-distributed",
          "xgboost-distributed",
        ],
        statuses: ["Running", "Complete"],
        steps: ["node-0", "node-1"],
        logs: [0, 1].map((rank) => expect.stringContaining(`rank ${rank} of 2 summed 3`)),
        listed: true,
        left: 0,
      });
    },
  );
});
