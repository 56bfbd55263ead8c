// A stand-in for the services of a large cluster: it writes the objects that they would, straight to the API server.
import { inParallel, type Kube } from "@remuda/core/kube";
import {
  ClusterUsageRecord,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  type Kind,
  Lease,
  type Manifest,
  Pod,
  QueueView,
  RECORD_FROM,
  RECORD_NAMESPACE,
  RECORD_UNTIL,
  STILL_OPEN,
  SUBMITTED_BY,
  SWEEP,
  TrainJob,
  timestamp,
} from "@remuda/core/resources";
import { createNamespace, projectFile, readManifests, type Sandbox, SERVICES } from "@remuda/sandbox";

const TEAMS = ["language", "vision", "speech", "search", "robotics", "ads", "maps", "health", "safety", "infra"];
const CARDS = 8;
const range = (length: number) => Array.from({ length }, (_, i) => i);
const hoursAgo = (hours: number) => timestamp(new Date(Date.now() - hours * 3_600_000));
const nodeName = (i: number) => `node-${i}`;

/** Ours, but taking an object's status with its creation, which halves the writes. */
export function crdsWithOpenStatus() {
  const withoutSubresources = (key: string, value: unknown) => (key === "subresources" ? undefined : value);
  return JSON.parse(JSON.stringify(readManifests(projectFile("deploy/crds")), withoutSubresources)) as Manifest[];
}

/** Job i runs on node i, if there is one and it is not kept free. Of the others, a quarter wait and the rest have ended. */
function jobsFor(nodes: number, workloads: number) {
  return range(workloads).map((i) => {
    const phase =
      i < nodes && i % 13 !== 12 ? "Running" : i % 4 === 0 ? "Queued" : i % 7 === 0 ? "Failed" : "Succeeded";
    const team = TEAMS[Math.floor(i / 6) % TEAMS.length]!;
    const reasons = {
      Running: {},
      Queued: { reason: "NoRoom", message: "no node has 8 free H100" },
      Failed: { reason: "BackoffLimitExceeded", message: `rank 0 on ${nodeName(i % nodes)} exited with code 1` },
      Succeeded: { message: "its Jobs have completed" },
    };
    const lifecycle = { phase, since: hoursAgo((i % 160) + 0.1), queue: team, gpus: CARDS, ...reasons[phase] };
    const measured =
      i % 17 === 3 ? { utilizationPercent: 0, idleSince: hoursAgo(1) } : { utilizationPercent: 40 + (i % 60) };
    return { i, team, name: `job-${i}`, user: `user-${i % 83}`, phase, lifecycle, measured };
  });
}
type Job = ReturnType<typeof jobsFor>[number];

async function createAll(kube: Kube, kind: Kind, manifests: readonly Manifest[]) {
  const uids = new Map<string, string>();
  await inParallel(manifests, 16, async (each) =>
    uids.set(each.metadata.name, (await kube.client(kind).create(each)).metadata.uid),
  );
  return uids;
}

function trainJob({ i, team, name, user, lifecycle }: Job): Manifest {
  const labels = i % 500 >= 494 && i > 1000 ? { [SWEEP]: `sweep-${Math.floor(i / 500)}` } : undefined;
  const trainer = { command: ["python", "train.py"], resourcesPerNode: { limits: { "nvidia.com/gpu": CARDS } } };
  const metadata = { namespace: team, name, labels, annotations: { [SUBMITTED_BY]: user } };
  return { metadata, spec: { runtimeRef: { name: "torch-distributed" }, trainer }, status: { lifecycle } };
}

function device(node: number, index: number, job: Job | undefined, claimUid = ""): Manifest {
  const holds = job && [
    {
      claim: { namespace: job.team, name: job.name, uid: claimUid, version: "1" },

      member: "0",
      gang: job.name,
      workload: `TrainJob/${job.name}`,
      queue: job.team,
      memoryMiB: 81_920,
      cores: 100,
      gpus: 1,
    },
  ];
  const state = node % 91 === 12 && index === 2 ? "Unhealthy" : "Healthy";
  const lifecycle = { phase: state, since: hoursAgo(5), message: "its driver reported a fall off the bus (Xid 79)" };
  const measured = { utilizationPercent: job?.measured.utilizationPercent ?? 0, memoryUsedMiB: job ? 60_000 : 0 };
  const status = {
    nodeName: nodeName(node),
    index,
    devName: "NVIDIA-H100-80GB",
    vram: 81_920,
    state,
    lifecycle,
    measured,
  };
  return { metadata: { name: `${nodeName(node)}-${index}` }, status: { ...status, used: job ? 1 : 0, holds } };
}

async function addTeam(kube: Kube, team: string, jobs: readonly Job[], nodes: number) {
  const [running, waiting] = ["Running", "Queued"].map((phase) => jobs.filter((job) => job.phase === phase)) as [
    Job[],
    Job[],
  ];
  const guaranteed = Math.round((0.8 * CARDS * nodes) / TEAMS.length);
  const figures = {
    used: CARDS * running.length,
    admitted: running.length,
    waiting: waiting.length,
    waitingGpus: CARDS * waiting.length,
  };
  const waiters = waiting.map(({ name }, i) => ({
    position: i + 1,
    gpus: CARDS,
    claim: name,
    workload: `trainjob/${name}`,
    startsAt: hoursAgo(-1 - i / 4),
  }));
  await kube
    .client(GpuQueue)
    .create({ metadata: { name: team }, spec: { namespaces: [team], guaranteed }, status: figures });
  const view = {
    ...figures,
    guaranteed,
    fairShare: guaranteed / 0.8,
    waiters,
    pools: [{ cards: CARDS, free: 0, nodes }],
  };
  await kube.client(QueueView).create({ metadata: { namespace: team, name: team }, spec: view });

  const periods = jobs
    .filter(({ phase }) => phase !== "Queued")
    .map(({ i, name, user, phase, lifecycle, measured }) => ({
      holder: name,
      kind: "TrainJob",
      name,
      user,
      queue: team,
      model: "NVIDIA-H100-80GB",
      gpus: CARDS,
      activity: phase === "Failed" ? "lost" : "idleSince" in measured ? "idle" : "working",
      ...(phase === "Running"
        ? { from: lifecycle.since }
        : { from: hoursAgo((i % 160) + 1 + (i % 160) / 4), until: lifecycle.since }),
    }));
  const labels = { [RECORD_NAMESPACE]: team, [RECORD_FROM]: "1", [RECORD_UNTIL]: String(STILL_OPEN) };
  await kube
    .client(ClusterUsageRecord)
    .create({ metadata: { name: team, labels }, spec: { namespace: team, recordedSince: hoursAgo(720), periods } });
}

export async function fill({ kube, simulated }: Sandbox, nodes: number, workloads: number) {
  const jobs = jobsFor(nodes, workloads);
  for (const team of TEAMS) {
    await createNamespace(kube, team);
    await addTeam(
      kube,
      team,
      jobs.filter((job) => job.team === team),
      nodes,
    );
  }
  await inParallel(range(nodes), 16, (i) => {
    const labels = {
      "topology.kubernetes.io/zone": `zone-${Math.floor(i / 256)}`,
      "fabric.topograph.run/tier-0": `rack-${Math.floor(i / 16)}`,
    };
    return simulated.add({ name: nodeName(i), gpus: CARDS, labels });
  });
  const jobUids = await createAll(kube, TrainJob, jobs.map(trainJob));
  const ownedBy = ({ team, name }: Job) => ({
    namespace: team,
    name,
    ownerReferences: [
      {
        apiVersion: "trainer.kubeflow.org/v1alpha1",
        kind: "TrainJob",
        name,
        uid: jobUids.get(name)!,
        controller: true,
      },
    ],
  });
  const claims = jobs
    .filter(({ phase }) => phase === "Running" || phase === "Queued")
    .map((job) => ({
      metadata: ownedBy(job),
      spec: { gang: job.name, groups: [] },
      status:
        job.phase === "Queued"
          ? { lifecycle: job.lifecycle }
          : { lifecycle: { ...job.lifecycle, phase: "Admitted" }, measured: job.measured },
    }));
  const claimUids = await createAll(kube, GpuClaim, claims);
  const runningOn = (node: number) => (jobs[node]?.phase === "Running" ? jobs[node] : undefined);
  await createAll(
    kube,
    GpuDevice,
    range(nodes).flatMap((node) =>
      range(CARDS).map((index) => device(node, index, runningOn(node), claimUids.get(`job-${node}`))),
    ),
  );

  // Only the first team's pods are ever read.
  const pods = jobs
    .filter(({ team, phase }) => team === TEAMS[0] && phase === "Running")
    .map((job) => ({
      metadata: {
        ...ownedBy(job),
        labels: { "jobset.sigs.k8s.io/jobset-name": job.name, "jobset.sigs.k8s.io/replicatedjob-name": "node" },
      },
      spec: { nodeName: nodeName(job.i), containers: [{ name: "node", image: "simulated" }] },
    }));
  await createAll(kube, Pod, pods);
  const renewTime = new Date().toISOString().replace("Z", "000Z");
  const leases = SERVICES.map((name) => ({
    metadata: { namespace: "remuda-system", name: `remuda-${name}` },
    spec: { holderIdentity: "stand-in", leaseDurationSeconds: 86_400, renewTime },
  }));
  await createAll(kube, Lease, leases);
}
