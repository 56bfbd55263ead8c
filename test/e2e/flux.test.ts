import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { addProgram, projectFile, readManifests, run, whyNoRealNode } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { describeUnless } from "../support/prerequisites.ts";
import { trainJob } from "../support/training.ts";
import { TrainingRun } from "../support/training-run.ts";

const { FLUX_INSTALLATION = "" } = process.env;
const noFlux = !FLUX_INSTALLATION && "set FLUX_INSTALLATION to the folder that docs/training.md describes";
const PREFIX = "/opt/software/flux";

describeUnless(noFlux || (await whyNoRealNode()), "real Flux, in a stand-in for its view image", () => {
  const cluster = useCluster({ nodes: { real: true }, services: ["watcher", "training"] });

  beforeAll(async () => {
    const { node } = cluster.sandbox;
    await node.loadImage({
      names: ["ghcr.io/converged-computing/flux-view-ubuntu:tag-jammy"],
      fill(root) {
        cpSync(FLUX_INSTALLATION, join(root, PREFIX), { recursive: true, verbatimSymlinks: true });
        // As in a Spack view, /opt/view is itself a link, to a tree of links.
        const view = "/opt/views/._view/hash";
        mkdirSync(join(root, view, "bin"), { recursive: true });
        for (const name of readdirSync(join(FLUX_INSTALLATION, "bin")))
          symlinkSync(`${PREFIX}/bin/${name}`, join(root, view, "bin", name));
        symlinkSync(view, join(root, "opt/view"));
      },
    });
    // A real view brings the libraries that Flux loads. Here the job's image has them.
    const binaries = await run([
      "find",
      FLUX_INSTALLATION,
      "-type",
      "f",
      "(",
      "-name",
      "*.so",
      "-o",
      "-name",
      "flux",
      "-o",
      "-name",
      "flux-broker",
      "-o",
      "-name",
      "flux-shell",
      "-o",
      "-name",
      "flux-job",
      ")",
    ]);
    await node.loadImage({
      names: ["ubuntu:22.04"],
      async fill(root) {
        for (const binary of binaries.trim().split("\n")) await addProgram(root, binary, "/tmp/unused");
      },
    });
    await cluster.sandbox.apply(readManifests(projectFile("deploy/runtimes")));
  });

  const start = (trainer: Record<string, unknown>) =>
    TrainingRun.start(cluster, trainJob().using("flux-distributed").nodes(2).trainer(trainer));

  test("runs each process on its node, with the arguments as they were written", async () => {
    const command = ["bash", "-c", 'echo "task $FLUX_TASK_RANK of $FLUX_JOB_SIZE on $(hostname): $1"', "-"];
    const job = await start({ numProcPerNode: 2, command, args: ["two  'words' $HOME"] });
    await job.reaches("Succeeded");
    const [lead = ""] = await job.logs("node");
    expect(lead.match(/^task.*/gm)?.sort()).toEqual(
      [0, 1, 2, 3].map((rank) => `task ${rank} of 4 on job-node-0-${rank >> 1}: two  'words' $HOME`),
    );
  });

  test("after a failure every pod starts again, and the second try succeeds", async () => {
    const job = await start({ command: ["bash", "-c", "test -e /dev/shm/tried || { touch /dev/shm/tried; exit 7; }"] });
    await job.reaches("Succeeded");
    const pods = await cluster.pods(job.ref.namespace);
    expect(pods.map(({ status }) => status?.containerStatuses?.[0]?.restartCount)).toEqual([1, 1]);
  });

  test("with no command it stays up for a user's own jobs", async () => {
    const job = await start({});
    await job.reaches("Running");
    const [lead] = await cluster.pods(job.ref.namespace, "batch.kubernetes.io/job-completion-index=0");
    const script = ". /mnt/flux/flux-view.sh; flux proxy $fluxsocket flux run -N 2 hostname | sort";
    const exec = ["exec", "-n", job.ref.namespace, lead!.metadata.name, "-c", "node", "--", "bash", "-c", script];
    await expect.poll(() => cluster.sandbox.kubectl(exec).catch(String)).toBe("job-node-0-0\njob-node-0-1\n");
  });
});
