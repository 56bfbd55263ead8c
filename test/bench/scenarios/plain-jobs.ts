import { pause } from "@remuda/core/kube";
import { GpuQueue, Job, Pod, TrainingRuntime, TrainJob } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { Arena, namespace, type Operator } from "../arena.ts";
import { percentile } from "../measure.ts";
import { names } from "../workloads.ts";

const [HANDOVERS, CREATIONS] = [20, 1000];
const patience = { timeoutMs: 60_000, everyMs: 5 };

function podSpec(resource: string) {
  return {
    restartPolicy: "Never",
    containers: [{ name: "node", image: "none", resources: { limits: { [resource]: 1 } } }],
  };
}

/** Runs `measure` on a node of two cards, with the gpu service started with its webhook. */
function withWebhook<T>(operator: Operator, measure: (arena: Arena) => Promise<T>) {
  return Arena.with(
    operator,
    { nodes: [{ name: "node", gpus: 2 }], scheduler: true, controllerManager: true },
    async (arena) => {
      const { sandbox } = arena;
      await arena.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: [namespace] } });
      await (await sandbox.startService("gpu", { settings: await sandbox.prepareWebhook() })).ready();
      const probe = { metadata: { namespace, name: "probe" }, spec: podSpec("nvidia.com/gpu") };
      await waitFor("the webhook", async () => (await arena.client(Pod).preview(probe)).spec.schedulingGates, patience);
      return measure(arena);
    },
  );
}

/** Gangs of two pods pass through the node in turn. Each time is from the exit of one gang until the next is bound. */
export const queuedJobs = (operator: Operator) =>
  withWebhook(operator, async (arena) => {
    const { simulated } = arena.sandbox;
    const template = { spec: podSpec("nvidia.com/gpu") };
    const labels = { "trainer.kubeflow.org/trainjob-ancestor-step": "trainer" };
    const replicatedJobs = [{ name: "node", template: { metadata: { labels }, spec: { template } } }];
    const runtime = { mlPolicy: { numNodes: 2 }, template: { spec: { replicatedJobs } } };
    await arena.client(TrainingRuntime).create({ metadata: { namespace, name: "pair" }, spec: runtime });
    const running = () => simulated.pods.cache.list().filter(({ status }) => status?.phase === "Running");

    async function handovers(prefix: string, submit: (name: string) => Promise<unknown>) {
      for (const name of names(prefix, HANDOVERS + 1)) await submit(name);
      await waitFor("the first gang", () => running().length === 2, patience);
      const delays: number[] = [];
      for (let left = HANDOVERS; left >= 0; left--) {
        await pause(2000);
        const leaving = running().map(({ metadata }) => metadata);
        await Promise.all(leaving.map((pod) => simulated.exit(pod, 0)));
        if (left === 0) break;
        const freed = performance.now();
        const isNew = ({ metadata }: Pod) => leaving.every(({ uid }) => uid !== metadata.uid);
        await waitFor("the next gang", () => running().filter(isNew).length === 2, patience);
        delays.push(performance.now() - freed);
      }
      return { [`${prefix}, median ms`]: percentile(delays, 0.5), [`${prefix}, longest ms`]: Math.max(...delays) };
    }
    const trainJob = { runtimeRef: { kind: "TrainingRuntime", name: "pair" } };
    return {
      ...(await handovers("job", (name) =>
        arena.client(Job).create({ metadata: { namespace, name }, spec: { parallelism: 2, template } }),
      )),
      ...(await handovers("trainjob", (name) =>
        arena.client(TrainJob).create({ metadata: { namespace, name }, spec: trainJob }),
      )),
    };
  });

/** Creates pods in turn with a GPU, and with another extended resource, for which the webhook is not called. */
export const webhookDelay = (operator: Operator) =>
  withWebhook(operator, async (arena) => {
    async function creation(name: string, resource: string) {
      const began = performance.now();
      await arena.client(Pod).create({ metadata: { namespace, name }, spec: podSpec(resource) });
      const took = performance.now() - began;
      await pause(50);
      return took;
    }
    const [gated, others]: [number[], number[]] = [[], []];
    for (const name of names("pod", CREATIONS)) {
      gated.push(await creation(`gpu-${name}`, "nvidia.com/gpu"));
      others.push(await creation(`other-${name}`, "example.com/other"));
    }
    return Object.fromEntries(
      [50, 99].flatMap((rank) => [
        [`GPU pod, p${rank} ms`, percentile(gated, rank / 100)],
        [`other pod, p${rank} ms`, percentile(others, rank / 100)],
      ]),
    );
  });
