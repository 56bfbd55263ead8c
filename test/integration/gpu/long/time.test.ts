import {
  AITrainingJob,
  GpuQueue,
  isTrue,
  Job,
  lifecycleOf,
  RayCluster,
  RayJob,
  TrainingRuntime,
  TrainJob,
} from "@remuda/core/resources";
import { projectFile } from "@remuda/sandbox";
import { beforeAll, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { launch } from "../../../support/command.ts";
import { aiJob, replicas } from "../../../support/elastic.ts";
import { Pool, webhookReady } from "../../../support/gpu.ts";

const cluster = useCluster({ services: ["watcher", "ray", "training"], nodes: [] });
const LIMIT = "remuda.dev/max-run-seconds";
let settings: Record<string, string>;

beforeAll(async () => {
  settings = await cluster.sandbox.prepareWebhook();
  await (await cluster.spawn("gpu", settings)).ready();
  await webhookReady(cluster, (await Pool.open(cluster)).namespace);
});

async function trainJob(pool: Pool, name: string, annotations: Record<string, string> = {}) {
  const { spec } = pool.template();
  const template = { spec: { ...spec, containers: [{ ...spec.containers[0], name: "node" }] } };
  const replicatedJobs = [{ name: "node", template: { spec: { template } } }];
  await cluster.kube
    .client(TrainingRuntime)
    .apply({ metadata: pool.ref("runtime"), spec: { template: { spec: { replicatedJobs } } } });
  const runtimeRef = { kind: "TrainingRuntime", name: "runtime" };
  return (
    await cluster.kube.client(TrainJob).create({ metadata: { ...pool.ref(name), annotations }, spec: { runtimeRef } })
  ).metadata;
}

async function poolOf(gpus: number, queue: object = {}) {
  const pool = await Pool.open(cluster, queue);
  await pool.addNode(gpus);
  return pool;
}

const hasOverrun = (object: unknown) =>
  lifecycleOf(object)?.phase === "Failed" && lifecycleOf(object)?.reason === "TimeLimitExceeded";

test.concurrent("each kind of job is warned, and then fails at its queue's limit", async ({ expect }) => {
  const pool = await poolOf(8, { maxRunSeconds: 5 });
  const { kube } = cluster;
  const rayClusterSpec = { headGroupSpec: { template: pool.template({ spec: { restartPolicy: "Always" } }) } };
  const elastic = aiJob("elastic").role("worker", replicas(1).gpus(1)).build();
  await Promise.all([
    trainJob(pool, "train"),
    kube.client(AITrainingJob).create({ ...elastic, metadata: pool.ref("elastic") }),
    kube
      .client(RayJob)
      .create({ metadata: pool.ref("ray"), spec: { submissionMode: "InteractiveMode", rayClusterSpec } }),
    kube.client(RayCluster).create({ metadata: pool.ref("cluster"), spec: rayClusterSpec }),
    kube.client(Job).create({ metadata: pool.ref("plain"), spec: { template: pool.template() } }),
  ]);
  await Promise.all([
    cluster.until(TrainJob, pool.ref("train"), hasOverrun),
    cluster.until(AITrainingJob, pool.ref("elastic"), hasOverrun),
    cluster.until(RayJob, pool.ref("ray"), hasOverrun),
    cluster.until(RayCluster, pool.ref("cluster"), ({ status }) => status?.lifecycle?.reason === "TimeLimitExceeded"),
    cluster.until(Job, pool.ref("plain"), ({ status }) => isTrue(status?.conditions, "Failed")),
  ]);
  await cluster.until(GpuQueue, { name: pool.namespace }, ({ status }) => status?.used === 0);
  expect((await cluster.warnings(pool.namespace)).filter((text) => text.startsWith("TimeLimitNear"))).toHaveLength(5);
});

test.concurrent("a job that asks to be queued again lets the next one run, and then runs again", async () => {
  const pool = await poolOf(1);
  const again = await trainJob(pool, "again", { [LIMIT]: "4", "remuda.dev/on-time-limit": "Requeue" });
  await cluster.until(TrainJob, again, ({ status }) => status?.lifecycle?.phase === "Running");
  const next = await trainJob(pool, "next", { [LIMIT]: "2" });
  await cluster.until(TrainJob, next, hasOverrun);
  await cluster.until(TrainJob, again, ({ status }) => (status?.lifecycle?.counts?.admitted ?? 0) >= 2);
});

test.concurrent("a limit with a unit is refused by the annotation's name", async ({ expect }) => {
  const job = await trainJob(await poolOf(1), "unit", { [LIMIT]: "2h" });
  await expect
    .poll(async () => (await cluster.get(TrainJob, job))?.status?.lifecycle?.message)
    .toContain(`metadata.annotations[${LIMIT}]: "2h" must be a whole number of seconds`);
});

test("the command shows an estimated start, and the queue's history outlives the service", async ({ expect }) => {
  const pool = await poolOf(1);
  const first = await trainJob(pool, "first", { [LIMIT]: "10800" });
  await cluster.until(TrainJob, first, ({ status }) => status?.lifecycle?.phase === "Running");
  await cluster.until(TrainJob, await trainJob(pool, "second"), ({ status }) => status?.lifecycle?.reason === "NoRoom");
  const { url, user, password } = cluster.sandbox.nats.access("integration");
  const env = { KUBECONFIG: cluster.sandbox.plane.kubeconfig, NATS_URL: url, NATS_USER: user, NATS_PASSWORD: password };
  const remuda = async (...args: string[]) =>
    (
      await launch([process.execPath, projectFile("packages/cli/dist/main.js"), ...args, "-n", pool.namespace], env)
        .ended
    ).stdout;
  expect(await remuda("ls", "-o", "wide")).toMatch(/trainjob\/second +Queued .* in 3h /);
  expect(await remuda("why", "second")).toContain("estimated start: in 3h, at ");

  const queue = { name: pool.namespace };
  const before = await cluster.until(
    GpuQueue,
    queue,
    ({ status }) => status?.history?.borrowed?.gpus === 1 && status.waiting === 1,
  );
  await cluster.restart("gpu", settings);
  await trainJob(pool, "third");
  expect((await cluster.until(GpuQueue, queue, ({ status }) => status?.waiting === 2)).status?.history).toEqual(
    before.status?.history,
  );
});
