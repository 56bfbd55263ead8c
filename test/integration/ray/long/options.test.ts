import {
  bareKind,
  controllerOf,
  Ingress,
  isDeleting,
  Job,
  NetworkPolicy,
  PersistentVolumeClaim,
  RayCluster,
  RayCronJob,
  RayJob,
  Secret,
  timestamp,
} from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { installCrds } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { Pool } from "../../../support/gpu.ts";
import {
  conditionOf,
  namesOf,
  RaySteps,
  rayCluster,
  rayCronJob,
  rayJob,
  StandInRay,
  uidsOf,
} from "../../../support/ray.ts";
import { standInCrd } from "../../../support/stand-in-crd.ts";

const cluster = useCluster({ services: ["watcher", "ray", "gpu"] });
const steps = new RaySteps(cluster);
let ray: StandInRay;
beforeAll(() => {
  ray = new StandInRay(cluster.sandbox);
});

const reasonIs = (reason: string) => (each: RayCluster | RayJob) => each.status?.lifecycle?.reason === reason;

describe.concurrent("a cluster", () => {
  test("has no pod until its NetworkPolicies are in force, which then follow its spec", async ({ expect }) => {
    const namespace = await cluster.namespace();
    const policies = cluster.kube.client(NetworkPolicy);
    const head = { namespace, name: "cluster-head" };
    await policies.create({ metadata: head, spec: { podSelector: {} } });
    const networkPolicy = { worker: { egressRules: [{ ports: [{ port: 53, protocol: "UDP" }] }] } };
    const ref = await steps.create(rayCluster().workers("cpu", 1).with({ networkPolicy }), namespace);
    await cluster.until(RayCluster, ref, reasonIs("FailedToCreateNetworkPolicy"));
    expect(await cluster.pods(namespace)).toEqual([]);

    await policies.delete(head);
    await cluster.until(RayCluster, ref, ({ status }) => status?.state === "ready" && !status.reason);
    expect(namesOf(await cluster.list(NetworkPolicy, namespace))).toEqual(["cluster-head", "cluster-workers-cpu"]);
    const { spec } = await cluster.until(NetworkPolicy, head);
    await policies.patch(head, { spec: { ingress: [{}] } });
    await expect.poll(async () => (await cluster.get(NetworkPolicy, head))?.spec).toEqual(spec);
    await steps.edit(RayCluster, ref, { networkPolicy: null });
    await expect.poll(() => cluster.list(NetworkPolicy, namespace)).toEqual([]);
  });

  test("with TLS, a collector and a drain gets pods that the API server takes, and an authority", async () => {
    const env = [{ name: "STORAGE_BACKEND", value: "local" }];
    const options = {
      tlsOptions: { enabled: true },
      historyServerOptions: { collectorOptions: { image: "collector", env } },
    };
    const builder = rayCluster().workers("cpu", 1).with(options).annotated({ "remuda.dev/drain-seconds": "1m" });
    const { namespace } = await steps.ready(builder);
    const [secret] = await cluster.list(Secret, namespace);
    expect(Object.keys(secret?.data ?? {})).toEqual(["ca.crt", "tls.crt", "tls.key"]);
    expect(JSON.stringify(await steps.workers(namespace))).toContain(`"secretName":"${secret?.metadata.name}"`);
  });

  test("on RocksDB gets a claim that follows its deletion policy, and waits for one that it names", async ({
    expect,
  }) => {
    const on = (storage: object) => rayCluster().with({ gcsFaultToleranceOptions: { backend: "rocksdb", storage } });
    const ref = await steps.create(on({ size: "2Gi" }));
    const { namespace } = ref;
    const claim = { namespace, name: "cluster-gcs-pvc" };
    const made = await cluster.until(PersistentVolumeClaim, claim, controllerOf);
    expect(made.spec).toMatchObject({ accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "2Gi" } } });
    await steps.edit(RayCluster, ref, { gcsFaultToleranceOptions: { storage: { deletionPolicy: "Retain" } } });
    await cluster.until(PersistentVolumeClaim, claim, (each) => !controllerOf(each));
    await cluster.kube.client(RayCluster).delete(ref);
    expect(await cluster.get(RayCluster, ref)).toBeUndefined();
    await expect.poll(() => cluster.pods(namespace)).toEqual([]);

    await steps.create(on({ claimName: "typo" }), namespace);
    await cluster.until(RayCluster, ref, reasonIs("PersistentVolumeClaimNotFound"));
    await steps.edit(RayCluster, ref, { gcsFaultToleranceOptions: { storage: { claimName: claim.name } } });
    await expect
      .poll(async () => JSON.stringify(await cluster.pods(namespace)))
      .toContain('"claimName":"cluster-gcs-pvc"');
    expect(await cluster.get(PersistentVolumeClaim, claim)).toMatchObject({ metadata: { uid: made.metadata.uid } });
  });

  test.for([
    ["image", "image", "newer"],
    ["number of cards", "resources/limits/nvidia.com~1gpu", 2],
  ] as const)(
    "in a GpuQueue rolls its workers to a new %s one at a time, and keeps its head",
    async ([, path, value], { expect }) => {
      const pool = await Pool.open(cluster, { limit: value === 2 ? 6 : 3 });
      await pool.addNode(6);
      const { namespace } = pool;
      const builder = rayCluster()
        .workers("gpu", 3, { gpus: 1, pod: { nodeSelector: { pool: pool.label } } })
        .workers("cpu", 1);
      const ref = await steps.ready(builder.with({ upgradeStrategy: { rollingUpdate: {} } }), namespace);
      const old = await cluster.pods(namespace, "ray.io/group=gpu");
      const others = uidsOf(await cluster.pods(namespace, "ray.io/group!=gpu"));
      const { cache } = cluster.sandbox.simulated.pods;
      const ready = () =>
        cache
          .list({ namespace, matchLabels: { "ray.io/group": "gpu" } })
          .filter((pod) => isPodReady(pod) && !isDeleting(pod)).length;
      await expect.poll(ready).toBe(3);
      let fewest = 3;
      cache.listen(() => {
        fewest = Math.min(fewest, ready());
      });

      await steps.set(RayCluster, ref, { [`workerGroupSpecs/0/template/spec/containers/0/${path}`]: value });
      await steps.workersBecome(namespace, 4, old);
      await cluster.until(
        RayCluster,
        ref,
        ({ status }) => status?.readyWorkerReplicas === 4 && !status.lifecycle?.reason,
      );
      expect([fewest, uidsOf(await cluster.pods(namespace, "ray.io/group!=gpu"))]).toEqual([2, others]);
    },
  );
});

test("a RayCronJob names a bad field, runs the last tick that it missed, and keeps to its history limit", async () => {
  const builder = rayCronJob().job(rayJob().mode("HTTPMode").runs("exit 0")).labelled({ team: "a" });
  const ref = await steps.create(builder.with({ schedule: "@sometimes" }));
  await cluster.until(RayCronJob, ref, (each) => conditionOf(each, "Reconciled")?.message.includes("spec.schedule"));
  const year = new Date().getUTCFullYear();
  const [long, tick] = [year - 3, year].map((each) => new Date(Date.UTC(each, 0)));
  await cluster.kube
    .client(RayCronJob)
    .patch(ref, { status: { lastScheduleTime: timestamp(long!) } }, { subresource: "status" });
  await steps.edit(RayCronJob, ref, { schedule: "@yearly" });

  const job = { namespace: ref.namespace, name: `cron-${tick!.getTime() / 60_000}` };
  const { metadata } = await cluster.until(RayJob, job, ({ status }) => status?.jobDeploymentStatus === "Complete");
  expect(metadata.labels).toMatchObject({ "ray.io/cronjob-name": "cron", team: "a" });
  const cronJob = (await cluster.get(RayCronJob, ref))!;
  expect([cronJob.status?.lastScheduleTime, conditionOf(cronJob, "Reconciled")?.status]).toEqual([
    timestamp(tick!),
    "True",
  ]);
  await steps.edit(RayCronJob, ref, { successfulJobsHistoryLimit: 0 });
  await expect.poll(() => cluster.list(RayJob, ref.namespace)).toEqual([]);
  expect(ray.in(ref.namespace).jobs).toHaveLength(1);
});

test("on OpenShift a cluster gets a Route, unless it has an Ingress already", async () => {
  const Route = bareKind("route.openshift.io/v1", "Route", "routes", "none");
  const earlier = await steps.ready(rayCluster().head({ enableIngress: true }));
  await installCrds(cluster.kube, [standInCrd(Route)]);
  await cluster.restart("ray");
  const ref = await steps.ready(rayCluster().head({ enableIngress: true }));
  const exposed = async ({ namespace }: typeof ref) =>
    namesOf([...(await cluster.list(Route, namespace)), ...(await cluster.list(Ingress, namespace))]);
  expect([await exposed(earlier), await exposed(ref)]).toEqual([["cluster-head-ingress"], ["cluster-head-route"]]);
  expect(await cluster.list(Route, ref.namespace)).toMatchObject([
    { spec: { to: { name: "cluster-head-svc" }, port: { targetPort: 8265 } } },
  ]);
  await steps.edit(RayCluster, ref, { headGroupSpec: { enableIngress: false } });
  await expect.poll(() => exposed(ref)).toEqual([]);
});

test("under Volcano a job waits for the CRD, and has a PodGroup for as long as it has pods", async () => {
  const PodGroup = bareKind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", "none");
  await cluster.restart("ray", { RAY_BATCH_SCHEDULER: "volcano" });
  // No Volcano runs here, so the pods name their node.
  await cluster.sandbox.simulated.add({ name: "volcano" });
  const placed = { pod: { nodeName: "volcano" }, container: { resources: { requests: { cpu: 1 } } } };
  const submitterPodTemplate = {
    spec: { nodeName: "volcano", containers: [{ name: "ray-job-submitter", image: "ray", ...placed.container }] },
  };
  const builder = rayJob()
    .cluster(rayCluster().head(placed).workers("cpu", 2, placed))
    .with({ submitterPodTemplate });
  const ref = await steps.create(builder.labelled({ "volcano.sh/queue-name": "team" }));
  const { namespace } = ref;
  const waiting = await cluster.until(RayJob, ref, reasonIs("FailedToCreatePodGroup"));
  expect([waiting.status?.message, await cluster.pods(namespace)]).toEqual([
    "the CRD podgroups.scheduling.volcano.sh is not installed",
    [],
  ]);

  await installCrds(cluster.kube, [standInCrd(PodGroup)]);
  const { status } = await cluster.until(RayJob, ref, (job) => job.status?.jobStatus === "RUNNING");
  const groups = () => cluster.list(PodGroup, namespace);
  const sized = (cpu: string) => [
    { metadata: { name: "ray-job-pg" }, spec: { minMember: 3, minResources: { cpu }, queue: "team" } },
  ];
  expect(await groups()).toMatchObject(sized("4"));
  const member = {
    metadata: { annotations: { "scheduling.k8s.io/group-name": "ray-job-pg" } },
    spec: { schedulerName: "volcano" },
  };
  expect(await cluster.pods(namespace)).toMatchObject([member, member, member, member]);
  expect(await cluster.list(Job, namespace)).toHaveLength(1);

  ray.in(namespace).finish("SUCCEEDED");
  await expect.poll(groups).toMatchObject(sized("3"));
  const own = { namespace, name: status!.rayClusterName! };
  await steps.edit(RayCluster, own, { suspend: true });
  await expect.poll(groups).toEqual([]);
  await steps.edit(RayCluster, own, { suspend: false });
  await expect.poll(groups).toMatchObject(sized("3"));
});
