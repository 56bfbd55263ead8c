import { inParallel, pause } from "@remuda/core/kube";
import { Job, type Kind, type Manifest, RayCluster, TrainJob } from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { projectFile, readManifests, waitFor } from "@remuda/sandbox";
import { Arena, type Operator } from "../arena.ts";
import { cpuSeconds, type Figures, megabytes, seconds, sum, writesServed } from "../measure.ts";
import { names, rayCluster } from "../workloads.ts";

const CREATORS = 16;

/** From the first create until `done` has them all. Writes and CPU are counted until the writes stop. */
async function race(arena: Arena, kind: Kind, manifests: Manifest[], done: { size: number }): Promise<Figures> {
  const { kube } = arena.sandbox;
  const cpu = () => sum(arena.daemons.map(cpuSeconds));
  const before = { writes: await writesServed(kube), cpu: cpu() };
  const took = await seconds(async () => {
    await inParallel(manifests, CREATORS, (manifest) => arena.create(kind, manifest));
    await waitFor("all of them", () => done.size === manifests.length, { timeoutMs: 1_800_000, everyMs: 20 });
  });
  let writes = 0;
  for (let last = -1; last !== writes; await pause(1000)) [last, writes] = [writes, await writesServed(kube)];
  return {
    seconds: took,
    "writes each": (writes - before.writes) / manifests.length - 1,
    ...(arena.daemons.length > 0 && {
      "CPU seconds": cpu() - before.cpu,
      "peak MB": sum(arena.daemons.map((daemon) => megabytes(daemon, "VmHWM"))),
    }),
  };
}

async function raceClusters(arena: Arena, count: number) {
  const ready = await arena.timesOf(RayCluster, ({ metadata, status }) => status?.state === "ready" && metadata.name);
  const { cache } = arena.sandbox.simulated.pods;
  // A floor says "ready" without looking, so the pods are checked too.
  const done = {
    get size() {
      const started = ready.size === count && cache.size === 5 * count && cache.list().every(isPodReady);
      return started ? count : 0;
    },
  };
  return race(
    arena,
    RayCluster,
    names("race", count).map((name) => rayCluster(name)),
    done,
  );
}

export const rayRace = (operator: Operator) => Arena.with(operator, {}, (arena) => raceClusters(arena, 500));

export const tenfoldRace = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    const figures = await raceClusters(arena, 5000);
    for (const name of ["ray", "watcher"] as const) {
      await arena.daemons.find((daemon) => daemon.name.startsWith(name))!.stop();
      figures[`${name} ready again, seconds`] = await seconds(async () => {
        const service = await arena.sandbox.startService(name);
        await waitFor("it to lead", () => service.metric("remuda_leader"));
        await service.ready();
      });
    }
    return figures;
  });

export const trainingRace = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    await arena.sandbox.apply(
      readManifests(projectFile("deploy/runtimes")).filter(({ metadata }) => metadata.name === "torch-distributed"),
    );
    const job = (name: string) => ({
      metadata: { name },
      spec: { runtimeRef: { name: "torch-distributed" }, trainer: { numNodes: 2 } },
    });
    const made = await arena.timesOf(Job, ({ metadata }) => metadata.name, true);
    await waitFor("a first job to be accepted", () => arena.create(TrainJob, job("first")));
    await waitFor("its Job", () => made.size === 1);
    await pause(1000);
    const others = {
      get size() {
        return made.size - 1;
      },
    };
    return race(arena, TrainJob, names("race", 500).map(job), others);
  });
