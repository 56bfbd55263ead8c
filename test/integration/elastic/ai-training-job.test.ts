import { readFileSync } from "node:fs";
import { AITrainingJob, controllerReference, isDeleting, Node, Pod, Service, toCrd } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { aiJob, replicas, submit } from "../../support/elastic.ts";
import { lacksShared, sharedFile } from "../../support/shared.ts";

const cluster = useCluster({ services: ["watcher", "training"], settings: { AITJ_NODE_GRACE_SECONDS: "3600" } });
const nodes = () => cluster.sandbox.simulated;
const phases = (job: AITrainingJob) => job.status?.conditions?.map(({ type }) => type);
const longAgo = new Date(Date.now() - 7200_000);

function envOf(pod: Pod | undefined) {
  const { env } = pod!.spec.containers[0] as unknown as { env: { name: string; value: string }[] };
  return Object.fromEntries(env.map(({ name, value }) => [name, value]));
}

/** The UIDs of pods that stay Terminating, as on a dead node. */
const lingering = new Set<string>();
beforeAll(() => {
  nodes().lingers = ({ metadata }) => lingering.has(metadata.uid);
});

/** A node of the test's own, and a role that runs only there. */
async function ownNode(name: string) {
  await nodes().add({ name, taints: [{ key: "own", effect: "NoSchedule" }] });
  return replicas(1)
    .on(name)
    .pod({ tolerations: [{ key: "own", operator: "Exists" }] });
}

describe.concurrent("an AITrainingJob", () => {
  test("gets a pod and a Service for each index, succeeds, and leaves nothing", async ({ expect }) => {
    const job = await submit(
      cluster,
      aiJob().role("PS", replicas(1)).role("Worker", replicas(2)).with({ completePolicy: "Any" }),
    );
    const { namespace } = job;
    expect((await job.running()).status?.replicaStatuses).toEqual({ PS: { active: 1 }, Worker: { active: 2 } });
    const services = await cluster.list(Service, namespace);
    expect(services.map(({ metadata }) => metadata.name)).toEqual(["job-ps-0", "job-worker-0", "job-worker-1"]);
    expect(services[2]?.spec).toMatchObject({
      clusterIP: "None",
      selector: { TrainingJobReplicaName: "worker", TrainingJobReplicaIndex: "1" },
      ports: [{ name: "aitj-2222", port: 2222 }],
    });
    expect(envOf(await cluster.get(Pod, job.pod("ps-0"))).WORKER_HOSTS).toBe(
      `job-worker-0.${namespace}:2222,job-worker-1.${namespace}:2222`,
    );

    await nodes().exit(job.pod("worker-0"), 0);
    await nodes().exit(job.pod("worker-1"), 0);
    const ended = await job.phase("Succeed");
    expect(phases(ended)?.slice(-3)).toEqual(["Running", "Terminating", "Succeed"]);
    expect(ended.status?.conditions?.filter(({ status }) => status === "True")).toMatchObject([
      { reason: "TrainingJobSucceed" },
    ]);
    expect(ended.status?.endTime).toBeDefined();
    await job.until(({ metadata }) => metadata.annotations?.Succeed === "Worker completed");
    expect([...(await job.pods()), ...(await cluster.list(Service, namespace))]).toEqual([]);
    await expect.poll(job.events).toEqual(["created", "running", "succeeded"]);
  });

  test.for([
    ["All", ["ps-0", "worker-0", "worker-1"], { ps: 1, worker: 1 }],
    ["Replica", ["worker-0", "worker-1"], { ps: 0, worker: 1 }],
    ["Pod", ["worker-1"], { ps: 0, worker: 1 }],
  ] as const)("restarts in scope %s until its limit", async ([scope, replaced, counts], { expect }) => {
    const worker = replicas(2).restarts("ExitCode", scope).with({ restartLimit: 1 });
    const job = await submit(cluster, aiJob().role("ps").role("worker", worker).with({ restartingExitCode: 137 }));
    await job.running();
    const before = await job.uids();
    await nodes().exit(job.pod("worker-1"), 137);
    const restarted = await job.running(2);
    const after = await job.uids();
    expect(Object.keys(after).filter((member) => after[member] !== before[member])).toEqual(replaced);
    expect(restarted.status?.RestartCount).toEqual(counts);
    expect(phases(restarted)?.slice(-4)).toEqual(["Running", "Terminating", "Restarting", "Running"]);
    expect(envOf(await cluster.get(Pod, job.pod("worker-1"))).TRAININGJOB_REPLICA_RESTARTCOUNT).toBe("1");

    await nodes().exit(job.pod("worker-1"), 137);
    expect((await job.phase("Failed")).status?.lifecycle?.reason).toBe("RestartLimitReached");
    await expect.poll(job.events).toEqual(["created", "running", "restarted", "running", "failed"]);
  });

  test("starts no new pod while one of the last attempt is left", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker", replicas(3).restarts("OnFailure")));
    await job.running();
    const hold = (finalizers: string[]) =>
      cluster.kube.client(Pod).patch(job.pod("worker-2"), { metadata: { finalizers } });
    await hold(["test.remuda.dev/slow"]);
    await nodes().exit(job.pod("worker-0"), 1);
    await expect.poll(async () => Object.keys(await job.uids())).toEqual(["worker-2"]);
    // A reconcile that shows this edit has run since the other pods went.
    await job.patch({ spec: { frameworkType: "paddle" } });
    await expect.poll(() => cluster.warnings(job.namespace)).toContainEqual(expect.stringContaining("frameworkType"));
    expect(Object.keys(await job.uids())).toEqual(["worker-2"]);
    expect((await job.phase("Terminating")).status?.RestartReplicaName).toBe("worker");
    await hold([]);
    await job.running(2);
  });

  test("replaces a deleted pod at no cost, but never one that has succeeded", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker", replicas(2)));
    await job.running();
    await nodes().exit(job.pod("worker-0"), 0);
    await job.until(({ status }) => status?.replicaStatuses?.worker?.succeeded === 1);
    for (const member of ["worker-0", "worker-1"]) await cluster.kube.client(Pod).delete(job.pod(member));
    expect((await job.running(2)).status?.RestartCount).toEqual({ worker: 0 });
    expect(Object.keys(await job.uids())).toEqual(["worker-1"]);
    await nodes().exit(job.pod("worker-1"), 0);
    await job.phase("Succeed");
  });

  test("reduces two pods of one index to one", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker"));
    await job.running();
    const before = await job.uids();
    const { labels } = (await job.pods())[0]!.metadata;
    await cluster.kube.client(Pod).create({
      metadata: { ...job.pod("worker-twin"), labels, ownerReferences: [controllerReference(job.created)] },
      spec: { containers: [{ name: "aitj-main", image: "trainer" }] },
    });
    await expect.poll(job.uids).toEqual(before);
  });

  test("keeps its pods under cleanPodPolicy None, and has an end time", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker", replicas(2)).with({ cleanPodPolicy: "None" }));
    await job.running();
    const before = await job.uids();
    await nodes().exit(job.pod("worker-0"), { code: 137, reason: "OOMKilled" });
    const { status } = await job.until(({ metadata }) => metadata.annotations?.Failed);
    expect(status).toMatchObject({ phase: "Failed", endTime: expect.any(String), lifecycle: { reason: "OOMKilled" } });
    expect(await job.uids()).toEqual(before);
    expect(await cluster.list(Service, job.namespace)).toHaveLength(2);
  });

  test("times out with nothing else to wake it, even after a bad edit", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker").with({ timeLimit: 3600, cleanPodPolicy: "None" }));
    await job.running();
    await job.patch({ spec: { restartingExitCode: "oom" } });
    await job.until(({ status }) => status?.lifecycle?.message?.startsWith("spec.restartingExitCode:"));
    expect((await job.pods()).map(isDeleting)).toEqual([false]);
    await job.patch({ spec: { timeLimit: 4 } });
    const { status } = await job.phase("Timeout");
    expect(Date.parse(status!.endTime!) - Date.parse(status!.startRunningTime!)).toBeGreaterThanOrEqual(4000);
    expect(await job.pods()).toEqual([]);
  });

  test.for([
    ["Preempted", ["preempted", "failed"]],
    ["Failed", ["failed"]],
  ] as const)("ends when annotated %s", async ([phase, events], { expect }) => {
    const job = await submit(cluster, aiJob().role("worker", replicas(1).restarts("Always")));
    await job.running();
    await job.patch({ metadata: { annotations: { [phase]: "making room" } } });
    expect((await job.phase(phase)).status?.conditions?.at(-1)?.message).toBe("making room");
    expect(await job.pods()).toEqual([]);
    await expect.poll(job.events).toEqual(["created", "running", ...events]);
  });

  test("outlasts a node that is NotReady for a moment, and leaves one that stays so", async ({ expect }) => {
    const worker = (await ownNode("flaky")).restarts("OnNodeFail", "Pod");
    const job = await submit(
      cluster,
      aiJob()
        .role("worker", worker)
        .role("ps", await ownNode("steady")),
    );
    await job.running();
    const before = await job.uids();
    lingering.add(before["worker-0"]!);

    const failsAt = Date.now() + 4000;
    await nodes().setReady("flaky", false, new Date(failsAt - 3600_000));
    await nodes().setReady("steady", false);
    const { status } = await job.until((latest) => latest.status?.RestartCount?.worker);
    expect(Date.now()).toBeGreaterThan(failsAt - 1000);
    expect(status?.ending).toBeUndefined();
    // Only while its node is down is the pod forced off. A node that is back ends its own pods.
    await expect.poll(async () => (await job.uids())["worker-0"]).not.toBe(before["worker-0"]);
    await nodes().setReady("flaky", true);
    await expect.poll(async () => (await job.uids())["worker-0"]).not.toBeOneOf([before["worker-0"], undefined]);
    expect((await job.uids())["ps-0"]).toBe(before["ps-0"]);
  });

  test("restarts for a failed node although a role that would not was on it too", async ({ expect }) => {
    const role = await ownNode("crowded");
    const job = await submit(cluster, aiJob().role("worker", role.restarts("OnNodeFail", "All")).role("ps", role));
    await job.running();
    const before = Object.values(await job.uids());
    for (const uid of before) lingering.add(uid);
    await nodes().setReady("crowded", false, longAgo);
    await expect.poll(async () => Object.values(await job.uids()).filter((uid) => before.includes(uid))).toEqual([]);
    expect((await job.until(() => true)).status?.ending).toBeUndefined();
  });

  test("ends as NodeFail, and does not hang, where a restart for another reason meets a failed node", async ({
    expect,
  }) => {
    const job = await submit(
      cluster,
      aiJob()
        .role("worker", replicas(1).restarts("OnFailure", "All"))
        .role("ps", await ownNode("silent")),
    );
    await job.running();
    lingering.add((await job.uids())["ps-0"]!);
    await nodes().exit(job.pod("worker-0"), 1);
    await job.until(({ status }) => status?.restart);
    await nodes().setReady("silent", false, longAgo);
    expect((await job.phase("NodeFail")).status?.lifecycle?.message).toContain("its node silent has failed");
  });

  test("ends as NodeFail where its policy allows no restart", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker", (await ownNode("dead")).restarts("OnFailure")));
    await job.running();
    await nodes().setReady("dead", false, longAgo);
    expect((await job.phase("NodeFail")).status?.lifecycle).toMatchObject({
      phase: "Failed",
      message: "pod job-worker-0: its node dead is not ready",
    });
  });

  test("does not hold a lost node against a pod that had succeeded on it", async () => {
    const job = await submit(
      cluster,
      aiJob()
        .role("prepare", await ownNode("spot"))
        .role("train"),
    );
    await job.running();
    await nodes().exit(job.pod("prepare-0"), 0);
    await cluster.kube.client(Node).delete({ name: "spot" });
    await nodes().exit(job.pod("train-0"), 0);
    await job.phase("Succeed");
  });

  test("follows replicas under edlPolicy Manual, with one restart that is not counted", async ({ expect }) => {
    const worker = replicas(2).elastic("Manual", 1, 4).with({ restartLimit: 0 });
    const job = await submit(cluster, aiJob().role("ps").role("worker", worker));
    const resize = (count: number) => job.patch({ spec: { replicaSpecs: { worker: { replicas: count } } } });
    await job.running();
    for (const [round, count] of [4, 1].entries()) {
      await resize(count);
      expect((await job.running(round + 2)).status?.RestartCount).toEqual({ ps: 0, worker: 0 });
      const told = (await job.pods()).map((pod) => envOf(pod).WORKER_INSTANCES_NUM);
      expect(told).toEqual(Array(count + 1).fill(String(count)));
      expect(await cluster.list(Service, job.namespace)).toHaveLength(count + 1);
    }
    await expect(resize(5)).rejects.toThrow(/worker\]?\.replicas.*from minReplicas to maxReplicas/);
    await expect.poll(job.events).toEqual(["created", "running", "restarted", "running", "restarted", "running"]);
  });

  test("keeps its size under edlPolicy Never, and says so", async ({ expect }) => {
    const job = await submit(cluster, aiJob().role("worker"));
    await job.running();
    const before = await job.uids();
    await job.patch({ spec: { replicaSpecs: { worker: { replicas: 3 } } } });
    await expect.poll(() => cluster.warnings(job.namespace)).toEqual([expect.stringContaining("the role stays at 1")]);
    expect(await job.uids()).toEqual(before);
  });

  test.for([
    ["a typo in a template", replicas(1).container({ comand: ["x"] }), /unknown field.*comand/],
    ["an absurd size", replicas(2_000_000_000), /worker.replicas: .* at most 4096/],
  ] as const)("tells of %s, and runs once it is put right", async ([, role, message], { expect }) => {
    const job = await submit(cluster, aiJob().role("worker", role));
    await job.until(({ status }) => message.test(status?.lifecycle?.message ?? ""));
    expect(await job.pods()).toEqual([]);
    await job.patch({ spec: { replicaSpecs: { worker: replicas(1).build() } } });
    await job.running();
  });

  test.skipIf(lacksShared("the original operator's example"))(
    "runs the original operator's example as it is written",
    async ({ expect }) => {
      const namespace = await cluster.namespace();
      const manifest = readFileSync(sharedFile("conformance/training/aitrainingjob-paddle-mnist.yaml"), "utf8");
      await cluster.sandbox.kubectl(["apply", "-n", namespace, "-f", "-"], manifest);
      const pod = { namespace, name: "paddle-mnist-trainer-0" };
      expect((await cluster.until(Pod, pod)).spec.containers[0]?.resources?.limits).toEqual({
        cpu: "1",
        memory: "1Gi",
      });
      await nodes().exit(pod, 128);
      await cluster.until(Pod, pod, ({ metadata }) => metadata.labels?.RestartCount === "1");
      await nodes().exit(pod, 0);
      await cluster.until(AITrainingJob, { namespace, name: "paddle-mnist" }, (job) => job.status?.phase === "Succeed");
    },
  );
});

test("a restarted service takes over the original operator's jobs, and then writes nothing", async ({ expect }) => {
  await cluster.stop("training");
  const jobs = cluster.kube.client(AITrainingJob);
  const running = await submit(cluster, aiJob().role("worker"));
  await jobs.updateStatus(running.created, { phase: "Running", RestartCount: { worker: 2 } });
  const { metadata } = await cluster.kube.client(Pod).create({
    metadata: {
      ...running.pod("worker-0"),
      labels: { TrainingJobName: "job", TrainingJobReplicaName: "worker", TrainingJobReplicaIndex: "0" },
      ownerReferences: [controllerReference(running.created)],
    },
    spec: { containers: [{ name: "aitj-main", image: "trainer" }] },
  });
  const finished = await submit(cluster, aiJob().role("worker"));
  await jobs.updateStatus(finished.created, { phase: "Succeed", endTime: "2020-01-01T00:00:00Z" });

  await cluster.start("training");
  expect((await running.running()).status?.RestartCount).toEqual({ worker: 2 });
  const { status } = await finished.until((job) => job.status?.lifecycle);
  expect(status?.lifecycle).toMatchObject({ phase: "Succeeded", since: "2020-01-01T00:00:00Z" });
  await cluster.settled();
  expect(await running.uids()).toEqual({ "worker-0": metadata.uid });
  expect(await finished.pods()).toEqual([]);
});

test("a job that was stored against a size rule is reported, and can be put right", async ({ expect }) => {
  const jobs = cluster.kube.client(AITrainingJob);
  const crd = toCrd(AITrainingJob);
  const wrong = aiJob().role("worker", replicas(2).elastic("Manual", 3, 1));
  await expect(submit(cluster, wrong)).rejects.toThrow(/minReplicas.*must not be above maxReplicas/);
  await cluster.sandbox.apply(
    JSON.stringify(crd, (key, value) => (key === "x-kubernetes-validations" ? undefined : value)),
  );
  const job = await waitFor("the CRD to lose its rules", () => submit(cluster, wrong, "default"));
  await cluster.sandbox.apply(crd);
  const probe = () => jobs.create(wrong.meta({ name: `probe-${Date.now()}` }).build("default"));
  await expect.poll(() => probe().catch(String)).toContain("must not be above");

  await job.until(({ status }) => status?.lifecycle?.message?.includes("minReplicas: 3 is above maxReplicas"));
  await job.patch({ spec: { replicaSpecs: { worker: { restartLimit: 1 } } } });
  await job.patch({ spec: { replicaSpecs: { worker: { minReplicas: 1, maxReplicas: 3 } } } });
  await job.running();
});
