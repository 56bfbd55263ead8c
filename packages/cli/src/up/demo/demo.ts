import {
  expandSweep,
  impersonating,
  listWorkloads,
  lookUp,
  planRun,
  randomSuffix,
  readSettings,
  submit,
} from "@remuda/client";
import { inParallel, type Kube, pause } from "@remuda/core/kube";
import { GpuDevice, messageOf, Node, RayCluster } from "@remuda/core/resources";
import { createNamespace, type Sandbox, waitFor } from "@remuda/sandbox";
import type { Stage } from "../stage.ts";
import { CARDS, CORDONED_NODE, NODES, QUEUES, SIMULATED, TEAMS } from "./cluster.ts";
import { simulateExporters } from "./exporters.ts";
import { BEHAVIOUR, type DemoJob, FIRST, passingJob, SECOND } from "./jobs.ts";
import { simulatePrograms } from "./programs.ts";

const ARRIVAL_MS = 25_000;
const MOST_ARRIVALS = 500;
const PATIENCE_MS = 5 * 60_000;

/** Fills an empty simulated cluster with several teams' work. Short jobs go on arriving until the signal aborts. */
export async function runDemo({ signal, say }: Stage, sandbox: Sandbox): Promise<void> {
  const { kube } = sandbox;
  const waiting = { signal, timeoutMs: PATIENCE_MS, everyMs: 500 };
  say(`Adding ${NODES.length} simulated nodes, and queues for ${Object.keys(TEAMS).join(", ")}`);
  await simulatePrograms(sandbox);
  await inParallel(NODES, 8, (node) => sandbox.simulated.add(node));
  await kube.client(Node).patch({ name: CORDONED_NODE }, { spec: { unschedulable: true } });
  for (const namespace of ["gpu-operator", ...Object.keys(TEAMS)]) await createNamespace(kube, namespace);
  await sandbox.apply(QUEUES);
  const hasEveryCard = async (): Promise<boolean> =>
    (await kube.client(GpuDevice).list({ metadataOnly: true })).items.length >= CARDS;
  await waitFor("the cards to be found", hasEveryCard, waiting);
  await simulateExporters(sandbox, signal);

  say("Submitting the teams' simulated work");
  for (const job of FIRST) await submitJob(kube, job);
  await as(kube, "kenji").client(RayCluster).create(RAY_CLUSTER);
  const borrowerRuns = async (): Promise<boolean> =>
    (await listWorkloads(kube, { namespace: "language" })).rows.every(({ state }) => state === "Running");
  await waitFor("the first jobs to run", borrowerRuns, waiting);
  for (const job of SECOND) await submitJob(kube, job);
  keepSubmitting(kube, signal).catch(
    (error: unknown) => signal.aborted || say(`No more jobs arrive: ${messageOf(error)}`),
  );
}

async function keepSubmitting(kube: Kube, signal: AbortSignal): Promise<void> {
  for (let n = 0; n < MOST_ARRIVALS && !signal.aborted; n++) {
    for (const job of passingJob(n)) await submitJob(kube, job);
    await pause(ARRIVAL_MS, signal);
  }
}

/** The webhook records who really submits a job, so each is sent in its user's name. */
function as(kube: Kube, user: string): Kube {
  return impersonating(kube, user, ["system:masters"]);
}

/** As `remuda run --no-folder` would. */
async function submitJob(admin: Kube, job: DemoJob): Promise<void> {
  const { team: namespace, user, name, model, nodes, gpus, behaviour, timeLimit } = job;
  const kube = as(admin, user);
  const labels = { ...SIMULATED, [BEHAVIOUR]: behaviour, "cost-centre": TEAMS[namespace].parent };
  const given = { nodes: String(nodes), gpus: String(gpus), gpuModel: model, timeLimit, labels, maxRunning: "3" };
  const settings = readSettings(given, String);
  const sweep = job.sweep && expandSweep(job.sweep);
  const command = ["python", "train.py", ...Object.keys(sweep?.[0] ?? {}).map((key) => `--${key}={${key}}`)];
  const request = {
    namespace,
    name,
    id: randomSuffix(),
    command,
    settings,
    sweep,
    folder: { files: [], archive: Buffer.alloc(0) },
  };
  await submit(kube, planRun(request, await lookUp(kube, namespace, settings)));
}

function rayPod(gpus: number): object {
  const container = { name: "ray", image: "rayproject/ray:2.54.0", resources: { limits: { "nvidia.com/gpu": gpus } } };
  return {
    metadata: { annotations: gpus ? { "nvidia.com/use-gputype": "L4" } : {} },
    spec: { containers: [container] },
  };
}

const RAY_CLUSTER = {
  metadata: { namespace: "robotics", name: "rollouts", labels: SIMULATED },
  spec: {
    rayVersion: "2.54.0",
    headGroupSpec: { template: rayPod(0) },
    workerGroupSpecs: [{ groupName: "gpu", replicas: 2, minReplicas: 2, maxReplicas: 2, template: rayPod(1) }],
  },
};
