import { AttemptRecord, type KubeObject, lifecycleOf, Pod, RayJob, TrainJob } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { installUserRoles, Member } from "../../../support/member.ts";
import { StandInRay } from "../../../support/ray.ts";
import { group, jobSet, runtime, trainer, trainJob } from "../../../support/training.ts";
import { TrainingRun, wholeKind } from "../../../support/training-run.ts";
import { BOOKING_KINDS, JOB_SET, OWNING_KINDS } from "../../../support/workloads.ts";

const cluster = useCluster({ services: ["watcher", "ray", "training"], settings: { RAY_JOB_POLL_INTERVAL: "200ms" } });
const WholePod = wholeKind("v1", "Pod", "pods");
const nodes = () => cluster.sandbox.simulated;
const lingering = new Set<string>();
let ray: StandInRay;

beforeAll(async () => {
  ray = new StandInRay(cluster.sandbox);
  nodes().lingers = ({ metadata }) => lingering.has(metadata.uid);
  await installUserRoles(cluster.sandbox);
});

const start = (nodeCount = 2, pod = {}) =>
  TrainingRun.start(cluster, trainJob().nodes(nodeCount), runtime().groups(trainer().failFast().pod(pod)));
const failures = async (namespace: string) =>
  (await cluster.list(AttemptRecord, namespace)).map(({ spec }) => ({ attempt: spec.attempt, ...spec.failure }));

/** Through the Eviction API, as `kubectl drain` does. The program exits with `code` when it is told to stop. */
async function evict({ metadata }: Pod, code: number) {
  lingering.add(metadata.uid);
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: metadata.name } };
  await cluster.kube.transport.json({
    method: "POST",
    path: `${cluster.kube.client(Pod).path(metadata)}/eviction`,
    body,
  });
  await nodes().exit(metadata, code);
  lingering.delete(metadata.uid);
  nodes().review();
}

describe.concurrent("a drain", () => {
  // A Job that has retries left replaces the pod itself, if it sees it terminating before it sees it exit.
  const withoutRetries = { ...JOB_SET, manifests: () => [jobSet("w", group("w").gpus(1).failFast()).build()] };
  const kinds = [...BOOKING_KINDS, withoutRetries, ...OWNING_KINDS].filter(({ kind }) => /Job/.test(kind.kind));
  test.for(kinds)(
    "restarts a $kind.kind whose program exits with 0, with no retry to spend",
    async ({ kind, manifests }, { expect }) => {
      const namespace = await cluster.namespace();
      await nodes().add({ name: namespace, gpus: 8 });
      await cluster.sandbox.apply(manifests("w", 1, {}), namespace);
      const ref = { namespace, name: "w" };
      await cluster.until(kind, ref, (each) => lifecycleOf(each)?.phase === "Running");
      if (kind === RayJob) await cluster.until(RayJob, ref, ({ status }) => status?.jobStatus === "RUNNING");
      const pods = await cluster.pods(namespace);
      await evict(pods.find(({ metadata }) => metadata.name.includes("head")) ?? pods[0]!, 0);

      const isBack = (each: KubeObject) =>
        lifecycleOf(each)?.phase === "Running" && lifecycleOf(each)?.interruptions === 1;
      expect(lifecycleOf(await cluster.until(kind, ref, isBack))).toMatchObject({
        attempt: 2,
        counts: { restarted: 1 },
      });
      expect(await failures(namespace)).toMatchObject([{ attempt: 1, cause: "Drain", node: expect.any(String) }]);
      if (kind === RayJob)
        await expect
          .poll(() => ray.in(namespace).jobs.map(({ submission }) => submission.runtime_env))
          .toEqual([undefined, { env_vars: { REMUDA_ATTEMPT: "2" } }]);
    },
  );

  test("restarts the whole gang, tells it the attempt, and does so only as often as is allowed", async ({ expect }) => {
    const run = await start();
    await cluster.kube
      .client(TrainJob)
      .patch(run.ref, { metadata: { annotations: { "remuda.dev/max-interruptions": "1" } } });
    const told = async () =>
      (await cluster.list(WholePod, run.namespace)).map(
        ({ spec }) => spec.containers[0].env.find(({ name }: { name: string }) => name === "REMUDA_ATTEMPT").value,
      );
    await evict((await run.running("node", 2))[1]!, 143);
    await run.reaches("Running", ({ lifecycle }) => lifecycle?.attempt === 2);
    expect(await told()).toEqual(["2", "2"]);
    await evict((await run.running("node", 2))[0]!, 143);
    expect((await run.reaches("TooManyInterruptions")).phase).toBe("Failed");
  });

  test("of a rank that had finished changes nothing", async ({ expect }) => {
    const run = await start();
    const [first, second] = await run.running("node", 2);
    await nodes().exit(first!.metadata, 0);
    await waitFor("the Job to count it", async () => (await run.jobs())[0]?.status.succeeded === 1);
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: first!.metadata.name } };
    await cluster.kube.transport.json({
      method: "POST",
      path: `${cluster.kube.client(Pod).path(first!.metadata)}/eviction`,
      body,
    });
    await nodes().exit(second!.metadata, 0);
    expect((await run.reaches("Succeeded")).lifecycle?.attempt).toBeUndefined();
  });
});

describe("a failure", () => {
  test("that follows the loss of a node restarts the gang elsewhere, though the old pod never ends", async ({
    expect,
  }) => {
    const label = { pool: "lost" };
    for (const name of ["lost-a", "lost-b", "lost-c"])
      await nodes().add({ name, labels: label, allocatable: { pods: "1" } });
    const run = await start(2, { nodeSelector: label, terminationGracePeriodSeconds: 1 });
    const [peer, lost] = await run.running("node", 2);
    lingering.add(lost!.metadata.uid);
    await nodes().setReady(lost!.spec.nodeName!, false);
    await cluster.sandbox.kubectl(["cordon", lost!.spec.nodeName!]);
    await nodes().exit(peer!.metadata, 1);
    const { lifecycle } = await run.reaches("Running", (status) => status.lifecycle?.attempt === 2);
    expect(lifecycle?.failedNodes).toEqual([lost!.spec.nodeName]);
    expect(await failures(run.namespace)).toMatchObject([{ cause: "NodeLost", rank: 1, node: lost!.spec.nodeName }]);
  });

  test("is kept for those who may read logs, and its output stays out of the status and the events", async ({
    expect,
  }) => {
    const from = runtime()
      .groups(trainer().failFast().container({ terminationMessagePolicy: "FallbackToLogsOnError" }))
      .restarts(1);
    const run = await TrainingRun.start(cluster, trainJob(), from);
    const message = 'step 7\nTraceback (most recent call last):\n  File "train.py", line 3\nValueError: confidential';
    for (const attempt of [undefined, 2]) {
      await run.reaches("Running", ({ lifecycle }) => lifecycle?.attempt === attempt);
      await nodes().exit((await run.running("node", 1))[0]!.metadata, { code: 3, message });
    }
    const status = await run.reaches("Failed");
    expect(
      JSON.stringify([status, await cluster.events(run.ref), await cluster.warnings(run.namespace)]),
    ).not.toContain("confidential");

    const viewer = await Member.join(cluster.sandbox, run.namespace, "viewer", "view");
    await waitFor("the role", () => viewer.kube.client(AttemptRecord).list({ namespace: run.namespace }));
    expect(await viewer.remuda("why job")).toMatch(
      /is Failed.*First failure, in attempt 2: Program of rank 0 on .*exited with code 3.*\| ValueError: confidential.*Attempts:\n {2}1: .*\n {2}2: /s,
    );
    expect(await viewer.remuda("logs job --attempt 1")).toMatch(/step 7\n.*ValueError: confidential/s);
    expect((await viewer.start("wait job").ended).code).toBe(3);

    const noLogs = await Member.join(cluster.sandbox, run.namespace, "other", "remuda-view");
    const { stdout, stderr } = await noLogs.start("why job").ended;
    expect([stdout.includes("is Failed"), (stdout + stderr).includes("confidential")]).toEqual([true, false]);
    await run.delete();
    await expect.poll(() => failures(run.namespace)).toEqual([]);
  });
});
