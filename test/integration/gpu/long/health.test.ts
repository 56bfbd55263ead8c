import {
  AttemptRecord,
  bareKind,
  GpuDevice,
  Job,
  type KubeObject,
  keyOf,
  lifecycleOf,
  Node,
  type Pod,
  RayCluster,
  RayJob,
} from "@remuda/core/resources";
import { createNamespace, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { launch } from "../../../support/command.ts";
import { type StandInCard, StandInExporters } from "../../../support/dcgm-stand-in.ts";
import { Pool, webhookReady } from "../../../support/gpu.ts";
import { REMUDA } from "../../../support/member.ts";
import { RaySteps, rayCluster, rayJob, StandInRay } from "../../../support/ray.ts";
import { runtime, trainer, trainJob } from "../../../support/training.ts";
import { TrainingRun } from "../../../support/training-run.ts";

const cluster = useCluster({
  services: ["watcher", "ray", "training", "gc"],
  nodes: [],
  settings: { GPU_SCRAPE_SECONDS: "0.3", RAY_JOB_POLL_INTERVAL: "200ms" },
});
const steps = new RaySteps(cluster);
let exporters: StandInExporters;
let ray: StandInRay;

beforeAll(async () => {
  await (await cluster.spawn("gpu", await cluster.sandbox.prepareWebhook())).ready();
  await createNamespace(cluster.kube, "kube-system");
  exporters = new StandInExporters(cluster.sandbox);
  ray = new StandInRay(cluster.sandbox);
  cluster.sandbox.simulated.onArrival = ({ metadata }) => (metadata.name.startsWith("blocked") ? "pending" : "ready");
  await webhookReady(cluster, (await Pool.open(cluster)).namespace);
});

const remuda = async (line: string) =>
  (await launch([...REMUDA, ...line.split(" ")], { KUBECONFIG: cluster.sandbox.plane.kubeconfig }).ended).stdout;
const card = (node: string, index: number, more: Partial<StandInCard> = {}): StandInCard => ({
  uuid: `GPU-${node}-${index}`,
  utilization: 90,
  memoryMiB: 8000,
  ...more,
});
const phaseIs = (phase: string) => (object: KubeObject) => lifecycleOf(object)?.phase === phase;
const inPool = (pool: Pool) => ({ nodeSelector: { pool: pool.label } });
const train = (pool: Pool, name: string, nodes = 1, restarts = 0) =>
  TrainingRun.start(
    cluster,
    trainJob(name).nodes(nodes).gpus(1),
    runtime(name)
      .groups(trainer().failFast().pod(inPool(pool)))
      .restarts(restarts),
    pool.namespace,
  );
const moreScrapes = (node: string, count: number) => {
  const until = exporters.scrapes(node) + count;
  return waitFor(`${count} scrapes`, () => exporters.scrapes(node) >= until);
};

describe.concurrent("a card that fails", () => {
  test("says why, has its user moved at no cost to the retry budget, and gets nothing new until it is mended", async ({
    expect,
  }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(2, { hami: true });
    const cards = [card(node, 0), card(node, 1)];
    await exporters.add(node, () => cards);
    const run = await train(pool, "job");
    const [first] = await run.running("node", 1);
    const used = cards.find(({ uuid }) =>
      first!.metadata.annotations!["hami.io/vgpu-devices-allocated"]!.includes(uuid),
    )!;
    const ref = { name: used.uuid.toLowerCase() };

    used.xid = 43;
    await moreScrapes(node, 3);
    expect((await cluster.get(GpuDevice, ref))?.status?.state).toBe("Healthy");
    used.xid = 79;
    const { status } = await cluster.until(GpuDevice, ref, (device) => device.status?.state === "Unhealthy");
    expect(status?.lifecycle).toMatchObject({
      reason: "Xid79",
      message: "its driver reported a fall off the bus (Xid 79)",
    });

    const moved = await run.reaches("Running", ({ lifecycle }) => lifecycle?.attempt === 2);
    const [second] = await run.running("node", 1);
    expect([
      moved.restarts,
      second!.metadata.annotations!["hami.io/vgpu-devices-allocated"]!.includes(used.uuid),
    ]).toEqual([undefined, false]);
    await expect
      .poll(() => cluster.warnings(pool.namespace))
      .toContainEqual(expect.stringMatching(/^GpuFailed: card .*Xid 79/));
    expect((await cluster.list(AttemptRecord, pool.namespace)).map(({ spec }) => spec.failure.cause)).toEqual([
      "Hardware",
    ]);

    const next = await train(pool, "next");
    await next.reaches("NoRoom");
    await cluster.sandbox.kubectl(["annotate", "gpudevice", ref.name, "remuda.dev/ignore-fault=Xid79"]);
    await next.reaches("Running");
  });

  test("under the stock plugin stops only the pod that has it, and closes the node while the plugin offers it", async ({
    expect,
  }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(3);
    const [lucky, unlucky] = [await train(pool, "lucky"), await train(pool, "unlucky")];
    const pods = [...(await lucky.running("node", 1)), ...(await unlucky.running("node", 1))];
    const [spared, lost] = pods.map(({ metadata }) => keyOf(metadata));
    await exporters.add(node, () => [
      card(node, 0, { pod: lost, rowRemapFailure: true }),
      card(node, 1),
      card(node, 2, { pod: spared }),
    ]);

    await unlucky.reaches("NeverFits");
    expect((await pool.devices(node)).map(({ status }) => status?.lifecycle?.reason)).toEqual([
      "RowRemapFailure",
      "BesideFailedCard",
      "BesideFailedCard",
    ]);
    await cluster.kube
      .client(Node)
      .patch({ name: node }, { status: { allocatable: { "nvidia.com/gpu": "2" } } }, { subresource: "status" });
    await unlucky.reaches("Running");
    expect((await lucky.running("node", 1))[0]?.metadata.uid).toBe(pods[0]!.metadata.uid);
  });

  test("is known from a node's condition too, and a plain Job is moved", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(1);
    const { metadata } = await cluster.kube
      .client(Job)
      .create({ metadata: pool.ref("plain"), spec: { backoffLimit: 0, template: pool.template() } });
    await cluster.until(Job, metadata, ({ status }) => status?.ready === 1);
    const spare = await pool.addNode(1);
    const condition = (status: string) =>
      cluster.kube
        .client(Node)
        .patch(
          { name: node },
          { status: { conditions: [{ type: "GpuMemWatch", status, message: "DBE on GPU:0" }] } },
          { type: "strategic", subresource: "status" },
        );
    await condition("True");
    await expect.poll(async () => (await pool.pods()).map(({ spec }) => spec.nodeName)).toEqual([spare]);
    expect((await cluster.get(Job, metadata))?.status?.failed).toBeUndefined();
    await condition("False");
    await cluster.until(GpuDevice, { name: `${node}-gpu-0` }, ({ status }) => status?.state === "Healthy");
  });

  test("is not taken on the word of a pod in a user's namespace", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const [node, other] = [await pool.addNode(1), await pool.addNode(1)];
    await exporters.add(node, () => [card(node, 0, { xid: 79 })], pool.namespace);
    await exporters.add(other, () => [card(other, 0)]);
    await moreScrapes(other, 5);
    expect([exporters.scrapes(node), (await pool.devices(node))[0]?.status?.state]).toEqual([0, "Healthy"]);
  });
});

describe("an idle workload", () => {
  test("is warned and then suspended, unless it works, is exempt, or has no readings", async ({ expect }) => {
    const pool = await Pool.open(cluster, { idle: { seconds: 3, action: "Suspend", exempt: ["*/trainjob/exempt"] } });
    const runs = new Map<string, TrainingRun>();
    for (const name of ["working", "exempt", "unread", "idle"]) {
      const node = await pool.addNode(1);
      runs.set(name, await train(pool, name));
      await runs.get(name)!.running("node", 1);
      await exporters.add(node, () =>
        name === "unread" ? undefined : [card(node, 0, { utilization: name === "working" ? 40 : 0 })],
      );
    }
    await runs.get("idle")!.reaches("Suspended");
    const phases = await Promise.all([...runs.values()].map(async (run) => (await run.status()).phase));
    expect(phases).toEqual(["Running", "Running", "Running", "Suspended"]);
    await expect
      .poll(async () => (await cluster.warnings(pool.namespace)).map((line) => line.split(":")[0]!).sort())
      .toEqual(["Idle", "IdleSuspended"]);

    const listed = await remuda(`ls -n ${pool.namespace}`);
    expect(listed).toMatch(
      /exempt +Running +\S+ +1 +idle \d+s .*unread +Running +\S+ +1 +- .*working +Running +\S+ +1 +40%/s,
    );
    expect(await remuda(`why idle -n ${pool.namespace}`)).toMatch(/Idle: its GPUs did no work for 3 s/);
    const { rows } = JSON.parse(await remuda(`usage -n ${pool.namespace} --by workload -o json`));
    const splitOf = (name: string) =>
      rows.find(({ workload }: { workload: string }) => workload === `trainjob/${name}`).split;
    expect([splitOf("exempt").idle > 0, splitOf("working").idle, splitOf("unread").idle]).toEqual([true, 0, 0]);
  });

  test("that is a StatefulSet is scaled to zero", async ({ expect }) => {
    const pool = await Pool.open(cluster, { idle: { seconds: 1, action: "Suspend" } });
    const node = await pool.addNode(1);
    await exporters.add(node, () => [card(node, 0, { utilization: 0 })]);
    const sets = cluster.kube.client(bareKind("apps/v1", "StatefulSet", "statefulsets", "none"));
    const template = { metadata: { labels: { app: "a" } }, spec: { ...pool.template().spec, restartPolicy: "Always" } };
    await sets.create({ metadata: pool.ref("notebook"), spec: { selector: { matchLabels: { app: "a" } }, template } });
    await expect.poll(() => sets.get(pool.ref("notebook"))).toMatchObject({ spec: { replicas: 0 } });
  });

  test("that is a Ray cluster with no job needs no exporter", async ({ expect }) => {
    const pool = await Pool.open(cluster, { idle: { seconds: 2, action: "Suspend" } });
    await pool.addNode(2);
    const own = () => rayCluster("forgotten").head({ gpus: 1, pod: inPool(pool) });
    const job = await steps.create(rayJob().mode("HTTPMode").cluster(own()), pool.namespace);
    const { status } = await cluster.until(RayJob, job, (each) => each.status?.jobStatus === "RUNNING");
    await cluster.until(RayCluster, await steps.create(own(), pool.namespace), phaseIs("Suspended"));
    const ofJob = pool.ref(status!.rayClusterName!);
    expect((await cluster.get(RayCluster, ofJob))?.spec.suspend).toBeFalsy();

    ray.in(pool.namespace).finish("SUCCEEDED");
    await cluster.until(RayCluster, ofJob, phaseIs("Suspended"));
    expect(lifecycleOf(await cluster.get(RayJob, job))?.phase).toBe("Succeeded");
  });

  test.for(["InvalidImageName", "CreateContainerConfigError"])(
    "that is held up by %s gives up its cards, and says why",
    async (reason, { expect }) => {
      const pool = await Pool.open(cluster, { startTimeoutSeconds: 5 });
      await pool.addNode(1);
      const blocked = await train(pool, "blocked");
      const pod = await waitFor("its pod", async () => (await blocked.pods()).find(({ spec }) => spec.nodeName));
      await cluster.sandbox.simulated.stall(pod, reason, "no such thing");
      const { lifecycle } = await blocked.reaches("Queued", (status) => status.lifecycle?.reason === "StartFailed");
      expect(lifecycle?.message).toMatch(
        /gave up its GPUs after 5 s: pod blocked-\S+ container node cannot start: no such thing/,
      );
      await (await train(pool, "next")).reaches("Running");
      expect((await cluster.list(AttemptRecord, pool.namespace)).map(({ spec }) => spec.failure.cause)).toEqual([
        "Image",
      ]);
    },
  );
});

describe("failures on a node", () => {
  const fail = (pod: Pod) => cluster.sandbox.simulated.exit(pod.metadata, 1);

  test("make a restart avoid it, and count as lost hours", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await Promise.all([pool.addNode(1), pool.addNode(1), pool.addNode(1)]);
    const run = await train(pool, "job", 2, 1);
    const [first, second] = await run.running("node", 2);
    const hours = async () => JSON.parse(await remuda(`usage -n ${pool.namespace} -o json`)).rows[0]?.split;
    await waitFor("some work", async () => (await hours())?.working > 4 / 3600);
    await fail(second!);
    await run.reaches("Running", ({ restarts }) => restarts === 1);
    const nodes = (await run.running("node", 2)).map(({ spec }) => spec.nodeName);
    expect([nodes.includes(first!.spec.nodeName), nodes.includes(second!.spec.nodeName)]).toEqual([true, false]);
    await expect.poll(async () => (await hours()).lost).toBeGreaterThan(2 / 3600);
    expect(await cluster.service("gc").metric("remuda_gpu_lost_seconds_total", pool.namespace)).toBeGreaterThan(2);
    expect(await cluster.service("gc").metric("remuda_gpu_booked_seconds_total", pool.namespace)).toBeGreaterThan(4);
  });

  test("of one user never set it aside, and of several do, until an administrator releases it", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const node = await pool.addNode(8);
    async function failJobs(own: Pool, count: number) {
      const jobs = cluster.kube.client(Job);
      for (let i = 0; i < count; i++)
        await jobs.create({ metadata: own.ref(`job-${i}`), spec: { backoffLimit: 0, template: own.template() } });
      const running = async () => (await own.pods()).filter(({ status }) => status?.phase === "Running");
      await waitFor("them to run", async () => (await running()).length === count);
      for (const pod of await running())
        await cluster.sandbox.simulated.exit(pod.metadata, {
          code: 1,
          reason: "Error",
          message: "GPU has fallen off the bus",
        });
      await expect.poll(() => cluster.list(AttemptRecord, own.namespace)).toHaveLength(count);
    }
    const taints = async () => (await cluster.get(Node, { name: node }))?.spec?.taints?.map(({ key }) => key);

    await failJobs(pool, 8);
    await cluster.settled();
    expect(await taints()).toBeUndefined();
    await failJobs(await pool.neighbour(), 2);
    await expect.poll(taints).toEqual(["remuda.dev/quarantined"]);
    const { status } = await cluster.until(
      GpuDevice,
      { name: `${node}-gpu-0` },
      (device) => device.status?.state === "Unhealthy",
    );
    expect(status?.lifecycle?.message).toMatch(/is set aside: \d+ workloads of 2 users failed first on it/);
    await expect
      .poll(() => cluster.warnings("default"))
      .toContainEqual(expect.stringContaining(`kubectl taint node ${node} remuda.dev/quarantined-`));

    const next = await train(pool, "next");
    expect((await next.reaches("NeverFits")).message).toContain("has been set aside");
    await cluster.sandbox.kubectl(["taint", "node", node, "remuda.dev/quarantined-"]);
    await next.reaches("Running");
    await cluster.settled();
    expect(await taints()).toBeUndefined();
  });
});
