import { inParallel, pause } from "@remuda/core/kube";
import { GpuDevice, RayCluster } from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { waitFor } from "@remuda/sandbox";
import { rayCluster } from "../../support/ray-manifests.ts";
import { Arena } from "../arena.ts";
import { cpuSeconds, megabytes, seconds, sum, writesServed } from "../measure.ts";
import { type QueueOperator, remudaQueueing } from "../queueing.ts";
import { names } from "../workloads.ts";

const [TEAMS, NODES, GANGS] = [4, 40, 400];
/** Kueue's webhook turns absent parameters into a null, which KubeRay's CRD refuses. */
const group = { rayStartParams: {} };
const patience = { timeoutMs: 1_800_000, everyMs: 100 };

/** RayClusters of a head and two workers of 4 cards pass through nodes of 8. Each is deleted as soon as its pods run. */
export const gangRace = (operator: QueueOperator) =>
  Arena.with(operator, { nodes: [], scheduler: true, controllerManager: true }, async (arena) => {
    const { kube, simulated } = arena.sandbox;
    const { queueing = remudaQueueing } = operator;
    const listed = await arena.timesOf(GpuDevice, ({ metadata, status }) => status && metadata.name);
    await inParallel(names("node", NODES), 16, (name) => simulated.add({ name, gpus: 8 }));
    const teams = names("team", TEAMS);
    await queueing.createTeams(
      arena,
      teams.map((name) => ({ name, cohort: "all", guaranteed: (8 * NODES) / TEAMS })),
    );
    if (!operator.queueing) await waitFor("the cards", () => listed.size === 8 * NODES, patience);
    await pause(2000);

    const deletions = new Map<string, Promise<unknown>>();
    const { cache } = simulated.pods;
    cache.listen((_, after) => {
      const { namespace, labels } = after?.metadata ?? {};
      const name = labels?.["ray.io/cluster"] ?? "";
      const running = cache.list({ namespace, matchLabels: { "ray.io/cluster": name } }).filter(isPodReady);
      if (running.length === 3 && !deletions.has(name))
        deletions.set(name, kube.client(RayCluster).delete({ namespace, name }));
    });

    const counters = async () => ({
      "writes for each gang": (await writesServed(kube)) / GANGS,
      "CPU s": sum(arena.daemons.map(cpuSeconds)),
      "API server CPU s": cpuSeconds(arena.sandbox.plane.apiServer),
    });
    const before: Record<string, number> = await counters();
    const took = await seconds(async () => {
      await inParallel(names("gang", GANGS).entries(), 8, ([i, name]) =>
        rayCluster(name)
          .labelled(queueing.labels)
          .head(group)
          .workers("w", 2, { ...group, gpus: 4 })
          .create(kube, teams[i % TEAMS]!),
      );
      await waitFor("every gang to run", () => deletions.size === GANGS, patience);
    });
    await waitFor("the last pods to go", () => cache.size === 0, patience);
    // Long enough for every GPUDevice and GpuQueue to be written for the last time.
    await pause(10_000);
    const used = Object.entries(await counters()).map(([name, after]) => [name, after - before[name]!]);
    const peak = sum(arena.daemons.map((daemon) => megabytes(daemon, "VmHWM")));
    return { seconds: took, ...Object.fromEntries(used), "peak MB": peak };
  });
