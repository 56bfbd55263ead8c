import { inParallel, pause } from "@remuda/core/kube";
import { AITrainingJob, controllerOf, GpuClaim, GpuQueue, SUBMITTED_BY } from "@remuda/core/resources";
import { createNamespace, waitFor } from "@remuda/sandbox";
import { aiJob, replicas } from "../../support/elastic.ts";
import { Arena, type Operator } from "../arena.ts";
import { megabytes, percentile, sum, writesServed } from "../measure.ts";
import { names } from "../workloads.ts";

const [TEAMS, USERS, NODES_IN_RACK, FREED] = [10, 7, 16, 30];
/** The waiting gangs behind this many are claims with no job. They are never reached, and spare the API server half its work. */
const WITH_JOBS = 700;
const RACK = "cloud.google.com/gce-topology-subblock";
const patience = { timeoutMs: 3_600_000, everyMs: 500 };

const teams = names("team", TEAMS);
const teamOf = (name: string) => teams[Number(name.split("-").at(-1)) % TEAMS]!;

/**
 * Gangs of two one-card pods on nodes of two cards: one runs on each node, and the rest wait. Each needs one rack. The
 * teams have different weights and are guaranteed half of the cards, so that fair shares decide who is next.
 */
export const gpuQueue = (nodes: number, queued: number) => (operator: Operator) =>
  Arena.with(operator, { nodes: [], scheduler: true }, async (arena) => {
    const { kube, simulated } = arena.sandbox;
    await inParallel(names("node", nodes).entries(), 16, ([i, name]) =>
      simulated.add({ name, gpus: 2, labels: { [RACK]: `rack-${Math.floor(i / NODES_IN_RACK)}` } }),
    );
    for (const [i, name] of teams.entries()) {
      await createNamespace(kube, name);
      const spec = { namespaces: [name], guaranteed: nodes / TEAMS, weight: 1 + (i % 3) };
      await arena.client(GpuQueue).create({ metadata: { name }, spec });
    }
    const submit = (all: string[]) =>
      inParallel(all.entries(), 16, ([i, name]) => {
        const workers = replicas(2).gpus(1).annotated({ "kueue.x-k8s.io/podset-required-topology": RACK });
        const job = aiJob(name).annotated({ [SUBMITTED_BY]: `user-${i % USERS}` });
        return arena.client(AITrainingJob).create(job.role("worker", workers).build(teamOf(name)));
      });
    const admitted = await arena.timesOf(
      GpuClaim,
      (claim) => claim.status?.lifecycle?.phase === "Admitted" && controllerOf(claim)?.name,
    );
    await submit(names("running", nodes));
    const running = () => simulated.pods.cache.list().filter(({ status }) => status?.phase === "Running").length;
    await waitFor("the first gangs to run", () => running() === 2 * nodes, patience);
    const claims = arena.client(GpuClaim);
    await submit(names("queued", WITH_JOBS));
    const models = await waitFor(
      "their claims",
      async () => {
        const all = (await claims.list()).items.filter((claim) => controllerOf(claim)?.name.startsWith("queued"));
        return all.length === WITH_JOBS && all;
      },
      { ...patience, everyMs: 5000 },
    );
    await inParallel(names("behind", queued - WITH_JOBS).entries(), 16, ([i, name]) => {
      const { metadata, spec } = models[i % WITH_JOBS]!;
      return claims.create({ metadata: { namespace: metadata.namespace, name }, spec: { ...spec, gang: name } });
    });

    async function writesIn(ms: number) {
      const before = await writesServed(kube);
      await pause(ms);
      return (await writesServed(kube)) - before;
    }
    const waiting = async () =>
      sum((await arena.client(GpuQueue).list()).items.map(({ status }) => status?.waiting ?? 0));
    await waitFor("every claim to be looked at", async () => (await waiting()) === queued, patience);
    await waitFor("the first writes to end", async () => (await writesIn(5000)) === 0, patience);
    const atRest = {
      "writes in 30 s": await writesIn(30_000),
      "pods of waiting gangs": simulated.pods.cache.size - 2 * nodes,
    };

    const delays: number[] = [];
    for (const name of names("running", FREED)) {
      const before = admitted.size;
      const pods = [0, 1].map((index) => ({ namespace: teamOf(name), name: `${name}-worker-${index}` }));
      await Promise.all(pods.map((pod) => simulated.exit(pod, 0)));
      const freed = performance.now();
      await waitFor("the next gang", () => admitted.size > before, { everyMs: 5 });
      delays.push([...admitted.values()].at(-1)! - freed);
      await pause(1500);
    }
    return {
      nodes,
      waiting: queued,
      ...atRest,
      "booked again, median ms": percentile(delays, 0.5),
      "booked again, longest ms": Math.max(...delays),
      "gpu peak MB": megabytes(arena.daemons.at(-1)!, "VmHWM"),
      "watcher peak MB": megabytes(arena.daemons[1]!, "VmHWM"),
      "NATS peak MB": megabytes(arena.daemons[0]!, "VmHWM"),
    };
  });
