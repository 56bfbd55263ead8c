import { inParallel, pause } from "@remuda/core/kube";
import { Pod } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { Arena, namespace, type Operator } from "../arena.ts";
import { cpuSeconds, type Figures, megabytes } from "../measure.ts";
import { names } from "../workloads.ts";

const [PODS, NODES, DEPLOYMENTS] = [50_000, 500, 1000];

/** A web server's pod, with as much in annotations as a service mesh and a network plugin write. */
function webPod(name: string, i: number) {
  const app = `app-${i % DEPLOYMENTS}`;
  const annotations = { "example.com/sidecar": "s".repeat(700), "example.com/network": name.padEnd(300, "n") };
  const resources = { requests: { cpu: "100m", memory: "128Mi" } };
  return {
    metadata: { namespace, name, annotations, labels: { app, "pod-template-hash": "5d8f7c9b64" } },
    spec: { nodeName: `node-${i % NODES}`, containers: [{ name: app, image: "web", resources }] },
  };
}

/** What each process gains in memory, and spends in CPU, as other people's pods fill the cluster. */
export const unrelatedPods = (operator: Operator) =>
  Arena.with(operator, { nodes: [] }, async (arena) => {
    const { simulated } = arena.sandbox;
    await inParallel(names("node", NODES), 16, (name) => simulated.add({ name }));
    await pause(10_000);
    const sample = (): Figures =>
      Object.fromEntries(
        arena.daemons.flatMap((daemon) => {
          const name = daemon.name.replace(/-\d+$/, "");
          return [
            [`${name} MB`, megabytes(daemon)],
            [`${name} CPU s`, cpuSeconds(daemon)],
          ];
        }),
      );
    const before = sample();
    await inParallel(names("web", PODS).entries(), 16, ([i, name]) => arena.client(Pod).create(webPod(name, i)));
    const allRun = () =>
      simulated.pods.cache.list().filter(({ status }) => status?.phase === "Running").length === PODS;
    await waitFor("them to run", allRun, { timeoutMs: 1_800_000, everyMs: 1000 });
    await pause(30_000);
    return Object.fromEntries(Object.entries(sample()).map(([name, after]) => [name, after - before[name]!]));
  });
