import { pause } from "@remuda/core/kube";
import {
  AITrainingJob,
  GpuQueue,
  type Kind,
  type KubeObject,
  lifecycleOf,
  type Manifest,
  RayCluster,
  TrainJob,
} from "@remuda/core/resources";
import { projectFile, readManifests, waitFor } from "@remuda/sandbox";
import { aiJob, replicas } from "../../support/elastic.ts";
import { trainJob } from "../../support/training.ts";
import { Arena, namespace, type Operator } from "../arena.ts";
import { type Figures, megabytes, percentile } from "../measure.ts";
import { rayCluster } from "../workloads.ts";

const nameOf = ({ name }: { name: string }) => name.replace(/-\d+$/, "");
const sample = ({ daemons }: Arena): Figures =>
  Object.fromEntries(daemons.map((daemon) => [nameOf(daemon), megabytes(daemon)]));

export const idleMemory = (operator: Operator) =>
  Arena.with(operator, {}, async (arena) => {
    await pause(30_000);
    return Object.fromEntries(Object.entries(sample(arena)).map(([name, mb]) => [`${name} MB`, mb]));
  });

/** A workload of each of three kinds is made, run and deleted, again and again under new names. */
export const churn = (minutes: number) => (operator: Operator) =>
  Arena.with(
    operator,
    { nodes: [{ name: "gpus", gpus: 8 }], scheduler: true, controllerManager: true },
    async (arena) => {
      await arena.sandbox.apply(readManifests(projectFile("deploy/runtimes")));
      await arena.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: [namespace] } });
      const until = performance.now() + minutes * 60_000;
      let workloads = 0;

      async function cycle(kind: Kind<KubeObject>, manifest: (name: string) => Manifest) {
        while (performance.now() < until) {
          const { metadata } = await arena.create(kind, manifest(`churn-${workloads++}`));
          const runs = async () => lifecycleOf(await arena.client(kind).get(metadata))?.phase === "Running";
          await waitFor(`${metadata.name} to run`, runs, { everyMs: 1000, timeoutMs: 300_000 });
          await arena.client(kind).delete(metadata);
          await pause(2000);
        }
      }
      const cycles = Promise.all([
        cycle(RayCluster, (name) => rayCluster(name)),
        cycle(TrainJob, (name) => trainJob(name).nodes(2).gpus(1).build()),
        cycle(AITrainingJob, (name) => aiJob(name).role("worker", replicas(2).gpus(1)).build()),
      ]);
      const samples: Figures[] = [];
      for (; performance.now() < until; await Promise.race([cycles, pause(5000)])) samples.push(sample(arena));
      await cycles;

      // Tombstones pile up for the first ten minutes, so the comparison starts halfway.
      const around = (name: string, from: number) =>
        percentile(
          samples.slice(samples.length * from, samples.length * (from + 0.1)).map((each) => each[name]!),
          0.5,
        );
      const figures = arena.daemons.map(nameOf).flatMap((name) => [
        [`${name} MB halfway`, around(name, 0.45)],
        [`${name} MB at the end`, around(name, 0.9)],
      ]);
      return { workloads, ...Object.fromEntries(figures) };
    },
  );
