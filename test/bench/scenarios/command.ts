import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inParallel } from "@remuda/core/kube";
import { GpuQueue, Pod, TrainJob, timestamp } from "@remuda/core/resources";
import { IMAGES, projectFile, run, waitFor } from "@remuda/sandbox";
import { parseAllDocuments } from "yaml";
import { Arena, namespace, type Operator } from "../arena.ts";
import { percentile } from "../measure.ts";
import { names } from "../workloads.ts";

const commandLine = ({ sandbox }: Arena, ...args: string[]) => [
  process.execPath,
  projectFile("packages/cli/dist/main.js"),
  `--kubeconfig=${sandbox.plane.kubeconfig}`,
  ...args,
];

async function timed(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** The whole of `remuda ls` and of `remuda why NAME`, from the start of the process, over 5,000 finished TrainJobs such as `remuda run` makes. */
export const longList = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    const printed = await run(
      commandLine(arena, ..."run --no-folder --gpus 1 --dry-run -o yaml -- python train.py".split(" ")),
    );
    const job = parseAllDocuments(printed)[0]!.toJS();
    const lifecycle = {
      phase: "Succeeded",
      since: timestamp(new Date()),
      message: "its Jobs have completed",
      counts: { running: 1, succeeded: 1 },
    };
    await inParallel(names("job", 5000), 16, async (name) => {
      const made = await arena.create(TrainJob, { ...job, metadata: { ...job.metadata, name } });
      await arena.client(TrainJob).updateStatus(made, { phase: "Succeeded", lifecycle });
    });
    const [times, starts, whys] = [[], [], []] as [number[], number[], number[]];
    for (let i = 0; i < 9; i++) {
      times.push(await timed(() => run(commandLine(arena, "ls"))));
      starts.push(await timed(() => run(commandLine(arena, "--version"))));
      whys.push(await timed(() => run(commandLine(arena, "why", `job-${i + 1}`))));
    }
    const rows = (await run(commandLine(arena, "ls"))).trim().split("\n").length - 1;
    return {
      rows,
      "median ms": percentile(times, 0.5),
      "least ms": Math.min(...times),
      "of which start-up": percentile(starts, 0.5),
      "why's median ms": percentile(whys, 0.5),
    };
  });

/** On a real kubelet and through a GpuQueue: until `remuda run` prints the program's first line, and until a bare pod's log has it. */
export const firstLine = (operator: Operator) =>
  Arena.with(operator, { nodes: { real: true, gpus: 8 }, scheduler: true, controllerManager: true }, async (arena) => {
    await arena.client(GpuQueue).create({ metadata: { name: "lab" }, spec: { namespaces: [namespace] } });
    const cwd = mkdtempSync(arena.sandbox.workspace.path("project-"));
    writeFileSync(join(cwd, "train.sh"), "echo first; sleep 3");
    const [ours, bare] = [[], []] as [number[], number[]];
    for (const name of names("job", 7)) {
      const [program, ...args] = commandLine(
        arena,
        "run",
        "--gpus=1",
        `--image=${IMAGES.busybox}`,
        "--",
        "sh",
        "train.sh",
      );
      const child = spawn(program!, args, { cwd, stdio: ["ignore", "pipe", "ignore"] });
      ours.push(await timed(() => once(child.stdout, "data", { signal: AbortSignal.timeout(60_000) })));
      await once(child, "exit");

      const containers = [{ name: "main", image: IMAGES.busybox, command: ["sh", "-c", "echo first; sleep 3"] }];
      const hasLine = async () => (await arena.sandbox.podLog({ namespace, name })).includes("first");
      const startPod = async () => {
        await arena.create(Pod, { metadata: { name }, spec: { restartPolicy: "Never", containers } });
        await waitFor("its log", hasLine, { everyMs: 25 });
      };
      bare.push(await timed(startPod));
    }
    return {
      "median ms": percentile(ours, 0.5),
      "most ms": Math.max(...ours),
      "bare pod's median ms": percentile(bare, 0.5),
    };
  });
