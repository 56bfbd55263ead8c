import {
  controllerReference,
  GpuClaim,
  GpuQueue,
  JobSet,
  type KubeObject,
  Lease,
  Node,
  Pod,
  Service,
} from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { group, type JobSetBuilder, jobSet, runtime, trainer, trainJob } from "../../../support/training.ts";
import { JobSetRun, TrainingRun, WholeJob, wholeKind } from "../../../support/training-run.ts";

const RACKS = { a1: "a", a2: "a", b1: "b", b2: "b" };
const nodes = Object.keys(RACKS).map((name) => ({ name, gpus: 8 }));
const cluster = useCluster({ services: ["watcher", "training", "gpu"], nodes });
beforeAll(async () => {
  for (const [name, rack] of Object.entries(RACKS)) {
    await cluster.kube.client(Node).patch({ name }, { metadata: { labels: { rack } } });
  }
});

const label = (name: string) => `jobset.sigs.k8s.io/${name}`;
const uids = (objects: KubeObject[]) => objects.map(({ metadata }) => metadata.uid);
const start = (builder: JobSetBuilder, namespace?: string) => JobSetRun.start(cluster, builder, namespace);
const exit = (pod: Pod | undefined, code = 0) => cluster.sandbox.simulated.exit(pod!.metadata, code);

async function queued(limit: number) {
  const namespace = await cluster.namespace();
  const spec = { namespaces: [namespace], guaranteed: limit, limit };
  await cluster.kube.client(GpuQueue).create({ metadata: { name: namespace }, spec });
  return namespace;
}

describe.concurrent("a JobSet", () => {
  test("runs to its end, with events, and is deleted after a TTL that is set later", async ({ expect }) => {
    const run = await start(jobSet("js", group("a").replicas(2)).spec({ coordinator: { replicatedJob: "a" } }));
    await run.reaches("Running");
    expect((await run.pods())[1]?.metadata.labels?.[label("coordinator")]).toBe("js-a-0-0.js");
    expect((await cluster.get(Service, run.ref))?.spec.clusterIP).toBe("None");
    await run.finish("a", 2);
    expect((await run.reaches("Succeeded")).terminalState).toBe("Completed");
    await run.change({ ttlSecondsAfterFinished: 1 });
    await expect
      .poll(() => run.eventTypes(), { timeout: 60_000 })
      .toEqual(["created", "running", "succeeded", "deleted"]);
    expect(await run.jobs()).toEqual([]);
  });

  test("restarts one Job on its own cards and leaves the other's pod alone", async ({ expect }) => {
    const from = jobSet("js", group("a").replicas(2).gpus(1).failFast()).restarts(1, { action: "RestartJob" });
    const run = await start(from, await queued(2));
    const before = await run.running("a", 2);
    await exit(before[1], 1);
    await run.reaches("Running", ({ replicatedJobsStatus: [a] = [] }) => a?.jobRestarts && a.ready === 2);
    const after = await run.running("a", 2);
    expect(uids(after).map((uid) => uids(before).includes(uid))).toEqual([true, false]);
    await exit(after[0], 1);
    expect(await run.reaches("ReachedMaxRestarts")).toMatchObject({ terminalState: "Failed", restarts: 0 });
  });

  test.for([false, true])(
    "keeps finished indexes over a suspension, and moves (queued: %s)",
    async (inQueue, { expect }) => {
      const sweep = (rack: string) =>
        group("a").job({ parallelism: 1, completions: 2 }).gpus(1).failFast().pod({ nodeSelector: { rack } });
      const run = await start(jobSet("js", sweep("a")), inQueue ? await queued(1) : undefined);
      await run.finish("a", 1);
      await cluster.until(WholeJob, { ...run.ref, name: "js-a-0" }, ({ status }) => status.succeeded && status.ready);
      await run.change({ suspend: true });
      await run.reaches("Suspended", ({ replicatedJobsStatus: [a] = [] }) => a?.suspended === 1 && a.active === 0);
      await expect.poll(() => cluster.list(GpuClaim, run.namespace)).toEqual([]);
      await run.change({ suspend: false, replicatedJobs: [sweep("b").build()] });
      const [pod] = await run.running("a", 1);
      expect([
        pod?.spec.nodeName?.[0],
        pod?.metadata.annotations?.["batch.kubernetes.io/job-completion-index"],
      ]).toEqual(["b", "1"]);
      await exit(pod);
      await run.reaches("Succeeded");
    },
  );

  test("resumes with a new Job if its pods have changed in more than their place", async ({ expect }) => {
    const run = await start(jobSet("js", group("a")).spec({ suspend: true }));
    await run.reaches("Suspended", ({ replicatedJobsStatus: [a] = [] }) => a?.suspended);
    await run.change({ suspend: false, replicatedJobs: [group("a").container({ image: "other" }).build()] });
    await run.reaches("Running");
    expect((await run.jobs())[0]?.spec.template.spec.containers[0].image).toBe("other");
  });

  test("resizes a running Job, and refuses other replicas, entries or managers", async ({ expect }) => {
    const run = await start(jobSet("js", group("a").pods(1).gpus(1)), await queued(2));
    const before = await run.running("a", 1);
    await run.change({ replicatedJobs: [group("a").pods(2).gpus(1).build()] });
    expect(uids(await run.running("a", 2))[0]).toBe(uids(before)[0]);
    await expect(run.change({ replicatedJobs: [group("a").replicas(2).build()] })).rejects.toThrow(
      /replicas.*cannot be/,
    );
    await expect(run.change({ replicatedJobs: [group("b").build()] })).rejects.toThrow("cannot gain or lose entries");
    await expect(run.change({ managedBy: "example.com/x" })).rejects.toThrow(/managedBy.*cannot be/);
  });

  test("waits for all of its cards, and hands on those of a Job that completes", async ({ expect }) => {
    const namespace = await queued(3);
    const first = await start(jobSet("first", group("a").replicas(2).gpus(1)), namespace);
    const pods = await first.running("a", 2);
    const second = await start(jobSet("second", group("a").pods(2).gpus(1)), namespace);
    await second.reaches("Queued", ({ lifecycle }) => lifecycle?.reason !== "Queued");
    expect(await second.jobs()).toEqual([]);
    await exit(pods[0]);
    await second.reaches("Running");
    expect(uids(await first.running("a", 1))).toEqual(uids(pods).slice(1));
  });

  test.for(["JobSet", "TrainJob"])("tells in-place agents when to run and to restart: %s", async (kind, { expect }) => {
    const policy = { failurePolicy: { maxRestarts: 1, restartStrategy: "InPlaceRestart" } };
    const from = runtime().groups(trainer().inPlace(2)).template(policy);
    const run =
      kind === "JobSet"
        ? await start(jobSet("js", group("node").inPlace(2)).spec(policy))
        : await TrainingRun.start(cluster, trainJob().nodes(2), from);
    const pods = await run.running("node", 2);
    /** Stands in for JobSet's agent. */
    const reach = (rank: number, attempt: number) =>
      cluster.kube.client(Pod).patch(pods[rank]!.metadata, {
        metadata: { annotations: { [label("in-place-restart-attempt")]: String(attempt) } },
      });
    await Promise.all([reach(0, 0), reach(1, 0)]);
    await cluster.until(JobSet, run.ref, ({ status }) => status?.currentInPlaceRestartAttempt === 0);
    await reach(1, 1);
    await cluster.until(JobSet, run.ref, ({ status }) => status?.previousInPlaceRestartAttempt === 0);
    await reach(0, 1);
    await cluster.until(JobSet, run.ref, ({ status }) => status?.currentInPlaceRestartAttempt === 1);
    expect(uids(await run.pods())).toEqual(uids(pods));
    expect((await cluster.get(JobSet, run.ref))?.spec.failurePolicy?.restartStrategy).toBe("InPlaceRestart");
    await reach(0, 2);
    await run.reaches("ReachedMaxRestarts");
  });
});

/** Exclusive Jobs and all others keep each other out of a rack. */
async function removeAll() {
  for (const { metadata } of await cluster.list(JobSet)) await cluster.kube.client(JobSet).delete(metadata);
  const unfinished = async () => (await cluster.list(Pod)).filter((pod) => !isPodFinished(pod));
  await waitFor("every pod to go", async () => (await unfinished()).length === 0);
}

test.for([false, true])("exclusive placement gives each Job a rack of its own (queued: %s)", async (inQueue) => {
  const annotations = { "alpha.jobset.sigs.k8s.io/exclusive-topology": "rack" };
  await removeAll();
  onTestFinished(removeAll);
  const from = jobSet("js", group("a").replicas(2).pods(3).gpus(1)).meta({ annotations });
  const run = await start(from, inQueue ? await queued(6) : undefined);
  const racks = (await run.running("a", 6)).map(({ spec }) => spec.nodeName?.[0]).join("");
  expect(["aaabbb", "bbbaaa"]).toContain(racks);
});

describe("beside JobSet's operator, for which the test stands in", () => {
  const Deployment = wholeKind("apps/v1", "Deployment", "deployments");

  /** The Job that the operator makes after one restart. */
  async function runAsOperator(run: JobSetRun) {
    const owner = await run.client.patch(
      run.ref,
      { status: { restarts: 1, restartsCountTowardsMax: 1 } },
      { subresource: "status" },
    );
    const labels = {
      [label("jobset-name")]: "js",
      [label("replicatedjob-name")]: "a",
      [label("restart-attempt")]: "1",
    };
    const template = {
      metadata: { labels },
      spec: { restartPolicy: "Never", containers: [{ name: "node", image: "old" }] },
    };
    await cluster.kube.client(WholeJob).create({
      metadata: { namespace: run.namespace, name: "js-a-0", labels, ownerReferences: [controllerReference(owner)] },
      spec: { completionMode: "Indexed", completions: 1, backoffLimit: 0, template },
    });
  }

  test("JobSets are left alone while its Deployment has replicas, and then taken over with their pods", async () => {
    const ours = await start(jobSet("js", group("a")).restarts(2));
    await ours.running("a", 1);
    // Its attempt then differs from its restart count, as after a preemption.
    await ours.client.patch(ours.ref, { status: { attempt: 5 } }, { subresource: "status" });
    await cluster.until(
      WholeJob,
      { ...ours.ref, name: "js-a-0" },
      ({ metadata }) => metadata.annotations?.["remuda.dev/attempt"] === "5",
    );
    await ours.reaches("Running");

    const labels = { "app.kubernetes.io/name": "jobset" };
    const template = { metadata: { labels }, spec: { containers: [{ name: "manager", image: "jobset" }] } };
    const { metadata } = await cluster.kube.client(Deployment).create({
      metadata: { namespace: ours.namespace, name: "jobset-controller", labels },
      spec: { selector: { matchLabels: labels }, template },
    });
    await expect.poll(() => cluster.service("training").daemon.log()).toContain("JobSets are left to it");
    await ours.client.patch(ours.ref, { status: { attempt: null, lifecycle: null } }, { subresource: "status" });
    const theirs = await start(jobSet("js", group("a").failFast()).restarts(2));
    await cluster.settled();
    expect([await theirs.jobs(), (await theirs.client.get(theirs.ref))?.status]).toEqual([[], undefined]);
    await runAsOperator(theirs);
    const pods = async () => uids([...(await ours.running("a", 1)), ...(await theirs.running("a", 1))]);
    const before = await pods();

    await cluster.kube.client(Deployment).patch(metadata, { spec: { replicas: 0 } });
    await Promise.all([ours.reaches("Running"), theirs.reaches("Running")]);
    await cluster.settled();
    expect(await pods()).toEqual(before);
    await theirs.finish("a", 1, 1);
    await theirs.reaches("Running", ({ restarts }) => restarts === 2);
    await theirs.finish("a", 1, 1);
    await theirs.reaches("ReachedMaxRestarts");
  });

  test("JobSets wait until its Lease has run out", async () => {
    const namespace = await cluster.namespace();
    const stoodAside = () => cluster.service("training").daemon.log().split("JobSets are left to it").length;
    const [before, held] = [stoodAside(), Date.now()];
    await cluster.kube.client(Lease).create({
      metadata: { namespace, name: "6d4f6a47.jobset.x-k8s.io" },
      spec: { holderIdentity: "operator", leaseDurationSeconds: 5 },
    });
    await expect.poll(stoodAside).toBeGreaterThan(before);
    await (await start(jobSet("js", group("a")), namespace)).reaches("Running");
    expect(Date.now() - held).toBeGreaterThanOrEqual(5000);
  });
});
