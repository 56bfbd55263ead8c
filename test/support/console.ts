import { lookUp, planRun, randomSuffix, readSettings, submit } from "@remuda/client";
import { type Pod, QueueView, TrainJob } from "@remuda/core/resources";
import { projectFile, readManifests, type SimulatedLog } from "@remuda/sandbox";
import { beforeAll } from "vitest";
import { useCluster } from "./cluster.ts";
import { installUserRoles } from "./member.ts";

/** A cluster with all five services, in which each test adds a team. Its pods' logs are stand-ins that a test writes. */
export function useTeams(settings: Record<string, string> = {}) {
  const cluster = useCluster({ nodes: [], services: ["watcher", "ray", "training", "gpu", "gc"], settings });
  /** By `namespace/job/rank`. */
  const logs = new Map<string, SimulatedLog>();
  const keyOf = ({ metadata: { namespace, labels, annotations } }: Pod) =>
    [
      namespace,
      labels?.["jobset.sigs.k8s.io/jobset-name"],
      annotations?.["batch.kubernetes.io/job-completion-index"],
    ].join("/");

  beforeAll(async () => {
    await cluster.sandbox.simulated.serveLogs((pod) => logs.get(keyOf(pod)) ?? []);
    await cluster.sandbox.apply(readManifests(projectFile("deploy/runtimes")));
    await installUserRoles(cluster.sandbox);
  });

  /** A namespace with a queue of the same name, and a node whose four cards are of a model of that name too. */
  async function addTeam(prefix: string, quota: object = { guaranteed: 4, limit: 4 }) {
    const { sandbox } = cluster;
    const name = await cluster.namespace(prefix);
    const node = `node-${name}`;
    await sandbox.simulated.add({
      name: node,
      gpus: 4,
      gpuModel: name,
      labels: { "topology.kubernetes.io/zone": `zone-${name}` },
    });
    await sandbox.apply({
      apiVersion: "remuda.dev/v1alpha1",
      kind: "GpuQueue",
      metadata: { name },
      spec: { namespaces: [name], ...quota },
    });

    await cluster.until(QueueView, { namespace: name, name }, ({ spec }) =>
      spec.pools.some(({ model, free }) => model === name && free === 4),
    );

    const until = (job: string, phase: string) =>
      cluster.until(TrainJob, { namespace: name, name: job }, ({ status }) => status?.lifecycle?.phase === phase);
    return {
      name,
      node,
      until,
      /** Creates a TrainJob on the team's node, and waits for that phase. */
      async train(job: string, phase: string, { nodes = 1, gpus = 1 } = {}) {
        const settings = readSettings({ nodes: String(nodes), gpus: String(gpus), gpuModel: name }, String);
        const folder = { files: [], archive: Buffer.alloc(0) };
        const request = {
          namespace: name,
          name: job,
          id: randomSuffix(),
          command: ["true"],
          settings,
          sweep: undefined,
          folder,
        };
        await submit(cluster.kube, planRun(request, await lookUp(cluster.kube, name, settings)));
        return until(job, phase);
      },
      setLog: (job: string, rank: number, log: SimulatedLog) => logs.set(`${name}/${job}/${rank}`, log),
      podOf: async (job: string, rank: number) =>
        (await cluster.pods(name)).find((pod) => keyOf(pod) === `${name}/${job}/${rank}`)!,
    };
  }
  return { cluster, addTeam };
}

export function written(...texts: string[]) {
  return texts.map((text) => ({ time: Date.now(), text }));
}
