// Where a pod can go, by our account and by that of the real kube-scheduler. `ORACLE_CASES=10000` runs more cases.

import { inParallel } from "@remuda/core/kube";
import type { Kind, KubeObject, Manifest } from "@remuda/core/resources";
import {
  bareKind,
  findCondition,
  GPU_GATE,
  keyOf,
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  ServiceAccount,
  slim,
} from "@remuda/core/resources";
import { shapeOfPod } from "@remuda/core/workload";
import { waitFor } from "@remuda/sandbox";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ungating } from "../../services/gpu/src/claims/ungate.ts";
import { World } from "../../services/gpu/src/world.fixture.ts";
import { useCluster } from "../support/cluster.ts";
import type { Case } from "./cases.ts";
import { caseOf } from "./cases.ts";

const CASES = Number(process.env.ORACLE_CASES ?? 300);
const SEED = Number(process.env.ORACLE_SEED ?? 14);
const BATCH = 50;

const cluster = useCluster({
  nodes: [],
  crds: [],
  controllerManager: false,
  admissionPlugins: ["ExtendedResourceToleration"],
});
const LimitRange = bareKind("v1", "LimitRange", "limitranges", "none");
const pods = () => cluster.kube.client(Pod);
const nodeName = ({ id }: Case, i: number) => `${id}-n${i}`;

/** A case as the API server has stored it. */
interface Stored {
  given: Case;
  nodes: Node[];
  pods: Pod[];
  namespaces: KubeObject[];
  volume: PersistentVolume;
  claim: PersistentVolumeClaim;
}

async function store(given: Case): Promise<Stored> {
  const { id, keys } = given;
  const create = async <T extends KubeObject>(kind: Kind<T>, manifest: Manifest) =>
    slim(kind, await cluster.kube.client(kind).create(manifest));
  const namespaces = [];
  for (const name of given.namespaces) {
    namespaces.push(await create(Namespace, { metadata: { name, labels: { tier: name.slice(-3) } } }));
    await create(ServiceAccount, { metadata: { namespace: name, name: "default" } });
  }
  const metadata = { namespace: given.namespaces[0], name: "data" };
  if (given.defaultCpu)
    await create(LimitRange, {
      metadata,
      spec: { limits: [{ type: "Container", defaultRequest: { cpu: given.defaultCpu } }] },
    });

  const storage = { accessModes: [given.accessMode], storageClassName: "" };
  const volume = await create(PersistentVolume, {
    metadata: { name: id },
    spec: {
      ...storage,
      capacity: { storage: "1" },
      csi: { driver: "none.test", volumeHandle: id },
      nodeAffinity: { required: { nodeSelectorTerms: given.volume } },
    },
  });
  const claim = await create(PersistentVolumeClaim, {
    metadata: { ...metadata, annotations: { "pv.kubernetes.io/bind-completed": "yes" } },
    spec: { ...storage, volumeName: id, resources: { requests: { storage: "1" } } },
  });

  const nodes = [];
  for (const [i, { zone, rank, cpu, gpus, cordoned, taint }] of given.nodes.entries()) {
    const name = nodeName(given, i);
    // A pod that asks for this node's own resource can go nowhere else, and no constraint is changed by that.
    const allocatable = { cpu, pods: 100, "nvidia.com/gpu": gpus, [`only.test/${name}`]: 1 };
    const labels = { [keys.host]: name, rank: String(rank), ...(zone && { [keys.zone]: zone }) };
    const status = { allocatable, capacity: allocatable, conditions: [{ type: "Ready", status: "True" }] };
    nodes.push(
      await create(Node, {
        metadata: { name, labels },
        spec: { unschedulable: cordoned, taints: taint && [taint] },
        status,
      }),
    );
  }

  const running = [];
  for (const [i, { pod, node, terminating }] of given.running.entries()) {
    const spec = { ...pod.spec, nodeName: nodeName(given, node % nodes.length) };
    const made = await create(Pod, { metadata: { ...pod.metadata, name: `running-${i}` }, spec });
    if (terminating) await pods().delete(made.metadata);
    running.push(terminating ? slim(Pod, (await pods().get(made.metadata))!) : made);
  }
  return { given, nodes, pods: running, namespaces, volume, claim };
}

/** Whether the GPU service would put this admitted pod on a node. Undefined if it would leave that to kube-scheduler. */
function ourAnswer(stored: Stored, pod: Pod) {
  const world = Object.assign(new World().queue(pod.metadata.namespace!), { nodes: stored.nodes, pods: stored.pods });
  world.storage = { claim: () => stored.claim, volume: () => stored.volume, classes: [] };
  const groups = [{ name: "w", count: 1, shape: shapeOfPod(pod, {}), labels: pod.metadata.labels }];
  world.claims.set(pod.metadata.name, { ...pod, spec: { gang: "g", groups }, status: undefined });
  const namespaceLabels = (name: string) =>
    stored.namespaces.find(({ metadata }) => metadata.name === name)?.metadata.labels;
  world.cycle({ ...world.snapshot(), namespaceLabels });
  const [member] = world.status(pod.metadata.name)?.members ?? [];
  return member && !member.node ? undefined : member !== undefined;
}

/** The pod once kube-scheduler has bound it, or has found no node. */
function verdictOn({ metadata }: Pod) {
  const judged = () => {
    const pod = cluster.sandbox.simulated.pods.cache.get(metadata);
    const isRefused = findCondition(pod?.status?.conditions, "PodScheduled")?.reason === "Unschedulable";
    return pod?.spec.nodeName || isRefused ? pod : undefined;
  };
  return waitFor(`a verdict on ${keyOf(metadata)}`, judged, { everyMs: 10, timeoutMs: 60_000 });
}

/** Tries the case's pod on each node in turn. One that is bound stays, as the first pods of a gang do. */
async function compare(stored: Stored, counts: Record<string, number>) {
  const { given } = stored;
  for (const i of given.nodes.keys()) {
    const node = nodeName(given, i);
    const [main] = given.pod.spec.containers;
    const containers = [
      { ...main, resources: { ...main!.resources, limits: { ...main!.resources.limits, [`only.test/${node}`]: 1 } } },
    ];
    const spec = { ...given.pod.spec, containers, schedulingGates: [{ name: GPU_GATE }] };
    const pod = slim(Pod, await pods().create({ metadata: { ...given.pod.metadata, name: `probe-${i}` }, spec }));
    const ours = ourAnswer(stored, pod);

    // Half of the pods that we would place are pinned as the service pins them, which kube-scheduler must accept too.
    const member = { id: "m", group: "w", shape: "s", node: ours && i % 2 ? node : undefined };
    await pods().patch(pod.metadata, ungating(pod, member, { now: new Date() }));
    const judged = await verdictOn(pod);
    if (judged.spec.nodeName) stored.pods.push(judged);
    else await pods().delete(pod.metadata);

    const why = findCondition(judged.status?.conditions, "PodScheduled")?.message;
    if (ours !== undefined)
      expect(ours, `${node}: ${why}\n${JSON.stringify(given)}`).toBe(judged.spec.nodeName === node);
    const outcome = ours === undefined ? "left to kube-scheduler" : ours ? "fits" : "does not fit";
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }
}

/** kube-scheduler has heard of all that came before a node, a volume and a pod once it has made use of those. */
async function untilHeard(id: string) {
  const [sample] = fc.sample(caseOf(id), { seed: 1, numRuns: 1 });
  const plain = {
    metadata: { namespace: `${id}-one`, labels: { app: "x" } },
    spec: { containers: [{ name: "main", image: "none" }] },
  };
  const given = {
    ...sample!,
    nodes: [{ zone: "a", rank: 0, cpu: 8, gpus: 1 }],
    running: [{ pod: plain, node: 0 }],
    defaultCpu: undefined,
  };
  const stored = await store({
    ...given,
    volume: [{ matchExpressions: [{ key: "rank", operator: "Exists" }] }],
  } as Case);
  const near = [
    { topologyKey: given.keys.host, labelSelector: {}, namespaceSelector: { matchLabels: { tier: "one" } } },
  ];
  const spec = {
    ...plain.spec,
    affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: near } },
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }],
  };
  const { metadata } = await pods().create({ metadata: { namespace: `${id}-one`, name: "barrier" }, spec });
  await cluster.until(Pod, metadata, (pod) => pod.spec.nodeName, 120_000);
  return stored;
}

async function remove({ given }: Stored) {
  const all = (path: string, query = {}) => cluster.kube.transport.text({ method: "DELETE", path, query });
  for (const namespace of given.namespaces)
    await all(`/api/v1/namespaces/${namespace}/pods`, { gracePeriodSeconds: 0 });
}

test(`we and kube-scheduler agree on where a pod can go, in ${CASES} cases`, {
  timeout: 120_000 + 500 * CASES,
}, async () => {
  Object.assign(cluster.sandbox.simulated, { onArrival: () => "pending", lingers: () => true });
  await cluster.sandbox.apply(
    "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: heavy}, handler: none, overhead: {podFixed: {cpu: 2}}}",
  );

  const counts: Record<string, number> = {};
  for (let first = 0; first < CASES; first += BATCH) {
    const numbers = Array.from({ length: Math.min(BATCH, CASES - first) }, (_, i) => first + i);
    const batch: Stored[] = [];
    await inParallel(numbers, 8, async (n) => {
      batch.push(
        await store(fc.sample(caseOf(`c${n}`), { seed: 1_000_000 * SEED + n, numRuns: 1, unbiased: true })[0]!),
      );
    });
    const barrier = await untilHeard(`b${first}`);
    await inParallel(batch, 16, (stored) => compare(stored, counts));
    await inParallel([...batch, barrier], 8, remove);
    await cluster.kube.transport.text({ method: "DELETE", path: "/api/v1/nodes" });
  }

  console.log(`Pods tried on a node: ${JSON.stringify(counts)}`);
  expect(Math.min(counts.fits ?? 0, counts["does not fit"] ?? 0)).toBeGreaterThan(CASES / 2);
  expect(counts["left to kube-scheduler"] ?? 0).toBeLessThan(CASES / 2);
});
