// The four promises of docs/gpus.md, on a cluster with the taints, plugins and habits of a real one.

import type { Kind, KubeObject } from "@remuda/core/resources";
import {
  AITrainingJob,
  APPLY_SET,
  bareKind,
  controllerOf,
  defineKind,
  findCondition,
  GANG,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  isDeleting,
  Job,
  keyOf,
  lifecycleOf,
  Pod,
  PodDisruptionBudget,
  RayCluster,
  RayJob,
  RayService,
  TrainJob,
  toCrd,
} from "@remuda/core/resources";
import { installCrds, projectFile, run, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { aiJob, replicas } from "../../support/elastic.ts";
import { Pool, runtimeClassOf } from "../../support/gpu.ts";
import { crdsWithGang, Gang, runGangs } from "../../support/gpu-gang.ts";
import { ledgerProblems } from "../../support/gpu-ledger.ts";
import { mutatePods } from "../../support/mutating-webhook.ts";
import { RaySteps, rayCluster, rayJob, rayService, StandInRay, uidsOf } from "../../support/ray.ts";
import { BOOKING_KINDS, HIGH_PRIORITY, OWNING_KINDS } from "../../support/workloads.ts";

const cluster = useCluster({
  services: ["watcher", "gpu", "ray", "training"],
  nodes: [],
  crds: crdsWithGang,
  admissionPlugins: ["ExtendedResourceToleration"],
  settings: { RAY_SERVE_POLL_INTERVAL: "200ms" },
});
const steps = new RaySteps(cluster);
const ZONE = "topology.kubernetes.io/zone";
const stuck = new Set<string>();

beforeAll(async () => {
  await runGangs(cluster.sandbox);
  new StandInRay(cluster.sandbox);
  await cluster.sandbox.apply(HIGH_PRIORITY);
  cluster.sandbox.simulated.lingers = ({ metadata }) => stuck.has(keyOf(metadata));
});

const pods = () => cluster.kube.client(Pod);
const nodesOf = async (pool: Pool, gang = "") => (await pool.pods(gang)).map(({ spec }) => spec.nodeName ?? "").sort();
const inPool = (pool: Pool) => ({ pod: { nodeSelector: { pool: pool.label } } });
const phaseIs = (phase: string) => (object: KubeObject) => lifecycleOf(object)?.phase === phase;
const isBound = (pod: Pod) => pod.spec.nodeName !== undefined && !isDeleting(pod);
const boundWorkers = async (pool: Pool) => (await steps.workers(pool.namespace)).filter(isBound);
const evictions = async (pool: Pool) =>
  (await cluster.list(GpuClaim, pool.namespace)).flatMap(({ status }) => status?.eviction ?? []);
const used = (pool: Pool, gpus: number) =>
  cluster.until(GpuQueue, { name: pool.namespace }, ({ status }) => status?.used === gpus);

describe.concurrent("what would run without a queue runs with one, first time", () => {
  test.for([...BOOKING_KINDS, ...OWNING_KINDS])(
    "a $kind.kind, on tainted nodes and under a LimitRange",
    async ({ kind, manifests }, { expect }) => {
      const pool = await Pool.open(cluster);
      const node = {
        taints: [{ key: "nvidia.com/gpu", value: "present", effect: "NoSchedule" }],
        allocatable: { cpu: "4" },
      };
      const nodes = await Promise.all([pool.addNode(2, node), pool.addNode(2, node), pool.addNode(0)]);
      const limits = [{ type: "Container", defaultRequest: { cpu: "3" } }];
      await cluster.sandbox.apply(
        { apiVersion: "v1", kind: "LimitRange", metadata: { name: "cpu" }, spec: { limits } },
        pool.namespace,
      );
      const probe = { metadata: pool.ref("probe"), spec: { containers: [{ name: "main", image: "none" }] } };
      await waitFor(
        "the LimitRange",
        async () => (await pods().preview(probe)).spec.containers[0]?.resources?.requests,
      );

      await cluster.sandbox.apply(manifests("w", 2, inPool(pool).pod), pool.namespace);
      await cluster.until(kind, pool.ref("w"), phaseIs("Running"));
      expect(await nodesOf(pool)).toEqual(expect.arrayContaining(nodes.slice(0, 2)));
      expect(
        (await cluster.list(GpuClaim, pool.namespace)).map(({ status }) => [status?.eviction, status?.observed]),
      ).toEqual([[undefined, undefined]]);
    },
  );

  test("with a RuntimeClass's overhead, selector and tolerations", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const node = {
      labels: { runtime: "kata" },
      taints: [{ key: "kata", effect: "NoSchedule" }],
      allocatable: { cpu: "4" },
    };
    const nodes = await Promise.all([pool.addNode(2, node), pool.addNode(2, node), pool.addNode(2)]);
    const scheduling = { nodeSelector: node.labels, tolerations: [{ key: "kata", operator: "Exists" }] };
    const type = { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass" };
    await cluster.sandbox.apply({
      ...type,
      metadata: { name: "kata" },
      handler: "kata",
      overhead: { podFixed: { cpu: "3" } },
      scheduling,
    });
    await pool.run("gang", { count: 2, spec: { runtimeClassName: "kata" } });
    expect([await nodesOf(pool), await evictions(pool)]).toEqual([nodes.slice(0, 2), []]);
  });

  test.for([...BOOKING_KINDS, ...OWNING_KINDS])(
    "a $kind.kind gets its queue's RuntimeClass on its GPU pods, and an edit of the queue restarts none",
    async ({ kind, manifests }, { expect }) => {
      const pool = await Pool.open(cluster, null);
      const runtimeClassName = pool.namespace;
      const nodeSelector = { runtime: "nvidia" };
      const type = { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass" };
      await cluster.sandbox.apply({
        ...type,
        metadata: { name: runtimeClassName },
        handler: "nvidia",
        scheduling: { nodeSelector },
      });
      await pool.setQueue({ runtimeClassName });
      const nodes = [await pool.addNode(2), await pool.addNode(8, { labels: nodeSelector }), await pool.addNode(2)];
      await cluster.sandbox.apply(manifests("w", 2, inPool(pool).pod), pool.namespace);
      await cluster.until(kind, pool.ref("w"), phaseIs("Running"));
      const before = await pool.pods();
      const withClass = before.filter((pod) => runtimeClassOf(pod) === runtimeClassName);
      expect(
        withClass.map(({ spec }) => [spec.nodeName, spec.containers[0]?.resources?.limits?.["nvidia.com/gpu"]]),
      ).toEqual([
        [nodes[1], "1"],
        [nodes[1], "1"],
      ]);
      expect((await cluster.list(GpuClaim, pool.namespace)).map(({ status }) => status?.observed)).toEqual([undefined]);

      await pool.setQueue({});
      await pool.run("after");
      expect((await pool.pods("after")).map(runtimeClassOf)).toEqual([undefined]);
      await cluster.kube.client(kind).patch(pool.ref("w"), { metadata: { annotations: { touched: "yes" } } });
      await pool.run("last");
      expect(await pool.uids("w")).toEqual(before.map(({ metadata }) => metadata.uid));
      expect(await evictions(pool)).toEqual([]);
    },
  );

  test.for(["every pod", "real pods only"])("with a sidecar that a webhook adds to %s", async (which, { expect }) => {
    const pool = await Pool.open(cluster);
    const nodes = await Promise.all([0, 1].map(() => pool.addNode(2, { allocatable: { cpu: "4" } })));
    const value = { name: "proxy", image: "none", resources: { requests: { cpu: "3" } } };
    await mutatePods(cluster, pool.namespace, ({ dryRun }) =>
      dryRun && which !== "every pod" ? [] : [{ op: "add", path: "/spec/containers/-", value }],
    );
    const births = steps.births(pool.namespace);
    await pool.run("gang", { count: 2 });
    expect([await nodesOf(pool), await evictions(pool), births.length]).toEqual([nodes, [], 2]);
    expect((await pool.claim("gang")).status?.observed === undefined).toBe(which === "every pod");
  });

  test("a TrainJob that is spread over zones by a label that only its Job gives it", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const [a, b] = await Promise.all(["a", "b"].map((zone) => pool.addNode(8, { labels: { [ZONE]: zone } })));
    const labelSelector = { matchLabels: { "job-name": "w-node-0" } };
    const topologySpreadConstraints = [
      { topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", labelSelector },
    ];
    await cluster.sandbox.apply(
      BOOKING_KINDS[1]!.manifests("w", 4, { ...inPool(pool).pod, topologySpreadConstraints }),
      pool.namespace,
    );
    await cluster.until(TrainJob, pool.ref("w"), phaseIs("Running"));
    expect([await nodesOf(pool), await evictions(pool)]).toEqual([[a, a, b, b], []]);
  });

  test("beside a pod that holds its host port, on the node that can reach its volume", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const [taken, open] = await Promise.all(
      [1, 8, 1].map((gpus, i) => pool.addNode(gpus, { labels: { [ZONE]: i < 2 ? "a" : "b" } })),
    );
    const container = { name: "main", image: "none", ports: [{ containerPort: 1, hostPort: 9000 }] };
    await pool.bare("theirs", { spec: { nodeName: taken, containers: [container] } });
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
    await pool.submit("gang", {
      spec: { volumes, containers: [{ ...container, resources: { limits: { "nvidia.com/gpu": 1 } } }] },
    });
    expect((await pool.waiting("gang", "VolumeNotReady")).message).toBe("PersistentVolumeClaim data does not exist");

    const shared = "accessModes: [ReadWriteMany], storageClassName: ''";
    await cluster.sandbox.apply(
      `
      {apiVersion: v1, kind: PersistentVolume, metadata: {name: ${pool.namespace}}, spec: {${shared}, capacity: {storage: 1}, nfs: {server: none, path: /},
       nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: ${ZONE}, operator: In, values: [a]}]}]}}}}
---
      {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {${shared}, volumeName: ${pool.namespace}, resources: {requests: {storage: 1}}}}`,
      pool.namespace,
    );
    await pool.running("gang");
    expect([await nodesOf(pool, "gang"), await evictions(pool)]).toEqual([[open], []]);
  });

  test("and not on a model that it refuses, where only the cloud names that", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const add = (model: string, gpus: number) =>
      pool.addNode(gpus, { labels: { "nvidia.com/gpu.product": "", "cloud.google.com/gke-accelerator": model } });
    const [, a100] = await Promise.all([add("nvidia-tesla-t4", 1), add("nvidia-tesla-a100", 8)]);
    await pool.run("gang", { annotations: { "nvidia.com/nouse-gputype": "T4" } });
    expect(await nodesOf(pool)).toEqual([a100]);
  });

  test.for(BOOKING_KINDS)(
    "a $kind.kind on the cordoned node that its nodeName gives",
    async ({ kind, manifests }, { expect }) => {
      const pool = await Pool.open(cluster);
      const [, nodeName] = await Promise.all([pool.addNode(2), pool.addNode(8)]);
      await cluster.sandbox.kubectl(["cordon", nodeName]);
      await cluster.sandbox.apply(manifests("w", 2, { nodeName }), pool.namespace);
      await cluster.until(kind, pool.ref("w"), phaseIs("Running"));
      await used(pool, 2);
      expect([new Set(await nodesOf(pool)), await evictions(pool)]).toEqual([new Set([nodeName]), []]);
    },
  );

  test("on time-sliced cards", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(1, { labels: { "nvidia.com/gpu.replicas": "4" }, allocatable: { "nvidia.com/gpu": "4" } });
    await pool.run("gang", { count: 3 });
    expect((await pool.claim("gang")).status?.lifecycle?.gpus).toBe(0.75);
  });

  test("and a cordoned node shows as that", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    const [node] = await Promise.all([pool.addNode(2), pool.addNode(1)]);
    await cluster.sandbox.kubectl(["cordon", node]);
    await cluster.until(GpuDevice, { name: `${node}-gpu-0` }, ({ status }) => status?.cordoned);
    await cluster.sandbox.apply(BOOKING_KINDS[2]!.manifests("w", 2, inPool(pool).pod), pool.namespace);
    await cluster.until(AITrainingJob, pool.ref("w"), ({ status }) => status?.lifecycle?.reason === "NeverFits");

    const { url, user, password } = cluster.sandbox.nats.access("integration");
    const env = {
      ...process.env,
      KUBECONFIG: cluster.sandbox.plane.kubeconfig,
      NATS_URL: url,
      NATS_USER: user,
      NATS_PASSWORD: password,
    };
    const remuda = (...args: string[]) =>
      run([process.execPath, projectFile("packages/cli/dist/main.js"), ...args], { env });
    expect(await remuda("gpus")).toMatch(new RegExp(`${node} +0 .* Cordoned`));
    expect(await remuda("why", "aitrainingjob/w", "-n", pool.namespace)).toMatch(
      new RegExp(`node ${node} has room, and is cordoned.*cordoned, with room: ${node}`, "s"),
    );
    await cluster.sandbox.kubectl(["uncordon", node]);
    await cluster.until(AITrainingJob, pool.ref("w"), phaseIs("Running"));
  });
});

describe.concurrent("no GPU goes uncharged, and no card is given twice", () => {
  test("when GPU workers are added to a cluster that runs without any", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 2 });
    await pool.addNode(8);
    const plain = () => rayCluster().head(inPool(pool)).workers("cpu", 1, inPool(pool));
    const ref = await steps.ready(plain(), pool.namespace);
    const before = await pool.uids();
    await steps.edit(
      RayCluster,
      ref,
      plain()
        .workers("gpu", 4, { gpus: 1, ...inPool(pool) })
        .manifest().spec,
    );
    await cluster.until(
      RayCluster,
      ref,
      ({ status }) => status?.lifecycle?.reason === "QuotaInUse" && status.readyWorkerReplicas === 3,
    );
    await used(pool, 2);
    expect(await boundWorkers(pool)).toHaveLength(3);

    await pool.setQueue({ limit: 5 });
    await steps.workersBecome(pool.namespace, 5);
    await pool.run("urgent", { gpus: 2, priority: "high" });
    await expect.poll(() => boundWorkers(pool)).toHaveLength(4);
    expect(await pool.uids()).toEqual(expect.arrayContaining(before));
  });

  /** Until the result is called. */
  async function refuseClaims(pool: Pool) {
    const hard = { "count/gpuclaims.remuda.dev": "0" };
    const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: pool.ref("claims"), spec: { hard } };
    const quotas = cluster.kube.client(bareKind("v1", "ResourceQuota", "resourcequotas", "none"));
    await quotas.create(quota);
    await quotas.patch(quota.metadata, { status: { hard, used: hard } }, { subresource: "status" });
    const probe = { metadata: pool.ref("probe"), spec: { gang: "probe", groups: [] } };
    await waitFor("the quota", () =>
      cluster.kube
        .client(GpuClaim)
        .preview(probe)
        .then(
          () => false,
          () => true,
        ),
    );

    return () => quotas.delete(quota.metadata);
  }

  test("when the claim for such an edit is refused at first", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(1);
    const ref = await steps.ready(rayCluster().head(inPool(pool)), pool.namespace);
    const allowClaims = await refuseClaims(pool);
    const edited = rayCluster()
      .head(inPool(pool))
      .workers("gpu", 1, { gpus: 1, ...inPool(pool) });
    await steps.edit(RayCluster, ref, edited.manifest().spec);
    await cluster.until(RayCluster, ref, (each) => lifecycleOf(each)?.message?.includes("exceeded quota"));
    expect(await steps.workers(pool.namespace)).toEqual([]);
    await allowClaims();
    await steps.workersBecome(pool.namespace, 1);
  });

  test("when a workload had its GPUs before there was a queue", async () => {
    const pool = await Pool.open(cluster, null);
    await pool.addNode(4);
    await pool.run("earlier", { gpus: 2 });
    await pool.setQueue({ limit: 2 });
    await used(pool, 2);
    await pool.submit("later");
    await pool.waiting("later", "QuotaInUse");
  });

  const withSubmitter = (pool: Pool, gpus: number) => ({ submitterPodTemplate: pool.template({ gpus }) });
  const submitters = async (pool: Pool) => (await cluster.pods(pool.namespace, "job-name")).filter(isBound);

  test("when a RayJob's submitter has GPUs, which join its cluster's gang", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 2 });
    await pool.addNode(8);
    const own = rayCluster()
      .head(inPool(pool))
      .workers("w", 1, { gpus: 1, ...inPool(pool) });
    const ref = await steps.create(rayJob().cluster(own).with(withSubmitter(pool, 2)), pool.namespace);
    await cluster.until(RayJob, ref, ({ status }) => status?.lifecycle?.reason === "AboveLimit");
    expect(await pool.pods()).toEqual([]);

    await pool.setQueue({ limit: 3 });
    await expect.poll(() => submitters(pool)).toHaveLength(1);
    await used(pool, 3);
    await steps.edit(RayJob, ref, { activeDeadlineSeconds: 1 });
    await cluster.until(RayJob, ref, phaseIs("Failed"));
    await Promise.all((await submitters(pool)).map(({ metadata }) => pods().delete(metadata)));
    await used(pool, 1);
  });

  test("or wait by themselves, on a cluster that was there before", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 1 });
    await pool.addNode(8);
    await steps.ready(rayCluster("shared").head(inPool(pool)), pool.namespace);
    const allowClaims = await refuseClaims(pool);
    const ref = await steps.create(rayJob().on("shared").with(withSubmitter(pool, 2)), pool.namespace);
    await cluster.until(RayJob, ref, (each) => lifecycleOf(each)?.message?.includes("exceeded quota"));
    expect(await cluster.list(Job, pool.namespace)).toEqual([]);
    await allowClaims();
    await expect
      .poll(async () => (await cluster.list(GpuClaim, pool.namespace))[0]?.status?.lifecycle?.reason)
      .toBe("QuotaInUse");
    expect(await submitters(pool)).toEqual([]);
    await pool.setQueue({ limit: 2 });
    await expect.poll(() => submitters(pool)).toHaveLength(1);
    await used(pool, 2);
  });

  test("when a workload names Kueue, unless Kueue is installed and the queue lets it go", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 1 });
    await pool.addNode(8);
    const submit = async (name: string, reason: string | undefined) => {
      const named = rayCluster(name)
        .labelled({ "kueue.x-k8s.io/queue-name": "q" })
        .head({ gpus: 2, ...inPool(pool) });
      const ref = await steps.create(named, pool.namespace);
      await cluster.until(RayCluster, ref, ({ status }) =>
        reason ? status?.lifecycle?.reason === reason : status?.state === "ready",
      );
    };
    await submit("without", "AboveLimit");
    const LocalQueue = defineKind({ ...Gang, group: "kueue.x-k8s.io", kind: "LocalQueue", plural: "localqueues" });
    await installCrds(cluster.kube, [toCrd(LocalQueue)]);
    await submit("with", undefined);
    await pool.setQueue({ limit: 1, otherQueues: "Never" });
    await used(pool, 2);
    await submit("forbidden", "AboveLimit");
    expect(await cluster.list(GpuClaim, pool.namespace)).toHaveLength(2);
  });

  test.for([GpuDevice, GpuClaim])(
    "when the $kind of a pod that is on its way to a HAMi card is deleted",
    async (kind: Kind, { expect }) => {
      const pool = await Pool.open(cluster);
      const node = await pool.addNode(1, { hami: true });
      // No scheduler has this name, so the pod stays where its gate was lifted. As an orphan it outlasts its claim.
      await pool.submit("first", { spec: { schedulerName: "slow" } });
      const { metadata } = await cluster.until(Pod, pool.ref("first-w-0"), (pod) => !pod.spec.schedulingGates);
      await pods().patch(metadata, { metadata: { ownerReferences: null, labels: { [APPLY_SET]: null } } });
      await cluster.kube
        .client(kind)
        .delete(kind === GpuDevice ? { name: `gpu-${node}-0` } : (await pool.claim("first")).metadata);

      await cluster.until(
        GpuDevice,
        { name: `gpu-${node}-0` },
        ({ status }) => status?.pods && (kind === GpuDevice) === !!status.holds,
      );
      await pool.submit("second");
      await pool.waiting("second", "NoRoom");
      expect(await pool.pods("second")).toEqual([]);
      await pool.remove("first");
      await pods().delete(metadata);
      await pool.running("second");
    },
  );
});

describe.concurrent("a guarantee is served in time", () => {
  async function borrowed(cards: number, queue = {}) {
    const owner = await Pool.open(cluster, { guaranteed: 1, ...queue });
    await owner.addNode(cards);
    return { owner, borrower: await owner.neighbour() };
  }

  test.for(["orphaned", "relabelled", "left without a claim"])("from pods that were %s", async (how, { expect }) => {
    const { owner, borrower } = await borrowed(1);
    await borrower.run("victim");
    const { metadata } = await borrower.claim("victim");
    const pod = borrower.ref("victim-w-0");
    if (how === "relabelled")
      await pods().patch(pod, { metadata: { labels: null, annotations: null, ownerReferences: null } });
    else await cluster.kube.client(Gang).delete(borrower.ref("victim"), { propagation: "Orphan" });
    await cluster.until(Pod, pod, (each) => !controllerOf(each));
    if (how === "left without a claim") await cluster.kube.client(GpuClaim).delete(metadata);

    await owner.run("rightful");
    expect(await borrower.pods()).toEqual([]);
  });

  test.for([...BOOKING_KINDS, ...OWNING_KINDS])(
    "from a $kind.kind, whose pods are deleted with the capped grace period the first time, as a kubelet needs",
    async ({ kind, manifests }, { expect }) => {
      const { owner, borrower } = await borrowed(2, { maxGraceSeconds: 7 });
      const first = new Map<string, number | undefined>();
      cluster.sandbox.simulated.pods.cache.listen((before, after) => {
        if (
          after?.metadata.namespace === borrower.namespace &&
          before?.spec.nodeName &&
          !isDeleting(before) &&
          isDeleting(after)
        )
          first.set(after.metadata.uid, after.metadata.deletionGracePeriodSeconds);
      });
      const pod = { ...inPool(borrower).pod, terminationGracePeriodSeconds: 86_400 };
      await cluster.sandbox.apply(manifests("w", 2, pod), borrower.namespace);
      await cluster.until(kind, borrower.ref("w"), phaseIs("Running"));
      const victims = await borrower.uids();

      await owner.run("rightful");
      expect(victims.map((uid) => first.get(uid))).toEqual(victims.map(() => 7));
      const queued = await cluster.until(kind, borrower.ref("w"), phaseIs("Queued"));
      expect(lifecycleOf(queued)?.counts?.restarted).toBeUndefined();
    },
  );

  test("from a pod with a day's grace, and from another when that one still does not go", async ({ expect }) => {
    const { owner, borrower } = await borrowed(2, { maxGraceSeconds: 2 });
    await borrower.run("other", { priority: "high" });
    await borrower.run("slow", { spec: { terminationGracePeriodSeconds: 86_400 } });
    stuck.add(keyOf(borrower.ref("slow-w-0")));
    await owner.submit("rightful");

    const pod = await cluster.until(
      Pod,
      borrower.ref("slow-w-0"),
      ({ metadata }) => metadata.deletionGracePeriodSeconds === 2,
    );
    const [rightful] = await cluster.list(GpuClaim, owner.namespace);
    const message = `preempted by a workload of another namespace (GpuClaim UID ${rightful!.metadata.uid}), as queue ${owner.namespace} takes back GPUs that queue ${borrower.namespace} had borrowed`;
    expect(findCondition(pod.status?.conditions, "DisruptionTarget")).toMatchObject({ status: "True", message });
    await expect.poll(() => cluster.warnings(borrower.namespace)).toContain(`Preempted: ${message}`);
    expect((await borrower.lifecycle("other"))?.phase).toBe("Running");

    await owner.running("rightful");
    expect((await borrower.lifecycle("other"))?.counts?.preempted).toBe(1);
    await pods().delete(pod.metadata, { gracePeriodSeconds: 0 });
  });
});

describe.concurrent("preemption ends, and destroys little", () => {
  const eight = (pool: Pool) =>
    rayCluster()
      .head(inPool(pool))
      .workers("w", 8, { gpus: 1, minReplicas: 2, maxReplicas: 8, ...inPool(pool) });

  test("between two autoscaling clusters that each want every card", async ({ expect }) => {
    const first = await Pool.open(cluster, { guaranteed: 4 });
    const second = await first.neighbour({ guaranteed: 4 });
    await first.addNode(8);
    const ref = await steps.ready(eight(first).autoscaled(), first.namespace);
    await steps.edit(RayCluster, ref, { suspend: true });
    await cluster.until(RayCluster, ref, ({ status }) => status?.state === "suspended");
    await steps.ready(eight(second).autoscaled(), second.namespace);
    const before = uidsOf(await boundWorkers(second));

    await steps.edit(RayCluster, ref, { suspend: false });
    await cluster.until(RayCluster, ref, ({ status }) => status?.state === "ready" && status.readyWorkerReplicas === 4);
    await Promise.all([used(first, 4), used(second, 4)]);
    // Its autoscaler sees a pod for every worker that it asked for.
    await expect
      .poll(async () => (await steps.workers(second.namespace)).filter((pod) => !isDeleting(pod)))
      .toHaveLength(8);
    expect(uidsOf(await boundWorkers(second)).filter((uid) => before.includes(uid))).toHaveLength(4);
    expect([await evictions(first), await evictions(second)]).toEqual([[], []]);
  });

  test("a cluster with minReplicas gives up one worker for one card, and gets it back", async ({ expect }) => {
    const owner = await Pool.open(cluster, { guaranteed: 1 });
    const borrower = await owner.neighbour();
    await owner.addNode(8);
    const ref = await steps.ready(eight(borrower), borrower.namespace);
    await expect
      .poll(async () => (await cluster.list(GpuClaim, borrower.namespace))[0]?.spec.groups[1]?.minCount)
      .toBe(2);
    const before = await borrower.uids();

    await owner.run("rightful");
    expect((await borrower.uids()).map((uid) => before.includes(uid))).toEqual(Array(8).fill(true));
    const { status } = await cluster.until(
      RayCluster,
      ref,
      (each) => each.status?.lifecycle?.reason === "WaitingForGpus",
    );
    expect([status?.lifecycle?.phase, status?.lifecycle?.counts?.preempted]).toEqual(["Running", undefined]);
    await expect
      .poll(() => cluster.warnings(borrower.namespace))
      .toContainEqual(expect.stringMatching(/^Preempted: 1 of its pods: preempted by a workload of another namespace/));
    await owner.remove("rightful");
    await steps.workersBecome(borrower.namespace, 8);
  });

  test("an elastic AITrainingJob goes on at a smaller size, with its restart limit untouched", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(4);
    const role = replicas(4).gpus(1).pod(inPool(pool).pod).with({ edlPolicy: "Auto", minReplicas: 1, maxReplicas: 4 });
    await cluster.sandbox.apply(aiJob("job").role("w", role).build(), pool.namespace);
    await expect.poll(async () => (await pool.pods("job")).filter(isBound)).toHaveLength(4);
    await pool.run("urgent", { priority: "high" });
    const { status } = await cluster.until(
      AITrainingJob,
      pool.ref("job"),
      (job) => job.status?.roles?.w?.replicas === 3 && job.status.phase === "Running",
    );
    expect([status?.RestartCount?.w ?? 0, await evictions(pool)]).toEqual([0, []]);
  });

  test("a victim under a disruption budget is spared if another will do", async ({ expect }) => {
    const pool = await Pool.open(cluster);
    await pool.addNode(2);
    await pool.run("plain");
    await pool.run("guarded");
    const gang = (await pool.claim("guarded")).spec.gang;
    const spec = { minAvailable: 1, selector: { matchLabels: { [GANG]: gang } } };
    const { metadata } = await cluster.kube.client(PodDisruptionBudget).create({ metadata: pool.ref("budget"), spec });
    await cluster.until(
      PodDisruptionBudget,
      metadata,
      (budget) => budget.metadata.resourceVersion !== metadata.resourceVersion,
    );
    await pool.run("urgent", { priority: "high" });
    expect([(await pool.pods("guarded")).length, await pool.pods("plain")]).toEqual([1, []]);
  });

  test("a RayService whose upgrade needs more than the quota says so, and the ways out work", async ({ expect }) => {
    const pool = await Pool.open(cluster, { limit: 3 });
    await pool.addNode(8);
    const config = (image: string) =>
      rayCluster()
        .head({ ...inPool(pool), container: { image } })
        .workers("w", 2, { gpus: 1, ...inPool(pool) });
    const ref = await steps.create(rayService().cluster(config("ray:1")), pool.namespace);
    const active = ({ status }: RayService) => status?.activeServiceStatus?.rayClusterName;
    const blocked = async (image: string) => {
      await steps.edit(RayService, ref, {
        rayClusterConfig: config(image).manifest().spec,
        rayClusterDeletionDelaySeconds: 0,
      });
      return cluster.until(RayService, ref, ({ status }) => status?.lifecycle?.reason === "UpgradeAboveLimit");
    };
    await cluster.until(RayService, ref, phaseIs("Running"));

    const first = await blocked("ray:2");
    expect(first.status?.lifecycle?.message).toContain(
      `both clusters on 4 GPUs, and queue ${pool.namespace} has a limit of 3`,
    );
    await cluster.kube.client(RayCluster).delete(pool.ref(active(first)!));
    const second = await cluster.until(
      RayService,
      ref,
      (each) => active(each) !== active(first) && phaseIs("Running")(each),
    );

    await blocked("ray:3");
    await pool.setQueue({ limit: 4 });
    await cluster.until(RayService, ref, (each) => active(each) !== active(second));
  });
});

test("after all that, the services stop writing and the ledger is right", async ({ expect }) => {
  await expect.poll(() => ledgerProblems(cluster.kube, { settled: true })).toEqual([]);
  await cluster.settled();
});
