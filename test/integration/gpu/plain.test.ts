import { once } from "node:events";
import { get } from "node:https";
import {
  bareKind,
  Event,
  GPU_GATE,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  isDeleting,
  isTrue,
  Job,
  Pod,
  Secret,
} from "@remuda/core/resources";
import { projectFile, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, test } from "vitest";
import { draCard } from "../../../services/gpu/src/devices/recorded/recorded.fixture.ts";
import { useCluster } from "../../support/cluster.ts";
import { launch } from "../../support/command.ts";
import { ledgerProblems, type PodOptions, Pool, runtimeClassOf, webhookReady } from "../../support/gpu.ts";

const cluster = useCluster({ services: ["watcher"], nodes: [] });
const Deployment = bareKind("apps/v1", "Deployment", "deployments", "none");
const StatefulSet = bareKind("apps/v1", "StatefulSet", "statefulsets", "none");
let settings: Record<string, string>;

beforeAll(async () => {
  settings = await cluster.sandbox.prepareWebhook();
  await (await cluster.spawn("gpu", settings)).ready();
  await webhookReady(cluster, (await Pool.open(cluster)).namespace);
});

const isRunning = (pod: Pod) => pod.status?.phase === "Running" && !isDeleting(pod);
const isGated = (pod: Pod) => pod.spec.schedulingGates?.some(({ name }) => name === GPU_GATE) ?? false;

function job(pool: Pool, name: string, spec: object, pod: PodOptions = {}) {
  return cluster.kube
    .client(Job)
    .create({ metadata: pool.ref(name), spec: { backoffLimit: 0, ...spec, template: pool.template(pod) } });
}

function replicated(pool: Pool, name: string, replicas: number, pod: PodOptions = {}) {
  const { metadata, spec } = pool.template(pod);
  const template = { metadata: { ...metadata, labels: { app: name } }, spec: { ...spec, restartPolicy: "Always" } };
  return { metadata: pool.ref(name), spec: { replicas, selector: { matchLabels: { app: name } }, template } };
}

function grouped(pool: Pool, name: string, labels: object, pod: PodOptions = {}) {
  const { metadata, spec } = pool.template(pod);
  return cluster.kube.client(Pod).create({ metadata: { ...metadata, ...pool.ref(name), labels: { ...labels } }, spec });
}

function running(pool: Pool, name: string, count: number) {
  return waitFor(`${count} running pods of ${name}`, async () => {
    const pods = (await pool.pods(name)).filter(isRunning);
    return pods.length === count && pods;
  });
}

/** The lifecycle on a workload's claim, once it gives this reason. */
function waiting(pool: Pool, name: string, reason: string) {
  return waitFor(`${name} to wait with ${reason}`, async () => {
    const claims = (await cluster.list(GpuClaim, pool.namespace)).filter(({ spec }) => spec.workload?.name === name);
    return claims.map(({ status }) => status?.lifecycle).find((lifecycle) => lifecycle?.reason === reason);
  });
}

const charged = (pool: Pool, gpus: number) =>
  cluster.until(GpuQueue, { name: pool.namespace }, ({ status }) => (status?.used ?? 0) === gpus);

/** A queue that has borrowed all of a node's cards from another's guarantee. */
async function lentNode(gpus: number) {
  const owner = await Pool.open(cluster, { guaranteed: gpus });
  await owner.addNode(gpus);
  return { owner, borrower: await owner.neighbour() };
}

describe.concurrent("a Job", () => {
  test("starts whole or not at all, within its queue's limit", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 4 });
    await pool.addNode(8);
    await job(pool, "greedy", { parallelism: 8 });
    await job(pool, "first", { parallelism: 3 });
    const first = await running(pool, "first", 3);
    await job(pool, "second", { parallelism: 2 });
    await Promise.all([waiting(pool, "greedy", "AboveLimit"), waiting(pool, "second", "QuotaInUse"), charged(pool, 3)]);
    expect([...(await pool.pods("greedy")), ...(await pool.pods("second"))].map(isGated)).toEqual(Array(10).fill(true));
    await expect
      .poll(async () => (await cluster.list(Event, pool.namespace)).filter(({ reason }) => reason === "QuotaInUse"))
      .toMatchObject([{ involvedObject: { kind: "Job", name: "second" } }]);

    for (const { metadata } of first) await cluster.sandbox.simulated.exit(metadata, 0);
    await running(pool, "second", 2);
    await expect.poll(async () => (await cluster.list(GpuClaim, pool.namespace)).length).toBe(2);
  });

  test("keeps its cards from one pod to the next, and gives them back as its completions run out", async ({
    expect,
  }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    await job(pool, "batch", { parallelism: 2, completions: 3, completionMode: "Indexed" });
    const [first, second] = await running(pool, "batch", 2);
    await job(pool, "next", {});
    await waiting(pool, "next", "NoRoom");
    await cluster.sandbox.simulated.exit(first!.metadata, 0);
    await running(pool, "batch-2", 1);
    expect((await pool.pods("next")).map(isGated)).toEqual([true]);
    await cluster.sandbox.simulated.exit(second!.metadata, 0);
    await running(pool, "next", 1);
  });

  test("that is preempted waits again, with its backoffLimit untouched", async ({ expect }) => {
    const { owner, borrower } = await lentNode(3);
    const { metadata } = await job(borrower, "victim", { parallelism: 3 });
    await running(borrower, "victim", 3);
    await job(owner, "rightful", {});
    const [rightful] = await running(owner, "rightful", 1);
    await waiting(borrower, "victim", "NoRoom");
    expect((await borrower.pods("victim")).map(isGated)).toEqual([true, true, true]);

    await cluster.sandbox.simulated.exit(rightful!.metadata, 0);
    await running(borrower, "victim", 3);
    const { status } = await cluster.until(Job, metadata, (each) => each.status?.ready === 3);
    expect([status?.failed, status?.conditions]).toEqual([undefined, undefined]);
    await expect
      .poll(() => cluster.eventTypes({ namespace: borrower.namespace }))
      .toEqual(["admitted", "preempted", "released", "admitted"]);
  });

  test("does not use up its activeDeadlineSeconds while it waits", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const { metadata } = await job(pool, "timed", { parallelism: 2, activeDeadlineSeconds: 600 });
    await cluster.until(Job, metadata, ({ status }) => isTrue(status?.conditions, "Suspended") && !status?.active);
    await pool.addNode(2);
    await running(pool, "timed", 2);
    const resumed = await cluster.get(Job, metadata);
    expect([resumed?.spec.suspend, resumed?.metadata.annotations, resumed?.status?.failed]).toEqual([
      false,
      undefined,
      undefined,
    ]);
  });

  test("that its user suspends gives up its place or its cards, and stays suspended", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(1);
    const runs = await job(pool, "runs", {});
    await running(pool, "runs", 1);
    const waits = await job(pool, "waits", {});
    await waiting(pool, "waits", "NoRoom");
    for (const { metadata } of [waits, runs])
      await cluster.kube.client(Job).patch(metadata, { spec: { suspend: true } });
    await expect.poll(() => cluster.list(GpuClaim, pool.namespace)).toEqual([]);
    expect((await cluster.list(Job, pool.namespace)).map(({ spec }) => spec.suspend)).toEqual([true, true]);
  });

  test("whose parallelism is raised grows as far as its quota goes, and loses no pod", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 3, startTimeoutSeconds: 30 });
    await pool.addNode(8);
    const { metadata } = await job(pool, "wider", { parallelism: 2, completions: 9 });
    const before = await running(pool, "wider", 2);
    await cluster.kube.client(Job).patch(metadata, { spec: { parallelism: 5 } });
    await waiting(pool, "wider", "QuotaInUse");
    expect((await running(pool, "wider", 3)).map((pod) => pod.metadata.uid)).toEqual(
      expect.arrayContaining(before.map((pod) => pod.metadata.uid)),
    );
  });

  test("starts no pod while a ResourceQuota keeps it from making them all", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(4);
    const quota = (pods: number) =>
      cluster.sandbox.apply(
        [{ apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "q" }, spec: { hard: { pods } } }],
        pool.namespace,
      );
    await quota(2);
    await job(pool, "capped", { parallelism: 3 });
    expect((await waiting(pool, "capped", "PodsMissing")).message).toBe("it waits until all of its 3 pods exist");
    expect((await pool.pods("capped")).every(isGated)).toBe(true);
  });

  test("that names Kueue in a cluster without it is queued all the same", async () => {
    const pool = await Pool.open(cluster, { limit: 0 });
    await grouped(pool, "labelled", { "kueue.x-k8s.io/queue-name": "q" }, { spec: { schedulerName: "another" } });
    await waiting(pool, "labelled", "AboveLimit");
  });
});

describe.concurrent("pods that start alone", () => {
  test("a Deployment runs as many as its quota allows, and a preempted pod's replacement waits", async ({ expect }) => {
    const { owner, borrower } = await lentNode(3);
    await borrower.setQueue({ limit: 3 });
    await cluster.kube.client(Deployment).create(replicated(borrower, "server", 4));
    await Promise.all([running(borrower, "server", 3), waiting(borrower, "server", "QuotaInUse")]);
    await owner.bare("rightful-pod");
    await running(owner, "rightful", 1);
    await expect.poll(async () => (await borrower.pods("server")).filter(isGated).length).toBe(2);
    await running(borrower, "server", 2);
  });

  test("a rolling update at full quota says why it waits and what to change, and then goes on", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 1 });
    await pool.addNode(2);
    const deployments = cluster.kube.client(Deployment);
    await deployments.apply(replicated(pool, "vllm", 1));
    const [old] = await running(pool, "vllm", 1);
    await deployments.apply(replicated(pool, "vllm", 1, { cpu: "1" }));
    expect((await waiting(pool, "vllm", "QuotaInUse")).message).toMatch(
      /rolling update of Deployment vllm.*maxUnavailable/,
    );
    await deployments.patch(pool.ref("vllm"), {
      spec: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } },
    });
    await waitFor("the new pod", async () =>
      (await pool.pods()).some((pod) => isRunning(pod) && pod.metadata.uid !== old!.metadata.uid),
    );
  });

  test("a StatefulSet starts in order, and its pod comes back under the same name", async () => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    await cluster.kube.client(StatefulSet).create(replicated(pool, "notebook", 2));
    const [first] = await running(pool, "notebook", 2);
    await cluster.kube.client(Pod).delete(first!.metadata);
    await cluster.until(Pod, first!.metadata, (pod) => isRunning(pod) && pod.metadata.uid !== first!.metadata.uid);
    await charged(pool, 2);
  });

  test("a pod with a nodeName is queued, and runs there", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const [, nodeName] = [await pool.addNode(1), await pool.addNode(4)];
    expect(isGated(await pool.bare("pinned-pod", { spec: { nodeName } }))).toBe(true);
    expect((await running(pool, "pinned", 1))[0]?.spec.nodeName).toBe(nodeName);
  });

  test("a pod that cannot be booked is refused by the name of its field", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await expect(pool.bare("unit", { gpus: { "nvidia.com/gpumem": "16Gi" } })).rejects.toThrow(
      /spec.containers\[0\].resources.limits.* MiB/,
    );
    await expect(grouped(pool, "sizeless", { "kueue.x-k8s.io/pod-group-name": "g" })).rejects.toThrow(
      "metadata.annotations[kueue.x-k8s.io/pod-group-total-count]: must be a whole number",
    );
  });
});

describe.concurrent("a pod group", () => {
  test.for([
    [{ "kueue.x-k8s.io/pod-group-name": "My_Group" }, { "kueue.x-k8s.io/pod-group-total-count": "3" }],
    [
      { "pod-group.scheduling.sigs.k8s.io/name": "My_Group", "pod-group.scheduling.sigs.k8s.io/min-available": "3" },
      {},
    ],
  ] as const)(
    "named by %j starts once it is whole, and is evicted as one",
    async ([labels, annotations], { expect }) => {
      const { owner, borrower } = await lentNode(3);
      await grouped(borrower, "g-driver", labels, { annotations, gpus: 0 });
      await grouped(borrower, "g-small", labels, { annotations });
      await waiting(borrower, "My_Group", "PodsMissing");
      await grouped(borrower, "g-large", labels, { annotations, gpus: 2 });
      await running(borrower, "g", 3);

      await owner.bare("rightful-pod");
      await running(owner, "rightful", 1);
      await expect.poll(async () => (await borrower.pods()).map(({ metadata }) => metadata.name)).toEqual(["g-driver"]);
      await expect.poll(() => cluster.list(GpuClaim, borrower.namespace)).toEqual([]);
    },
  );

  test("starts with its minimum if more pods exist, and a second run with its name starts whole again", async ({
    expect,
  }) => {
    const pool = await Pool.open(cluster, { limit: 2 });
    const labels = {
      "pod-group.scheduling.sigs.k8s.io/name": "g",
      "pod-group.scheduling.sigs.k8s.io/min-available": "2",
    };
    for (const name of ["g-0", "g-1", "g-2"]) await grouped(pool, name, labels);
    await waiting(pool, "g", "NeverFits");
    await pool.addNode(4);
    for (const count of [2, 1])
      for (const { metadata } of await running(pool, "g", count)) await cluster.sandbox.simulated.exit(metadata, 0);
    await expect.poll(() => cluster.list(GpuClaim, pool.namespace)).toEqual([]);
    await grouped(pool, "again-0", labels);
    await waiting(pool, "g", "PodsMissing");
  });

  test("that a Job makes has that Job's terms, and says what is wrong with them", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(1);
    const labels = {
      "pod-group.scheduling.sigs.k8s.io/name": "g",
      "pod-group.scheduling.sigs.k8s.io/min-available": "1",
    };
    const limit = (seconds: string) => ({ annotations: { "remuda.dev/max-run-seconds": seconds } });
    const jobs = cluster.kube.client(Job);
    await jobs.create({
      metadata: { ...pool.ref("j"), ...limit("2h") },
      spec: { template: { ...pool.template(), metadata: { labels } } },
    });
    expect((await waiting(pool, "g", "InvalidSpec")).message).toContain('"2h" must be a whole number of seconds');
    await jobs.patch(pool.ref("j"), { metadata: limit("1") });
    await cluster.until(Job, pool.ref("j"), ({ status }) => isTrue(status?.conditions, "Failed"));
  });

  test("named by coscheduling's label has the size of its PodGroup, which it waits for", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    await cluster.sandbox.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.scheduling.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: scheduling.x-k8s.io
  names: {kind: PodGroup, plural: podgroups}
  scope: Namespaced
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`);
    await cluster.sandbox.kubectl(["wait", "--for=condition=Established", "crd/podgroups.scheduling.x-k8s.io"]);
    const labels = { "scheduling.x-k8s.io/pod-group": "g" };
    await grouped(pool, "g-0", labels);
    expect((await waiting(pool, "g", "PodGroupNotFound")).message).toBe("PodGroup g does not exist");
    const podGroup = {
      apiVersion: "scheduling.x-k8s.io/v1alpha1",
      kind: "PodGroup",
      metadata: { name: "g" },
      spec: { minMember: 2 },
    };
    await cluster.sandbox.apply([podGroup], pool.namespace);
    expect((await waiting(pool, "g", "PodsMissing")).message).toBe("it waits until all of its 2 pods exist");
    await grouped(pool, "g-1", labels);
    await running(pool, "g", 2);
  });
});

test("a plain pod gets its queue's RuntimeClass with that class's overhead, unless it names its own", async ({
  expect,
}) => {
  const runtimeClass = (name: string, cpu: string) => ({
    apiVersion: "node.k8s.io/v1",
    kind: "RuntimeClass",
    metadata: { name },
    handler: name,
    overhead: { podFixed: { cpu } },
  });
  await cluster.sandbox.apply([runtimeClass("nvidia", "100m"), runtimeClass("kata", "200m")]);
  const pool = await Pool.open(cluster, { runtimeClassName: "nvidia" });
  await pool.addNode(2);
  const pods = [
    await pool.bare("p-a"),
    await pool.bare("p-b", { spec: { runtimeClassName: "kata" } }),
    await pool.bare("p-c", { gpus: 0 }),
  ];
  expect(pods.map((pod) => [runtimeClassOf(pod), pod.spec.overhead])).toEqual([
    ["nvidia", { cpu: "100m" }],
    ["kata", { cpu: "200m" }],
    [undefined, undefined],
  ]);
  await running(pool, "p", 3);
});

describe.concurrent("other devices", () => {
  test("DRA cards are booked by their selectors, and allocated by kube-scheduler", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 3 });
    const nodes = { A10: await pool.addNode(0), H100: await pool.addNode(0) };
    const api = { apiVersion: "resource.k8s.io/v1" };
    const slices = Object.entries(nodes).map(([model, node]) => {
      const devices = [0, 1].map((i) => draCard(i, `GPU-${node}-${i}`, model, "24Gi"));
      const spec = {
        driver: "gpu.nvidia.com",
        nodeName: node,
        pool: { name: node, generation: 1, resourceSliceCount: 1 },
        devices,
      };
      return { ...api, kind: "ResourceSlice", metadata: { name: node }, spec };
    });
    const deviceClass = (name: string) => ({
      ...api,
      kind: "DeviceClass",
      metadata: { name },
      spec: { selectors: [{ cel: { expression: `device.driver == '${name}'` } }] },
    });
    const template = (name: string, deviceClassName: string, expression: string) => {
      const requests = [{ name: "gpu", exactly: { deviceClassName, selectors: [{ cel: { expression } }] } }];
      return { ...api, kind: "ResourceClaimTemplate", metadata: { name }, spec: { spec: { devices: { requests } } } };
    };
    const templates = [
      template("nic", "net.example.com", "true"),
      template("h100", "gpu.nvidia.com", "device.attributes['gpu.nvidia.com'].productName == 'H100'"),
      template("odd", "gpu.nvidia.com", "[1].sum() == 1"),
    ];
    await cluster.sandbox.apply(
      [...slices, deviceClass("net.example.com"), deviceClass("gpu.nvidia.com"), ...templates],
      pool.namespace,
    );
    const claiming = (name: string) => ({
      gpus: 0,
      spec: { resourceClaims: [{ name: "d", resourceClaimTemplateName: name }] },
    });

    await job(pool, "pair", { parallelism: 2 }, claiming("h100"));
    const pair = await running(pool, "pair", 2);
    expect(pair.map(({ spec }) => spec.nodeName)).toEqual([nodes.H100, nodes.H100]);
    await cluster.until(
      GpuDevice,
      { name: `gpu-${nodes.H100}-1` },
      ({ status }) => status?.usedBy === `${pool.namespace}/pair`,
    );
    await job(pool, "third", {}, claiming("h100"));
    await waiting(pool, "third", "NoRoom");
    expect(isGated(await pool.bare("nic", claiming("nic")))).toBe(false);

    await job(pool, "odd", {}, claiming("odd"));
    expect((await waiting(pool, "odd", "LeftToScheduler")).message).toContain("cannot evaluate its device selector");
    await Promise.all([running(pool, "odd", 1), charged(pool, 3)]);
  });

  test("Volcano's plugin is told each pod's share, one pod at a time", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const uuid = `GPU-${pool.namespace}`;
    const node = await pool.addNode(0, {
      annotations: { "volcano.sh/node-vgpu-register": `${uuid},10,24000,NVIDIA-NVIDIA A10,true,hami-core:` },
      allocatable: {
        "volcano.sh/vgpu-number": "10",
        "volcano.sh/vgpu-memory": "24000",
        "volcano.sh/vgpu-cores": "100",
      },
    });
    const gpus = { "volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 6000, "volcano.sh/vgpu-cores": 20 };
    await job(pool, "shares", { parallelism: 2 }, { gpus, spec: { schedulerName: "volcano" } });
    for (const { metadata } of await running(pool, "shares", 2))
      expect(metadata.annotations).toMatchObject({
        "volcano.sh/vgpu-node": node,
        "volcano.sh/bind-phase": "allocating",
        "volcano.sh/devices-to-allocate": `${uuid},NVIDIA,6000,20:`,
      });
    await charged(pool, 0.5);
  });

  test.for([
    ["amd.com/gpu", 2],
    ["nvidia.com/mig-3g.20gb", 0.856],
  ] as const)("pods of %s wait for their quota", async ([resource, used]) => {
    const pool = await Pool.open(cluster, { limit: Math.ceil(used) });
    await pool.addNode(0, { allocatable: { [resource]: "4" } });
    await job(pool, "first", { parallelism: 2 }, { gpus: { [resource]: 1 } });
    await running(pool, "first", 2);
    await job(pool, "second", {}, { gpus: { [resource]: 1 } });
    await Promise.all([waiting(pool, "second", "QuotaInUse"), charged(pool, used)]);
  });
});

describe("the command", () => {
  async function remuda(...args: string[]) {
    const command = [process.execPath, projectFile("packages/cli/dist/main.js"), ...args];
    return (await launch(command, { KUBECONFIG: cluster.sandbox.plane.kubeconfig }).ended).stdout;
  }

  test("lists plain workloads, says why they wait, and shows them on their cards", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 2 });
    await pool.addNode(4);
    await cluster.kube.client(Deployment).create(replicated(pool, "server", 3));
    await Promise.all([running(pool, "server", 2), waiting(pool, "server", "QuotaInUse")]);
    await job(pool, "train", { parallelism: 2 });
    await waiting(pool, "train", "QuotaInUse");

    await expect
      .poll(() => remuda("ls", "-n", pool.namespace))
      .toMatch(/deployment\/server +Running +\S+ +2 .*\njob\/train +Queued +\S+ +2 /);
    expect(await remuda("ls", "-n", pool.namespace, "-l", "app=server")).not.toContain("job/train");
    expect(await remuda("why", "train", "-n", pool.namespace)).toMatch(
      /job\/train is Queued.*QuotaInUse.*Pods: 0 of 2 ready/s,
    );
    expect(await remuda("why", "deployment/server", "-n", pool.namespace)).toMatch(
      /1 of its 3 pods wait.*Pods: 2 of 3 ready/s,
    );
    await expect.poll(() => remuda("gpus")).toMatch(new RegExp(`${pool.namespace}\\S*server`));
    expect(await remuda("doctor")).toMatch(/GPU limits +ok +the gating webhook/);
  });
});

describe("the webhook", () => {
  test("lets a user who may edit pods change neither the gate nor the booking, and all else", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(1);
    await pool.bare("runs-pod");
    await running(pool, "runs", 1);
    await pool.bare("waits", { spec: { schedulingGates: [{ name: GPU_GATE }] } });
    await waiting(pool, "waits", "NoRoom");
    const kubectl = (...args: string[]) => cluster.sandbox.kubectl([...args, "-n", pool.namespace]);
    await kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--user=researcher");
    const patch = (pod: string, change: object) =>
      kubectl("--as=researcher", "patch", "pod", pod, "--type=merge", "-p", JSON.stringify(change));

    await waitFor("the right to edit", () =>
      patch("waits", { metadata: { labels: { mine: "yes" } } }).catch(() => false),
    );
    const refused = "only the GPU queue may";
    await expect(patch("waits", { spec: { schedulingGates: null } })).rejects.toThrow(refused);
    await expect(patch("waits", { metadata: { labels: { "remuda.dev/gang": null } } })).rejects.toThrow(refused);
    await expect(patch("runs-pod", { metadata: { annotations: { "remuda.dev/gpus": "0.001" } } })).rejects.toThrow(
      refused,
    );
  });

  test("keeps an idle connection for longer than the API server's 90 s, so that no request meets a closing one", async ({
    expect,
  }) => {
    const [response] = await once(get(settings.GPU_WEBHOOK_URL!, { rejectUnauthorized: false }), "response");
    response.destroy();
    expect(Number(/timeout=(\d+)/.exec(response.headers["keep-alive"])?.[1])).toBeGreaterThan(90);
  });

  test("while it is down refuses a queue's GPU pods and no others, and returns with the same certificate", async ({
    expect,
  }) => {
    const [pool, unqueued] = [await Pool.open(cluster), await Pool.open(cluster, null)];
    await pool.addNode(1);
    expect((await unqueued.bare("before")).metadata.labels).toBeUndefined();
    const secret = () => cluster.get(Secret, { namespace: "remuda-system", name: "remuda-gpu-webhook" });
    const before = await secret();
    await cluster.settled();
    await cluster.stop("gpu");
    await expect(pool.bare("gpu")).rejects.toThrow('failed calling webhook "gpu.remuda.dev"');
    await pool.bare("cpu", { gpus: { "nvidia.com/gpu": 0 } });
    await unqueued.bare("during");
    await (await cluster.spawn("gpu", settings)).ready();
    await pool.bare("gpu");
    await cluster.until(Pod, pool.ref("gpu"), isRunning);
    expect(await secret()).toEqual(before);
  });

  test("books the pods of every namespace once there is a HAMi node, and never preempts those of no queue", async ({
    expect,
  }) => {
    const unqueued = await Pool.open(cluster, null);
    const node = await unqueued.addNode(1, { hami: true });
    await webhookReady(cluster, unqueued.namespace);
    await unqueued.bare("share-pod", { gpus: { "nvidia.com/gpumem-percentage": 50 } });
    const [pod] = await running(unqueued, "share", 1);
    expect(pod?.metadata.annotations?.["hami.io/vgpu-devices-allocated"]).toBe(`GPU-${node}-0,NVIDIA,12000,0:;`);
    const owner = await unqueued.neighbour({ guaranteed: 1 });
    await owner.bare("rightful");
    await waiting(owner, "rightful", "NoRoom");
    await cluster.sandbox.simulated.exit(pod!.metadata, 0);
    await cluster.until(Pod, owner.ref("rightful"), isRunning);
  });

  test("leaves the ledger settled, with nothing overbooked or leaked", async ({ expect }) => {
    await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
    await cluster.settled();
  });
});
