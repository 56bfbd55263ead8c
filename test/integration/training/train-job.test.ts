import {
  ClusterTrainingRuntime,
  ConfigMap,
  Event,
  isDeleting,
  PersistentVolumeClaim,
  type Pod,
  Secret,
  Service,
  TrainingRuntime,
  TrainJob,
} from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { installCrds, projectFile, readManifests, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import {
  group,
  initializer,
  podPatch,
  type RuntimeBuilder,
  runtime,
  type TrainJobBuilder,
  trainer,
  trainJob,
} from "../../support/training.ts";
import { openCrd } from "../../support/training-crds.ts";
import { TrainingRun, WholeJob, wholeKind } from "../../support/training-run.ts";

const cluster = useCluster({
  services: ["watcher", "training"],
  nodes: [
    { name: "a", labels: { pool: "a" } },
    { name: "b", labels: { zone: "b" } },
  ],
});
const start = (job: TrainJobBuilder, from?: RuntimeBuilder, namespace?: string) =>
  TrainingRun.start(cluster, job, from, namespace);
const uids = (objects: { metadata: { uid: string } }[]) => objects.map(({ metadata }) => metadata.uid);
const IN_USE = "trainer.kubeflow.org/resource-in-use";

/** Deleted pods stay Terminating while they are in here. */
const lingering = new Set<string>();
const linger = (pods: Pod[]) => {
  for (const uid of uids(pods)) lingering.add(uid);
  return () => {
    for (const uid of uids(pods)) lingering.delete(uid);
    cluster.sandbox.simulated.review();
  };
};
/** Every moment at which a namespace had live pods of two Jobs of one name, or of two restarts. */
const overlaps: string[] = [];

beforeAll(async () => {
  const { simulated } = cluster.sandbox;
  simulated.lingers = ({ metadata }) => lingering.has(metadata.uid);
  simulated.pods.cache.listen((before, pod) => {
    if (before || !pod) return;
    const label = ({ metadata }: Pod, key: string) => metadata.labels?.[key];
    const differs = (other: Pod, key: string) => label(other, key) !== label(pod, key);
    for (const other of simulated.pods.cache.list({ namespace: pod.metadata.namespace })) {
      if (isPodFinished(other) || differs(other, "jobset.sigs.k8s.io/jobset-name")) continue;
      const twin = !differs(other, "job-name") && differs(other, "controller-uid");
      if (twin || differs(other, "jobset.sigs.k8s.io/restart-attempt"))
        overlaps.push(`${other.metadata.name} and ${pod.metadata.name}`);
    }
  });
  await cluster.sandbox.apply(readManifests(projectFile("deploy/runtimes")));
});

describe("alone", () => {
  test("a job costs four writes until its Job exists", async () => {
    await (await start(trainJob())).reaches("Running");
    await cluster.settled(500);
    const namespace = await cluster.namespace();
    const before = await cluster.writes();
    // No Job controller takes this Job up, so nothing follows.
    const idle = runtime().groups(trainer().job({ managedBy: "example.com/nobody" }));
    await (await start(trainJob().nodes(2), idle, namespace)).reaches("Starting");
    await cluster.settled(500);
    // The snapshot, the Service, the Job and the status; and the finalizer of a runtime that was not yet in use.
    expect((await cluster.writes()) - before).toBe(4 + 1);
  });
});

describe.concurrent("a TrainJob", () => {
  test("runs to completion, with no condition until then", async ({ expect }) => {
    const run = await start(trainJob().nodes(2));
    const running = await run.reaches("Running");
    expect(running.conditions).toBeUndefined();
    expect(running.jobsStatus).toEqual([{ name: "node", ready: 1, active: 1, succeeded: 0, failed: 0, suspended: 0 }]);
    expect((await cluster.get(Service, run.ref))?.spec).toMatchObject({
      clusterIP: "None",
      publishNotReadyAddresses: true,
    });
    expect(await cluster.sandbox.kubectl(["get", "trainjobs", "-n", run.namespace])).toMatch(/STATE.*\njob +Running/);

    const trainerStatus = { progressPercentage: 50, lastUpdatedTime: "2026-01-01T00:00:00Z" };
    await cluster.kube.client(TrainJob).patch(run.ref, { status: { trainerStatus } }, { subresource: "status" });
    await run.finish("node", 2);
    expect(await run.reaches("Succeeded")).toMatchObject({
      conditions: [{ type: "Complete", status: "True", reason: "AllJobsCompleted" }],
      jobsStatus: [{ succeeded: 1, active: 0 }],
      startTime: running.startTime,
      completionTime: expect.any(String),
      trainerStatus,
    });
    await expect.poll(() => run.eventTypes()).toEqual(["created", "running", "succeeded"]);
  });

  test("trains after its initializer, which never runs twice", async () => {
    const from = runtime().groups(
      initializer().job({ ttlSecondsAfterFinished: 0 }),
      trainer().after("dataset-initializer"),
    );
    const run = await start(trainJob(), from);
    expect((await run.reaches("Initializing")).message).toBe("waiting for dataset-initializer to complete");
    expect(await run.jobNames()).toEqual(["job-dataset-initializer-0"]);
    await run.finish("dataset-initializer", 1);
    await run.reaches("Running");
    await cluster.kube.client(WholeJob).delete({ namespace: run.namespace, name: "job-dataset-initializer-0" });
    await run.finish("node", 1);
    await run.reaches("Succeeded");
    expect(await run.jobNames()).toEqual(["job-node-0"]);
  });

  test("fails with the pod's own words, in status and in an Event that the SDK can read", async ({ expect }) => {
    const run = await start(trainJob().nodes(2), runtime().groups(trainer().failFast()));
    const [, second] = await run.running("node", 2);
    await cluster.sandbox.simulated.exit(second!.metadata, { code: 137, reason: "OOMKilled" });
    const { conditions, message } = await run.reaches("Failed");
    expect(conditions).toMatchObject([{ type: "Failed", reason: "FailedJobs" }]);
    expect(message).toBe(
      `Job job-node-0 failed (BackoffLimitExceeded): pod ${second!.metadata.name}: container node exited with code 137 (OOMKilled)`,
    );
    await expect
      .poll(() => cluster.list(Event, run.namespace))
      .toContainEqual(expect.objectContaining({ reason: "FailedJobs", firstTimestamp: expect.any(String) }));
  });

  test("keeps why its containers crashed, although Kubernetes deletes their pods", async () => {
    const run = await start(trainJob(), runtime().groups(trainer().job({ backoffLimit: 2 })));
    const [pod] = await run.running("node", 1);
    const lastState = { terminated: { exitCode: 1, message: "CUDA out of memory" } };
    const crash = (restartCount: number) =>
      cluster.sandbox.simulated.report(pod!, {
        containerStatuses: [{ ...pod!.status?.containerStatuses?.[0], restartCount, lastState }],
      });
    await crash(1);
    await run.reaches("ContainerRestarted");
    await crash(2);
    expect((await run.reaches("Failed")).message).toMatch(
      /BackoffLimitExceeded.*exited with code 1: CUDA out of memory$/,
    );
  });

  test("restarts only when every old pod is gone, and then within its budget", async ({ expect }) => {
    const from = runtime().groups(group("leader").failFast(), trainer().failFast()).restarts(1);
    const run = await start(trainJob().nodes(2), from);
    const release = linger(await run.running("node", 2));
    await run.finish("leader", 1, 1);
    await run.reaches("Restarting");
    await expect.poll(() => run.jobNames()).toEqual(["job-node-0"]);
    release();
    await run.reaches("Running");
    const pods = await run.pods();
    expect(pods.map(({ metadata }) => metadata.labels?.["jobset.sigs.k8s.io/restart-attempt"])).toEqual([
      "1",
      "1",
      "1",
    ]);

    await run.finish("leader", 1, 1);
    expect(await run.reaches("Failed")).toMatchObject({ restarts: 1, conditions: [{ reason: "ReachedMaxRestarts" }] });
    await expect.poll(() => run.jobNames()).toEqual(["job-leader-0"]);
    expect(await run.eventTypes()).toContain("restarted");
  });

  test("resumes with all ranks, its own runtime, the new placement and no condition", async ({ expect }) => {
    const from = runtime().groups(initializer().seconds(0), trainer().after("dataset-initializer").failFast());
    const run = await start(
      trainJob()
        .nodes(2)
        .patch("node", { nodeSelector: { pool: "a" } }),
      from,
    );
    const [first, second] = await run.running("node", 2);
    await run.reaches("Running");
    const initializers = uids(await run.pods("dataset-initializer"));
    const elsewhere = { runtimePatches: [podPatch("node", { nodeSelector: { zone: "b" } })] };
    await expect(run.change(elsewhere)).rejects.toThrow(/spec.runtimePatches.*only while the job is suspended/);

    await cluster.sandbox.simulated.exit(first!.metadata, 0);
    const release = linger([second!]);
    await run.change({ suspend: true });
    await cluster.until(cluster.sandbox.simulated.pods.kind, second!.metadata, isDeleting);
    expect(await run.status()).toMatchObject({
      conditions: [{ type: "Suspended", status: "True" }],
      jobsStatus: [{ succeeded: 1 }, { active: 1 }],
    });
    release();
    await run.reaches("Suspended", ({ jobsStatus }) => jobsStatus?.[1]?.suspended === 1 && jobsStatus[1].active === 0);
    expect(await run.pods("node")).toEqual([]);

    await cluster.sandbox.apply(
      runtime()
        .groups(trainer("other").container({ image: "edited" }))
        .build(),
      run.namespace,
    );
    await cluster.kube.client(TrainingRuntime).delete({ namespace: run.namespace, name: "runtime" });
    await run.change({ ...elsewhere, suspend: false });
    expect((await run.reaches("Running")).conditions).toBeUndefined();
    expect((await run.running("node", 2)).map(({ spec }) => spec.nodeName)).toEqual(["b", "b"]);
    expect((await run.jobs())[1]?.spec.template.spec).toMatchObject({ containers: [{ image: "busybox:1.36" }] });
    expect(uids(await run.pods("dataset-initializer"))).toEqual(initializers);
    await run.finish("node", 2);
    expect((await run.reaches("Succeeded")).restarts).toBeUndefined();
    await expect
      .poll(() => run.eventTypes())
      .toEqual(["created", "running", "suspended", "resumed", "running", "succeeded"]);
  });

  test("stops its pods even when the same update makes it invalid", async ({ expect }) => {
    const run = await start(trainJob());
    await run.reaches("Running");
    await run.change({ suspend: true, runtimePatches: [podPatch("typo", {})] });
    await expect.poll(() => run.pods()).toEqual([]);
    expect(await run.reaches("InvalidSpec")).toMatchObject({
      phase: "Suspended",
      message: expect.stringContaining("no replicated job typo"),
    });
  });

  test("waits for the pods of a deleted job of the same name", async () => {
    const run = await start(trainJob());
    const old = await run.running("node", 1);
    const release = linger(old);
    // What the garbage collector would do, once it has discovered the TrainJob kind.
    await run.delete();
    await cluster.kube.client(ConfigMap).delete({ namespace: run.namespace, name: "job-runtime-snapshot" });
    await cluster.kube.client(Service).delete(run.ref);
    await cluster.kube.client(WholeJob).delete({ namespace: run.namespace, name: "job-node-0" });
    await start(trainJob(), undefined, run.namespace);
    expect((await run.reaches("WaitingForOldPods")).message).toContain(old[0]!.metadata.name);
    expect(await run.jobs()).toEqual([]);
    release();
    await run.reaches("Running");
  });

  test("with MPI, starts the launcher once the workers are ready, and ends with it", async () => {
    const run = await start(trainJob().nodes(2), runtime().mpi());
    await run.reaches("Running");
    const { namespace } = run;
    expect(await cluster.get(ConfigMap, { namespace, name: "job-mpi-hostfile" })).toMatchObject({
      data: { hostfile: "job-node-0-0.job slots=1\njob-node-0-1.job slots=1\n" },
    });
    expect(await cluster.get(Secret, { namespace, name: "job-mpi-ssh-auth" })).toMatchObject({
      type: "kubernetes.io/ssh-auth",
      immutable: true,
    });
    await run.finish("launcher", 1);
    await run.reaches("Succeeded", ({ jobsStatus }) => jobsStatus?.every(({ active }) => active === 0));
    expect(await run.jobNames()).toEqual(["job-launcher-0"]);
  });

  test("runs an MPI launcher alone when it is the only node", async () => {
    const run = await start(trainJob().nodes(1), runtime().mpi({ runLauncherAsNode: true }));
    await run.finish("launcher", 1);
    await run.reaches("Succeeded");
    expect(await run.pods()).toHaveLength(1);
  });

  test("has a PodGroup only while it wants pods, and says so if its scheduler is missing", async () => {
    const PodGroup = wholeKind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups");
    const job = trainJob()
      .nodes(2)
      .trainer({ resourcesPerNode: { requests: { cpu: "500m" } } });
    const run = await start(job, runtime().podGroups({ volcano: { networkTopology: {} } }));
    expect((await run.reaches("Pending")).message).toMatch(/^PodGroup job: .*install the scheduler/);
    expect(await run.jobs()).toEqual([]);
    await installCrds(cluster.kube, [openCrd(PodGroup)]);
    await run.reaches("Running");
    expect((await cluster.get(PodGroup, run.ref))?.spec).toEqual({
      minMember: 2,
      minResources: { cpu: "1" },
      networkTopology: { mode: "hard", highestTierAllowed: 1 },
    });

    const exists = async () => (await cluster.get(PodGroup, run.ref)) !== undefined;
    await run.change({ suspend: true });
    await waitFor("the PodGroup to go", async () => !(await exists()));
    await run.change({ suspend: false });
    await run.reaches("Running");
    expect(await exists()).toBe(true);
    await run.finish("node", 2);
    await run.reaches("Succeeded", ({ podGroupsToDelete }) => !podGroupsToDelete);
    expect(await exists()).toBe(false);
  });
});

describe.concurrent("a job that cannot run", () => {
  test("waits for its runtime, and for that to be mended", async () => {
    const run = await start(trainJob().using(runtime()));
    expect((await run.reaches("RuntimeNotFound")).message).toContain("waiting for TrainingRuntime runtime");
    await cluster.sandbox.apply(
      runtime()
        .groups(trainer().container({ name: "main" }))
        .build(),
      run.namespace,
    );
    expect((await run.reaches("InvalidSpec")).message).toContain("needs a container named node");
    await cluster.sandbox.apply(
      runtime()
        .groups(trainer().container({ comand: ["x"] }))
        .build(),
      run.namespace,
    );
    expect((await run.reaches("BadRequest")).message).toContain(
      'unknown field "spec.template.spec.containers[0].comand"',
    );
    await cluster.sandbox.apply(runtime().build(), run.namespace);
    await run.reaches("Running");
    expect((await cluster.get(ConfigMap, { ...run.ref, name: "job-runtime-snapshot" }))?.data?.runtime).not.toContain(
      "comand",
    );
  });

  test("starts no step while a later one would be refused", async () => {
    const from = runtime().groups(
      initializer(),
      trainer().after("dataset-initializer").pod({ dnsPolicy: "Sometimes" }),
    );
    const run = await start(trainJob(), from);
    expect((await run.reaches("Invalid")).message).toMatch(/^Job job-node-0: .*dnsPolicy/);
    expect(await run.jobs()).toEqual([]);
  });

  test("says that its name is too long, and creates nothing", async () => {
    const run = await start(trainJob("a".repeat(49)));
    expect((await run.reaches("InvalidSpec")).message).toContain("metadata.name: may have at most 48 characters");
    expect([await run.jobs(), await cluster.list(Service, run.namespace)]).toEqual([[], []]);
    await (await start(trainJob("a".repeat(48)))).reaches("Running");
  });

  test("says why its pods are refused", async () => {
    const run = await start(trainJob().patch("node", { serviceAccountName: "absent" }));
    expect((await run.reaches("FailedCreate")).message).toMatch(
      /^Job job-node-0 cannot create its pods: forbidden.*"absent" not found/,
    );
  });

  test("says why its pods are not scheduled", async () => {
    const run = await start(trainJob().patch("node", { nodeSelector: { pool: "none" } }));
    expect(await run.reaches("Unschedulable")).toMatchObject({
      phase: "Pending",
      message: expect.stringContaining("didn't match"),
    });
  });

  test("makes no pods while a foreign object has the name of its Service", async () => {
    const namespace = await cluster.namespace();
    await cluster.kube
      .client(Service)
      .create({ metadata: { namespace, name: "job" }, spec: { ports: [{ port: 80 }] } });
    const run = await start(trainJob(), undefined, namespace);
    await run.reaches("NameTaken");
    expect(await run.jobs()).toEqual([]);
    await cluster.kube.client(Service).delete(run.ref);
    await run.reaches("Running");
  });

  test("fails if the kind of its runtime is unknown", async () => {
    const run = await start(trainJob().spec({ runtimeRef: { name: "x", kind: "Other" } }));
    expect((await run.reaches("Failed")).conditions).toMatchObject([{ reason: "TrainingRuntimeNotSupported" }]);
  });

  test("of two billion nodes is refused at once", async () => {
    const run = await start(trainJob().nodes(2_000_000_000), runtime().mpi());
    expect((await run.reaches("InvalidSpec")).message).toBe(
      "spec.trainer.numNodes: is 2000000000, and must be from 1 to 100000",
    );
  });

  test.for([
    ["no nodes", trainJob().nodes(0), /spec.trainer.numNodes.*at least 1/],
    ["negative processes", trainJob().trainer({ numProcPerNode: -5 }), /spec.trainer.numProcPerNode.*at least 1/],
    ["an unknown word for processes", trainJob().trainer({ numProcPerNode: "all" }), /auto, cpu, gpu/],
    ["a bad quantity", trainJob().trainer({ resourcesPerNode: { limits: { memory: "8 GB" } } }), /limits.memory/],
    ["a name with a dot", trainJob("a.b"), /metadata.name must/],
    ["two frameworks", runtime().policy({ jax: {}, torch: {} }), /only one framework/],
  ] as const)("is turned away by the API server for %s", async ([, builder, message]) => {
    await expect(cluster.sandbox.apply(builder.build())).rejects.toThrow(message);
  });
});

describe.concurrent("a runtime", () => {
  test("is held for as long as a job refers to it, finished or not", async ({ expect }) => {
    const from = runtime("held").clusterWide().groups(trainer().seconds(0));
    const [one, two] = [await start(trainJob(), from), await start(trainJob().using(from))];
    await Promise.all([one.reaches("Succeeded"), two.reaches("Succeeded")]);
    await cluster.kube.client(ClusterTrainingRuntime).delete(from);
    await one.delete();
    await expect.poll(() => one.eventTypes()).toContain("deleted");
    expect((await cluster.get(ClusterTrainingRuntime, from))?.metadata.finalizers).toEqual([IN_USE]);
    await two.delete();
    await expect.poll(() => cluster.get(ClusterTrainingRuntime, from)).toBeUndefined();
  });

  test("in a namespace is released with that namespace's last job", async ({ expect }) => {
    const [one, two] = [await start(trainJob(), runtime()), await start(trainJob(), runtime())];
    const finalizers = () =>
      Promise.all(
        [one, two].map(
          async ({ namespace }) =>
            (await cluster.get(TrainingRuntime, { namespace, name: "runtime" }))?.metadata.finalizers,
        ),
      );
    await expect.poll(finalizers).toEqual([[IN_USE], [IN_USE]]);
    await one.delete();
    await expect.poll(finalizers).toEqual([undefined, [IN_USE]]);
  });

  test("that cannot run gets a warning before any job uses it", async ({ expect }) => {
    const namespace = await cluster.namespace();
    await cluster.sandbox.apply(runtime().groups(trainer().after("missing")).build(), namespace);
    await expect
      .poll(() => cluster.warnings(namespace))
      .toEqual([expect.stringContaining("replicatedJobs[0].dependsOn: missing is not")]);
  });
});

describe("across a restart of the service", () => {
  test("deadlines and TTLs fire, snapshots hold, and nothing finished runs again", async ({ expect }) => {
    const claim = (name: string, whenDeleted: string) => ({
      templates: [
        { metadata: { name }, spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } } },
      ],
      retentionPolicy: { whenDeleted },
    });
    const volumeMounts = ["scratch", "results"].map((name) => ({ name, mountPath: `/${name}` }));
    // Nothing binds the claims here, so this job ends by its deadline.
    const stuck = runtime()
      .groups(trainer().container({ volumeMounts }))
      .template({
        ttlSecondsAfterFinished: 1,
        volumeClaimPolicies: [claim("scratch", "Delete"), claim("results", "Retain")],
      });
    const text = "on\r\n\ttrailing  \n数据 $(X) \u0085 'a' \"b\"\n";
    const [done, quiet, paused, timed, foreign] = await Promise.all([
      start(trainJob(), runtime().groups(trainer().seconds(0)).restarts(3).template({ ttlSecondsAfterFinished: 0 })),
      start(trainJob().spec({ activeDeadlineSeconds: 6 }), stuck),
      start(trainJob().suspended(), runtime().groups(trainer().container({ args: [text, "no"] }))),
      start(trainJob().suspended().spec({ activeDeadlineSeconds: 2 })),
      start(trainJob().spec({ managedBy: "kueue.x-k8s.io/multikueue" })),
    ]);
    const claims = async () =>
      (await cluster.list(PersistentVolumeClaim, quiet.namespace)).map(({ metadata }) => metadata.name);
    await expect.poll(claims).toEqual(["results-job", "scratch-job"]);
    await paused.reaches("Suspended", ({ jobsStatus }) => jobsStatus?.[0]?.suspended);
    await cluster.sandbox.apply(runtime().build(), paused.namespace);
    await done.reaches("Succeeded");
    await cluster.restart("training");

    expect((await quiet.reaches("Failed")).conditions).toMatchObject([{ reason: "DeadlineExceeded" }]);
    await expect.poll(claims).toEqual(["results-job"]);
    await done.change({ suspend: true });
    await done.change({ suspend: false });
    await paused.change({ suspend: false });
    await timed.reaches("Suspended");
    await timed.change({ suspend: false });
    await paused.reaches("Running");
    expect((await paused.jobs())[0]?.spec.template.spec.containers[0].args).toEqual([text, "no"]);
    const { resumeTime = "", completionTime = "" } = await timed.reaches("DeadlineExceeded");
    expect(Date.parse(completionTime) - Date.parse(resumeTime)).toBeGreaterThanOrEqual(2000);

    await cluster.settled();
    for (const run of [done, quiet, foreign])
      expect([await run.jobs(), await cluster.list(Service, run.namespace)]).toEqual([[], []]);
    expect(await done.status()).toMatchObject({ phase: "Succeeded", jobsStatus: [{ succeeded: 1 }] });
    expect(await foreign.status()).toEqual({});
  });

  test("no two attempts of any job above overlapped", () => {
    expect(overlaps).toEqual([]);
  });
});
