import { inParallel, pause } from "@remuda/core/kube";
import { AITrainingJob, controllerOf, GpuClaim, GpuQueue } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { aiJob, replicas } from "../../support/elastic.ts";
import { Arena, namespace, type Operator } from "../arena.ts";
import { megabytes, percentile, writesServed } from "../measure.ts";
import { names } from "../workloads.ts";

const [NODES, QUEUED, FREED] = [1000, 5000, 20];
const patience = { timeoutMs: 1_800_000, everyMs: 500 };

/** Gangs of two one-card pods on nodes of two cards: one runs on each node, and the rest wait. */
export const gpuQueue = (operator: Operator) =>
  Arena.with(operator, { nodes: [], scheduler: true }, async (arena) => {
    const { kube, simulated } = arena.sandbox;
    await inParallel(names("node", NODES), 16, (name) => simulated.add({ name, gpus: 2 }));
    await arena.client(GpuQueue).create({ metadata: { name: "all" }, spec: { namespaces: [namespace] } });
    const inPhase = (phase: string) =>
      arena.timesOf(AITrainingJob, ({ metadata, status }) => status?.lifecycle?.phase === phase && metadata.name);
    const submit = (all: string[]) =>
      inParallel(all, 16, (name) =>
        arena.create(AITrainingJob, aiJob(name).role("worker", replicas(2).gpus(1)).build()),
      );
    const running = await inPhase("Running");
    await submit(names("running", NODES));
    await waitFor("the first gangs to run", () => running.size === NODES, patience);
    await submit(names("queued", QUEUED));

    async function writesIn(ms: number) {
      const before = await writesServed(kube);
      await pause(ms);
      return (await writesServed(kube)) - before;
    }
    const claims = await arena.timesOf(GpuClaim, ({ metadata, status }) => status?.lifecycle && metadata.name);
    await waitFor("every claim to be looked at", () => claims.size === NODES + QUEUED, patience);
    await waitFor("the first writes to end", async () => (await writesIn(3000)) === 0, patience);
    const waiting = {
      "writes in 30 s": await writesIn(30_000),
      "pods of waiting gangs": simulated.pods.cache.size - 2 * NODES,
    };

    const admitted = await arena.timesOf(
      GpuClaim,
      (claim) => claim.status?.lifecycle?.phase === "Admitted" && controllerOf(claim)?.name,
    );
    const delays: number[] = [];
    for (const name of names("running", FREED)) {
      const before = admitted.size;
      await Promise.all([0, 1].map((index) => simulated.exit({ namespace, name: `${name}-worker-${index}` }, 0)));
      const freed = performance.now();
      await waitFor("the next gang", () => admitted.size > before, { everyMs: 5 });
      delays.push([...admitted.values()].at(-1)! - freed);
      await pause(1500);
    }
    return {
      ...waiting,
      "booked again, median ms": percentile(delays, 0.5),
      "booked again, longest ms": Math.max(...delays),
      "gpu peak MB": megabytes(arena.daemons.at(-1)!, "VmHWM"),
    };
  });
