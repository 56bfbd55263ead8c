import {
  controllerReference,
  isDeleting,
  type KubeObject,
  Pod,
  RayCluster,
  RayJob,
  RayService,
  type Ref,
  Service,
  timestamp,
} from "@remuda/core/resources";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { Pool } from "../../support/gpu.ts";
import {
  conditionOf,
  namesOf,
  type RayServiceBuilder,
  RaySteps,
  rayCluster,
  rayJob,
  rayService,
  StandInRay,
  uidsOf,
} from "../../support/ray.ts";

const cluster = useCluster({
  services: ["watcher", "ray", "gpu"],
  settings: { RAY_SERVE_POLL_INTERVAL: "200ms", RAY_STUCK_SECONDS: "1" },
});
const steps = new RaySteps(cluster);
let ray: StandInRay;
beforeAll(() => {
  ray = new StandInRay(cluster.sandbox);
});

const IMAGE = "rayClusterConfig/headGroupSpec/template/spec/containers/0/image";
const activeOf = ({ status }: RayService) => status?.activeServiceStatus?.rayClusterName;
const pendingOf = ({ status }: RayService) => status?.pendingServiceStatus?.rayClusterName;
const clusters = async (namespace: string) => namesOf(await cluster.list(RayCluster, namespace));
const front = async (namespace: string, name = "service-serve-svc") =>
  (await cluster.get(Service, { namespace, name }))!.spec;
const seen = (ref: Ref) =>
  cluster.until(RayService, ref, ({ metadata, status }) => status?.observedGeneration === metadata.generation);

async function serving(builder: RayServiceBuilder, namespace?: string) {
  const ref = await steps.create(builder, namespace);
  const service = await cluster.until(RayService, ref, ({ status }) => status?.serviceStatus === "Running");
  return { ref, namespace: ref.namespace, service, active: activeOf(service)!, place: ray.in(ref.namespace) };
}

describe.concurrent("a RayService", () => {
  test("serves, takes a new config in place, and gives it again to a new head", async ({ expect }) => {
    const { ref, namespace, active, place } = await serving(rayService().cluster(rayCluster().workers("cpu", 1)));
    const { status } = await cluster.until(RayService, ref, (each) => each.status?.numServeEndpoints === 2);
    expect(status?.activeServiceStatus?.applicationStatuses).toMatchObject({
      app: { status: "RUNNING", serveDeploymentStatuses: { Main: { status: "HEALTHY" } } },
    });
    expect(await front(namespace)).toMatchObject({
      selector: { "ray.io/cluster": active, "ray.io/serve": "true" },
      ports: [{ port: 8000 }],
    });

    await steps.edit(
      RayService,
      ref,
      rayService().serves({ name: "other" }).with({ rayClusterConfig: undefined }).manifest().spec,
    );
    await cluster.until(RayService, ref, (each) => each.status?.activeServiceStatus?.applicationStatuses?.other);
    await cluster.kube.client(Pod).delete((await steps.head(namespace)).metadata);
    await expect
      .poll(() => place.deployed.map(({ config }) => config.applications[0]?.name))
      .toEqual(["app", "other", "other"]);
    expect(await clusters(namespace)).toEqual([active]);

    await steps.edit(RayService, ref, { excludeHeadPodFromServeSvc: true });
    await expect.poll(async () => (await steps.head(namespace)).metadata.labels?.["ray.io/serve"]).toBe("false");
  });

  test("moves to a new cluster only once that has applications, and keeps its address", async ({ expect }) => {
    const { ref, namespace, active, place } = await serving(rayService().with({ rayClusterDeletionDelaySeconds: 1 }));
    const { clusterIP } = await front(namespace);
    place.applicationStatus = (name) => (name === active ? "RUNNING" : undefined);
    await steps.set(RayService, ref, { [IMAGE]: "newer", serveConfigV2: "applications: [{name: newer}]" });
    await expect.poll(() => place.deployed.length).toBeGreaterThan(3);
    const upgrading = (await cluster.get(RayService, ref))!;
    expect([activeOf(upgrading), conditionOf(upgrading, "UpgradeInProgress")?.status]).toEqual([active, "True"]);
    expect((await front(namespace)).selector?.["ray.io/cluster"]).toBe(active);
    expect(place.deployed.filter((each) => each.cluster === active)).toHaveLength(1);

    place.applicationStatus = () => "RUNNING";
    const next = pendingOf(upgrading);
    await cluster.until(RayService, ref, (each) => activeOf(each) === next && !pendingOf(each));
    expect(await front(namespace)).toMatchObject({ clusterIP, selector: { "ray.io/cluster": next } });
    expect((await front(namespace, "service-head-svc")).selector?.["ray.io/cluster"]).toBe(next);
    await expect.poll(() => clusters(namespace)).toEqual([next]);
  });

  test.for([
    ["an upgrade is pending", { [IMAGE]: "newer", serveConfigV2: "applications: [{name: newer}]" }],
    ["its spec is invalid", { serveConfigV2: "applications: [" }],
    ["Ray refuses its new config", { serveConfigV2: "applications: [{name: refused}]" }],
  ] as const)("gives a new head what was being served while %s", async ([, edit], { expect }) => {
    const { ref, namespace, active, place } = await serving(rayService());
    place.applicationStatus = (name) => (name === active ? "RUNNING" : "DEPLOYING");
    place.takes = ({ applications }) => applications[0]?.name !== "refused";
    await steps.set(RayService, ref, edit);
    await seen(ref);
    await cluster.kube.client(Pod).delete((await steps.head(namespace, active)).metadata);
    const given = () =>
      place.deployed.filter((each) => each.cluster === active).map(({ config }) => config.applications);
    await expect.poll(given).toMatchObject([[{ name: "app" }], [{ name: "app" }]]);
    // A config that Ray refuses would be sent for as long as the other tests run.
    await cluster.kube.client(RayService).delete(ref);
  });

  test("leaves the keys in Redis that its next cluster uses, and removes them with the last", async ({ expect }) => {
    const gcsFaultToleranceOptions = { redisAddress: "redis:6379", externalStorageNamespace: "kept" };
    const builder = rayService().cluster(rayCluster().with({ gcsFaultToleranceOptions }));
    const { ref, namespace, active } = await serving(builder.with({ rayClusterDeletionDelaySeconds: 0 }));
    const born = steps.births(namespace);
    const cleanups = () => born.filter((name) => name.includes("-redis-cleanup"));
    await steps.set(RayService, ref, { [IMAGE]: "newer" });
    const next = activeOf(await cluster.until(RayService, ref, (each) => activeOf(each) !== active));
    await expect.poll(() => clusters(namespace)).toEqual([next]);
    expect(cleanups()).toEqual([]);

    await cluster.kube.client(RayService).delete(ref);
    await expect.poll(cleanups).toEqual([expect.stringContaining(next!)]);
    const heir = await steps.create(rayCluster().with({ gcsFaultToleranceOptions }), namespace);
    await cluster.until(RayCluster, heir, ({ status }) => status?.lifecycle?.reason === "WaitingForRedisCleanup");
    expect(await cluster.pods(namespace, "ray.io/cluster=cluster")).toEqual([]);
    await cluster.sandbox.simulated.exit({ namespace, name: cleanups()[0]! }, 0);
    await cluster.until(RayCluster, heir, ({ status }) => status?.state === "ready");
  });

  test("shows why an upgrade is stuck, and keeps the active cluster when it is reverted", async () => {
    const { ref, namespace, service, active, place } = await serving(rayService());
    place.applicationStatus = (name) => (name === active ? "RUNNING" : "DEPLOY_FAILED");
    await steps.set(RayService, ref, { [IMAGE]: "broken" });
    await cluster.until(RayService, ref, ({ status }) => status?.lifecycle?.reason === "DeployFailed");
    await steps.set(RayService, ref, { rayClusterConfig: service.spec.rayClusterConfig });
    const reverted = await seen(ref);
    expect([activeOf(reverted), pendingOf(reverted), reverted.status?.lifecycle?.reason]).toEqual([
      active,
      undefined,
      undefined,
    ]);
    expect(await clusters(namespace)).toEqual([active]);
  });

  test("passes bounds and new groups to its cluster, and keeps what the autoscaler wrote", async () => {
    const config = (maxReplicas: number) => rayCluster().autoscaled().workers("cpu", 1, { maxReplicas });
    const { ref, namespace, active } = await serving(rayService().cluster(config(3)));
    const scaled = { replicas: 3, scaleStrategy: { workersToDelete: ["gone"] } };
    const own = { namespace, name: active };
    await steps.set(RayCluster, own, {
      "workerGroupSpecs/0/replicas": 3,
      "workerGroupSpecs/0/scaleStrategy": scaled.scaleStrategy,
    });
    await steps.edit(RayService, ref, { rayClusterConfig: config(9).workers("more", 1).manifest().spec });
    expect(pendingOf(await seen(ref))).toBeUndefined();
    expect((await cluster.get(RayCluster, own))?.spec.workerGroupSpecs).toMatchObject([
      { ...scaled, maxReplicas: 9 },
      { groupName: "more" },
    ]);
  });

  test("with upgrade type None makes no new cluster", async () => {
    const { ref, namespace, active } = await serving(rayService().with({ upgradeStrategy: { type: "None" } }));
    await steps.set(RayService, ref, { [IMAGE]: "newer" });
    expect(pendingOf(await seen(ref))).toBeUndefined();
    expect(await clusters(namespace)).toEqual([active]);
  });

  test("goes on serving after a bad edit, and names the field", async () => {
    const { ref } = await serving(rayService());
    await steps.edit(RayService, ref, { serveConfigV2: "applications: [" });
    expect((await seen(ref)).status).toMatchObject({
      serviceStatus: "Running",
      lifecycle: {
        phase: "Running",
        reason: "ValidationFailed",
        message: expect.stringContaining("spec.serveConfigV2"),
      },
    });
  });

  test("shows a typo in its cluster's template, and starts once that is fixed", async () => {
    const ref = await steps.create(rayService().cluster(rayCluster().head({ container: { imag: "x" } })));
    await cluster.until(RayService, ref, (each) => conditionOf(each, "Ready")?.message.includes("containers[0].imag"));
    await steps.set(RayService, ref, { rayClusterConfig: rayCluster().manifest().spec });
    const { status } = await cluster.until(RayService, ref, (each) => each.status?.serviceStatus === "Running");
    expect(status?.lifecycle?.reason).toBeUndefined();
  });

  test("is suspended, resumed and deleted with all that it owns", async ({ expect }) => {
    const { ref, namespace, active } = await serving(rayService());
    await steps.edit(RayService, ref, { suspend: true });
    const suspended = await cluster.until(RayService, ref, (each) => conditionOf(each, "Suspended")?.status === "True");
    for (const type of ["Ready", "Suspending", "UpgradeInProgress", "RollbackInProgress"])
      expect(conditionOf(suspended, type)).toMatchObject({ type, status: "False", reason: "SuspendComplete" });
    expect(await clusters(namespace)).toEqual([]);
    await expect.poll(() => cluster.list(Service, namespace)).toEqual([]);
    await steps.edit(RayService, ref, { suspend: false });
    expect(
      activeOf(await cluster.until(RayService, ref, ({ status }) => status?.serviceStatus === "Running")),
    ).not.toBe(active);
    await cluster.kube.client(RayService).delete(ref);
    await expect.poll(() => cluster.get(RayService, ref)).toBeUndefined();
    expect(await clusters(namespace)).toEqual([]);
  });

  test("that does not start within its timeout fails, and releases its cluster", async ({ expect }) => {
    const namespace = await cluster.namespace();
    ray.in(namespace).applicationStatus = () => "DEPLOYING";
    const ref = await steps.create(rayService().annotated({ "ray.io/initializing-timeout": "2s" }), namespace);
    const failed = await cluster.until(RayService, ref, ({ status }) => status?.lifecycle?.phase === "Failed");
    expect(conditionOf(failed, "Ready")?.reason).toBe("InitializingTimeout");
    await expect.poll(() => clusters(namespace)).toEqual([]);
  });
});

describe.concurrent("in a GpuQueue", () => {
  const onCards = (pool: Pool, replicas: number) =>
    rayCluster().workers("gpu", replicas, { gpus: 1, pod: { nodeSelector: { pool: pool.label } } });
  const lifecycleIn = <T extends RayJob | RayService | RayCluster>(object: T) => object.status?.lifecycle;

  test("a job waits with no pods, and after a preemption runs again with its retries untouched", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const { namespace } = pool;
    const ref = await steps.create(rayJob().mode("HTTPMode").cluster(onCards(pool, 2)), namespace);
    const queued = await cluster.until(RayJob, ref, (job) => lifecycleIn(job)?.phase === "Queued");
    expect(lifecycleIn(queued)).toMatchObject({ queue: namespace, gpus: 2 });
    expect(await cluster.pods(namespace)).toEqual([]);
    await pool.addNode(2);
    await cluster.until(RayJob, ref, ({ status }) => status?.jobStatus === "RUNNING");

    await cluster.sandbox.apply({
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: "urgent" },
      value: 1000,
    });
    const pod = { priorityClassName: "urgent", nodeSelector: { pool: pool.label } };
    const urgent = await steps.ready(rayCluster("urgent").head({ gpus: 1, pod }), namespace);
    await cluster.until(RayJob, ref, (job) => lifecycleIn(job)?.phase === "Queued");
    await cluster.kube.client(RayCluster).delete(urgent);
    expect((await cluster.until(RayJob, ref, ({ status }) => status?.jobStatus === "RUNNING")).status?.failed).toBe(0);
    const round = ["queued", "admitted", "running"];
    await expect
      .poll(() => cluster.eventTypes({ ...ref, kind: "RayJob" }))
      .toEqual(["created", ...round, "preempted", ...round]);
  });

  test("workers that the autoscaler adds join as far as there are cards, and stop no other", async () => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    const { namespace } = pool;
    const ref = await steps.ready(onCards(pool, 1).autoscaled(), namespace);
    const first = uidsOf(await cluster.pods(namespace));
    await steps.set(RayCluster, ref, { "workerGroupSpecs/0/replicas": 4 });
    const states = async () =>
      (await steps.workers(namespace))
        .map(({ spec, status }) => (spec.schedulingGates ? "gated" : String(status?.phase)))
        .sort();
    await expect.poll(states).toEqual(["Running", "Running", "gated", "gated"]);
    const short = await cluster.until(RayCluster, ref, (each) => lifecycleIn(each)?.reason === "WaitingForGpus");
    expect(lifecycleIn(short)).toMatchObject({ phase: "Running", message: "2 more worker pods wait for GPUs" });
    await pool.addNode(2);
    await steps.workersBecome(namespace, 4);
    expect(uidsOf(await cluster.pods(namespace))).toEqual(expect.arrayContaining(first));
    await cluster.until(RayCluster, ref, (each) => lifecycleIn(each)?.gpus === 4 && !lifecycleIn(each)?.reason);
  });

  test("a group named constructor is scaled", async () => {
    const pool = await Pool.open(cluster);
    await pool.addNode(3);
    const options = { gpus: 1, pod: { nodeSelector: { pool: pool.label } } };
    const ref = await steps.ready(rayCluster().head(options).workers("constructor", 0, options), pool.namespace);
    for (const replicas of [2, 1]) {
      await steps.set(RayCluster, ref, { "workerGroupSpecs/0/replicas": replicas });
      await steps.workersBecome(pool.namespace, replicas);
    }
    const { status } = await cluster.until(RayCluster, ref, (each) => each.status?.readyWorkerReplicas === 1);
    expect(status?.incarnations).toEqual({ headgroup: "1x1", constructor: "1x2" });
  });

  test("pods that are stuck Terminating are replaced, and hold up no suspension", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    const { namespace } = pool;
    const pod = { nodeSelector: { pool: pool.label }, terminationGracePeriodSeconds: 1 };
    const ref = await steps.ready(rayCluster().head({ pod }).workers("gpu", 1, { gpus: 1, pod }), namespace);
    cluster.sandbox.simulated.lingers = ({ metadata }) => metadata.namespace === namespace;
    const stuck = await cluster.pods(namespace);
    for (const { metadata } of stuck) await cluster.kube.client(Pod).delete(metadata);
    const running = async () =>
      (await cluster.pods(namespace)).filter((each) => !isDeleting(each) && each.status?.phase === "Running");
    await expect.poll(running).toHaveLength(2);
    expect(uidsOf(await cluster.pods(namespace))).toEqual(expect.arrayContaining(uidsOf(stuck)));
    const { selector = {} } = await front(namespace, "cluster-head-svc");
    const selected = await cluster.pods(
      namespace,
      Object.entries(selector)
        .map((pair) => pair.join("="))
        .join(),
    );
    expect(namesOf(selected)).toEqual(namesOf([await steps.head(namespace)]));

    await steps.edit(RayCluster, ref, { suspend: true });
    await cluster.until(RayCluster, ref, ({ status }) => status?.state === "suspended");
  });

  test("a service shows its cluster's place", async () => {
    const pool = await Pool.open(cluster);
    const ref = await steps.create(rayService().cluster(onCards(pool, 1)), pool.namespace);
    await cluster.until(RayService, ref, (service) => lifecycleIn(service)?.phase === "Queued");
    await pool.addNode(1);
    const running = await cluster.until(RayService, ref, (service) => lifecycleIn(service)?.phase === "Running");
    expect(lifecycleIn(running)).toMatchObject({ queue: pool.namespace, gpus: 1, counts: { queued: 1, admitted: 1 } });
  });
});

describe("across a restart", () => {
  const KUBERAY = { "ray.io/kuberay-version": "v1.7.0" };

  /** A cluster with its pods and head Service, marked as KubeRay marks them. */
  async function kubeRayCluster(namespace: string, name: string, owner?: KubeObject) {
    const builder = rayCluster(name).workers("cpu", 1, { scaleStrategy: {} });
    const { metadata, ...manifest } = (
      owner ? builder : builder.with({ upgradeStrategy: { type: "Recreate" } })
    ).manifest(namespace);
    const made = await cluster.kube.client(RayCluster).create({
      ...manifest,
      metadata: {
        ...metadata,
        ownerReferences: owner && [controllerReference(owner)],
        labels: owner && {
          "ray.io/originated-from-crd": owner.kind,
          "ray.io/originated-from-cr-name": owner.metadata.name,
        },
        annotations: {
          ...KUBERAY,
          "ray.io/hash-without-replicas-and-workers-to-delete": "THEIRS",
          "ray.io/num-worker-groups": "1",
        },
      },
    });
    const ownerReferences = [controllerReference(made)];
    const labelsOf = (type: string) => ({ "ray.io/cluster": name, "ray.io/node-type": type });
    for (const [type, group] of [
      ["head", "headgroup"],
      ["worker", "cpu"],
    ] as const) {
      const labels = {
        ...labelsOf(type),
        "ray.io/group": group,
        "ray.io/serve": "true",
        "ray.io/worker-group-replica-index": "0",
      };
      const annotations =
        type === "head" ? { ...KUBERAY, "ray.io/upgrade-strategy-recreate-hash": "THEIRS" } : undefined;
      await cluster.kube.client(Pod).create({
        metadata: { namespace, name: `${name}-${type}-x7k2p`, labels, annotations, ownerReferences },
        spec: { containers: [{ name: "ray", image: "ray" }] },
      });
    }
    await cluster.kube.client(Service).create({
      metadata: { namespace, name: `${name}-head-svc`, labels: labelsOf("head"), ownerReferences },
      spec: { clusterIP: "None", selector: labelsOf("head"), ports: [{ name: "dashboard", port: 8265 }] },
    });
  }

  test("KubeRay's objects are taken over, timers go on, and no pod restarts", async ({ expect }) => {
    const retiring = await serving(rayService().with({ rayClusterDeletionDelaySeconds: 600 }));
    await steps.set(RayService, retiring.ref, { [IMAGE]: "newer" });
    const replaced = { namespace: retiring.namespace, name: retiring.active };
    const deleteAt = ({ metadata }: RayCluster) => metadata.annotations?.["remuda.dev/delete-at"];
    const due = deleteAt(await cluster.until(RayCluster, replaced, deleteAt));
    await cluster.stop("ray");

    const namespace = await cluster.namespace();
    const spec = rayCluster().workers("cpu", 1);
    await kubeRayCluster(namespace, "plain");
    const service = await rayService().cluster(spec).create(cluster.kube, namespace);
    await kubeRayCluster(namespace, "service-abcde", service);
    await cluster.kube
      .client(RayService)
      .updateStatus(service, { activeServiceStatus: { rayClusterName: "service-abcde" }, observedGeneration: 1 });
    const job = await rayJob().mode("HTTPMode").cluster(spec).create(cluster.kube, namespace);
    await kubeRayCluster(namespace, "job-abcde", job);
    const attempt = {
      jobId: "theirs",
      rayClusterName: "job-abcde",
      startTime: timestamp(new Date()),
      succeeded: 0,
      failed: 0,
    };
    await cluster.kube
      .client(RayJob)
      .updateStatus(job, { ...attempt, jobDeploymentStatus: "Running", jobStatus: "RUNNING" });
    ray.submit(await steps.head(namespace, "job-abcde"), { submission_id: "theirs", entrypoint: "python train.py" });
    const everything = async () =>
      uidsOf([...(await cluster.pods(namespace)), ...(await cluster.list(RayCluster, namespace))]);
    const [before, services] = [await everything(), uidsOf(await cluster.list(Service, namespace))];

    await cluster.start("ray");
    await cluster.until(RayService, service.metadata, ({ status }) => status?.serviceStatus === "Running");
    ray.in(namespace).finish("SUCCEEDED");
    await cluster.until(RayJob, job.metadata, ({ status }) => status?.jobDeploymentStatus === "Complete");
    await cluster.settled();
    expect(await everything()).toEqual(before);
    expect(uidsOf(await cluster.list(Service, namespace))).toEqual(expect.arrayContaining(services));
    expect(ray.in(namespace).jobs).toHaveLength(1);
    expect(deleteAt((await cluster.get(RayCluster, replaced))!)).toBe(due);
    expect(retiring.place.deployed).toHaveLength(2);

    const workers = await cluster.pods(namespace, "ray.io/cluster=plain");
    await steps.set(RayCluster, { namespace, name: "plain" }, { rayVersion: "2.55.0" });
    await expect
      .poll(async () =>
        namesOf(await cluster.pods(namespace, "ray.io/cluster=plain")).filter(
          (name) => !namesOf(workers).includes(name),
        ),
      )
      .toHaveLength(2);
  });
});
