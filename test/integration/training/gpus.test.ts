import { GpuClaim, GpuQueue, PriorityClass } from "@remuda/core/resources";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import {
  group,
  initializer,
  type RuntimeBuilder,
  runtime,
  type TrainJobBuilder,
  trainer,
  trainJob,
} from "../../support/training.ts";
import { TrainingRun } from "../../support/training-run.ts";

const cluster = useCluster({ services: ["watcher", "training", "gpu"], nodes: [{ name: "gpus", gpus: 32 }] });
beforeAll(() => cluster.kube.client(PriorityClass).create({ metadata: { name: "high" }, value: 1000 }));

/** A namespace whose queue has two cards. */
async function team() {
  const namespace = await cluster.namespace();
  await cluster.kube
    .client(GpuQueue)
    .create({ metadata: { name: namespace }, spec: { namespaces: [namespace], guaranteed: 2, limit: 2 } });
  return {
    start: (job: TrainJobBuilder, from: RuntimeBuilder = runtime("plain").groups(trainer().failFast())) =>
      TrainingRun.start(cluster, job, from, namespace),
    claimed: async () =>
      (await cluster.list(GpuClaim, namespace)).map(({ spec }) =>
        spec.groups.map(({ name, count }) => `${count} ${name}`),
      ),
  };
}
const both = (name: string) => trainJob(name).nodes(2).gpus(1);

describe.concurrent("a TrainJob in a GpuQueue", () => {
  test("has no Job until all of its gang fits, and gives its cards up when suspended or finished", async ({
    expect,
  }) => {
    const { start, claimed } = await team();
    const first = await start(trainJob("first").gpus(1));
    await first.reaches("Running");
    const second = await start(both("second"));
    const queued = await second.reaches("Queued", ({ lifecycle }) => lifecycle?.reason !== "Queued");
    expect(queued).toMatchObject({ lifecycle: { gpus: 2, queue: second.namespace } });
    expect([queued.conditions, await second.jobs()]).toEqual([undefined, []]);

    await first.change({ suspend: true });
    await second.reaches("Running");
    await first.change({ suspend: false });
    await first.reaches("Queued");
    await second.finish("node", 2);
    await first.finish("node", 1);
    await expect.poll(claimed).toEqual([]);
    await expect.poll(() => second.eventTypes()).toEqual(["created", "queued", "admitted", "running", "succeeded"]);
  });

  test("is preempted whole, at no cost to its budget, and keeps its finished initializer", async ({ expect }) => {
    const { start } = await team();
    const low = await start(
      both("low"),
      runtime().groups(initializer().seconds(0), trainer().after("dataset-initializer").failFast()),
    );
    await low.reaches("Running");
    const initializers = await low.pods("dataset-initializer");
    const high = await start(
      trainJob("high").gpus(1),
      runtime("high").groups(trainer().pod({ priorityClassName: "high" })),
    );
    await high.reaches("Running");
    await low.reaches("Queued");
    await expect.poll(() => low.pods()).toEqual(initializers);

    await high.finish("node", 1);
    await low.reaches("Running");
    await low.finish("node", 2);
    expect(await low.reaches("Succeeded")).toMatchObject({ lifecycle: { counts: { preempted: 1, admitted: 2 } } });
    expect([(await low.status()).restarts, await low.pods("dataset-initializer")]).toEqual([undefined, initializers]);
  });

  test("keeps its cards through a restart", async ({ expect }) => {
    const { start } = await team();
    const run = await start(both("job"), runtime().groups(trainer().failFast()).restarts(1));
    const [pod] = await run.running("node", 2);
    const next = await start(both("next"));
    await next.reaches("Queued");
    await cluster.sandbox.simulated.exit(pod!.metadata, 1);
    const { lifecycle } = await run.reaches("Running", ({ restarts }) => restarts);
    expect(lifecycle?.counts).toMatchObject({ queued: 1, admitted: 1 });
    expect(await next.jobs()).toEqual([]);
  });

  test.for([0, 2])(
    "books one step at a time, through a restart, when its initializer takes %s cards",
    async (cards, { expect }) => {
      const { start, claimed } = await team();
      const from = runtime()
        .groups(initializer().gpus(cards), trainer().after("dataset-initializer").failFast())
        .restarts(1);
      const run = await start(both("job"), from);
      for (const code of [1, 0]) {
        await run.running("dataset-initializer", 1);
        expect((await claimed()).flat()).not.toContain("2 node");
        await run.finish("dataset-initializer", 1);
        const [first, second] = await run.running("node", 2);
        expect(await claimed()).toEqual([["2 node"]]);
        await cluster.sandbox.simulated.exit(first!.metadata, 0);
        await cluster.sandbox.simulated.exit(second!.metadata, code);
      }
      expect((await run.reaches("Succeeded")).restarts).toBe(1);
    },
  );

  test("books an MPI launcher together with its workers", async ({ expect }) => {
    const { start, claimed } = await team();
    const run = await start(both("job"), runtime().mpi({ runLauncherAsNode: true }));
    await run.reaches("Running");
    expect(await claimed()).toEqual([["1 node", "1 launcher"]]);
  });

  test("asks for no cards that it could not use", async ({ expect }) => {
    const { start, claimed } = await team();
    const run = await start(trainJob(), runtime().groups(group("node").gpus(2).container({ comand: [] })));
    expect((await run.reaches("BadRequest")).phase).toBe("Pending");
    expect(await claimed()).toEqual([]);
  });

  test("does not escape its queue by naming a Kueue that is not installed", async ({ expect }) => {
    const { start } = await team();
    const run = await start(trainJob().gpus(3).labels({ "kueue.x-k8s.io/queue-name": "q" }));
    expect((await run.reaches("AboveLimit")).phase).toBe("Queued");
  });
});

test("an elastic TrainJob starts small, grows into spare cards, and shrinks for a job of higher priority", async ({
  expect,
}) => {
  const { start } = await team();
  const first = await start(trainJob("first").gpus(1));
  await first.reaches("Running");
  const from = runtime()
    .policy({ torch: { elasticPolicy: { minNodes: 1, maxNodes: 3 } } })
    .groups(trainer().failFast());
  const run = await start(trainJob().gpus(1), from);
  const [head] = await run.running("node", 1);
  await first.finish("node", 1);
  expect((await run.running("node", 2))[0]?.metadata.uid).toBe(head?.metadata.uid);

  const high = await start(
    trainJob("high").gpus(1),
    runtime("high").groups(trainer().pod({ priorityClassName: "high" })),
  );
  await high.reaches("Running");
  await run.finish("node", 1);
  const { restarts, lifecycle } = await run.reaches("Succeeded");
  expect([restarts, lifecycle?.counts?.preempted]).toEqual([undefined, undefined]);
});
