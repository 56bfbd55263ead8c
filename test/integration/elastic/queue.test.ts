import { type AITrainingJob, GpuClaim, GpuQueue, PriorityClass } from "@remuda/core/resources";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { aiJob, replicas, submit } from "../../support/elastic.ts";

const INTERVAL_SECONDS = 3;
const cluster = useCluster({
  nodes: [],
  services: ["watcher", "training", "gpu"],
  settings: { AITJ_GROW_INTERVAL_SECONDS: String(INTERVAL_SECONDS) },
});
const size = ({ status }: AITrainingJob) => status?.replicaStatuses?.worker?.active;

/** A namespace with a queue and a node of its own, and roles of one card a pod that run there. */
async function team(gpus: number) {
  const namespace = await cluster.namespace();
  await cluster.sandbox.simulated.add({ name: namespace, gpus });
  await cluster.kube
    .client(GpuQueue)
    .create({ metadata: { name: namespace }, spec: { namespaces: [namespace], guaranteed: gpus } });
  const workers = (count: number) => replicas(count).gpus(1).on(namespace).with({ restartLimit: 0 });
  const run = (name: string, role: ReturnType<typeof workers>) =>
    submit(cluster, aiJob(name).role("worker", role), namespace);
  /** Holds one card until the function that it gives is called. */
  async function occupy(name: string) {
    const job = await run(name, workers(1));
    await job.running();
    return async () => {
      await cluster.sandbox.simulated.exit(job.pod("worker-0"), 0);
      await job.phase("Succeed");
    };
  }
  return { namespace, workers, run, occupy };
}

beforeAll(async () => {
  await cluster.kube.client(PriorityClass).create({ metadata: { name: "urgent" }, value: 1000 });
});

describe.concurrent("an AITrainingJob in a GpuQueue", () => {
  test("under Auto, starts once its minimum fits, and grows at most once an interval", async ({ expect }) => {
    const { namespace, workers, run, occupy } = await team(4);
    const [a, b, c] = await Promise.all([occupy("a"), occupy("b"), occupy("c")]);
    const job = await run("elastic", workers(2).elastic("Auto", 2, 6));
    await job.until(({ status }) => status?.lifecycle?.phase === "Queued");
    expect(await job.pods()).toEqual([]);

    await a();
    expect(size(await job.running())).toBe(2);
    await b();
    const grown = await job.running(2);
    await c();
    const full = await job.running(3);
    expect([size(grown), size(full), full.status?.RestartCount]).toEqual([3, 4, { worker: 0 }]);
    const [first, second] = [grown, full].map(({ status }) => Date.parse(status!.resizeTime!));
    expect(second! - first!).toBeGreaterThanOrEqual(INTERVAL_SECONDS * 1000);

    for (const index of [0, 1, 2, 3]) await cluster.sandbox.simulated.exit(job.pod(`worker-${index}`), 0);
    await expect
      .poll(async () => (await job.events()).join(" "))
      .toBe("created queued admitted running restarted running restarted running succeeded");
    await expect.poll(() => cluster.list(GpuClaim, namespace)).toEqual([]);
  });

  test("under Manual, runs on until all the new cards are booked, and gives cards back", async ({ expect }) => {
    const { workers, run, occupy } = await team(3);
    const free = await occupy("a");
    const job = await run("elastic", workers(1).elastic("Manual", 1, 3));
    const resize = (count: number) => job.patch({ spec: { replicaSpecs: { worker: { replicas: count } } } });
    await job.running();
    const before = await job.uids();
    await resize(3);
    // The card that is free meanwhile is there for others.
    await (await occupy("b"))();
    expect(await job.uids()).toEqual(before);

    await free();
    expect(size(await job.running(2))).toBe(3);
    const next = await run("next", workers(2));
    await resize(1);
    expect(size(await job.running(3))).toBe(1);
    await next.running();
  });

  test("yields to a higher priority, and runs again with its restarts unspent", async ({ expect }) => {
    const { workers, run } = await team(2);
    const job = await run("patient", workers(2));
    await job.running();
    const urgent = await run("urgent", workers(1).pod({ priorityClassName: "urgent" }));
    await urgent.running();
    expect(await job.pods()).toEqual([]);
    await cluster.sandbox.simulated.exit(urgent.pod("worker-0"), 0);
    expect((await job.running(2)).status?.RestartCount).toEqual({ worker: 0 });
    await expect
      .poll(async () => (await job.events()).join(" "))
      .toBe("created queued admitted running preempted queued admitted running");
  });

  test("yields even while its spec is invalid", async ({ expect }) => {
    const { workers, run } = await team(1);
    const job = await run("broken", workers(1));
    await job.running();
    await job.patch({ spec: { restartingExitCode: "oom" } });
    const urgent = await run("urgent", workers(1).pod({ priorityClassName: "urgent" }));
    await urgent.running();
    expect(await job.pods()).toEqual([]);
    await job.patch({ spec: { restartingExitCode: null } });
    await cluster.sandbox.simulated.exit(urgent.pod("worker-0"), 0);
    await job.running(2);
  });
});
