import {
  GpuClaim,
  GpuQueue,
  isDeleting,
  isTrue,
  JobSet,
  type Kind,
  lifecycleOf,
  type Manifest,
  RayCluster,
  RayJob,
  TrainJob,
} from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { type Daemon, waitFor } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { KUEUE_API, noKueue, startKueue, Workload } from "../../../support/kueue.ts";
import { describeUnless } from "../../../support/prerequisites.ts";
import { rayCluster, rayJob } from "../../../support/ray-manifests.ts";
import { StandInRay } from "../../../support/ray-stand-in.ts";
import { group, jobSet, runtime, trainer, trainJob } from "../../../support/training.ts";

// Kueue's webhooks write null for an absent rayStartParams, which the API server refuses.
const rayStartParams = {};
const twoCards = () => rayCluster("w").head({ rayStartParams }).workers("gpus", 2, { gpus: 1, rayStartParams });
const onRay = (mode: "K8sJobMode" | "HTTPMode" | "SidecarMode") =>
  rayJob("w").mode(mode).cluster(twoCards()).with({ shutdownAfterJobFinishes: true }).manifest();
const torch = runtime().groups(trainer().failFast());
const mpi = runtime().mpi({ runLauncherAsNode: true });

/** Each has two pods of one card. The workload is the last manifest. `ends` says what ends it, if anything does. */
const CASES: { name: string; kind: Kind; manifests: Manifest[]; ends?: "pods" | "Ray" }[] = [
  { name: "RayCluster", kind: RayCluster, manifests: [twoCards().manifest()] },
  { name: "RayJob", kind: RayJob, manifests: [onRay("K8sJobMode")], ends: "Ray" },
  { name: "RayJob in HTTPMode", kind: RayJob, manifests: [onRay("HTTPMode")], ends: "Ray" },
  { name: "RayJob in SidecarMode", kind: RayJob, manifests: [onRay("SidecarMode")], ends: "Ray" },
  {
    name: "TrainJob",
    kind: TrainJob,
    manifests: [torch.build(), trainJob("w").using(torch).nodes(2).gpus(1).build()],
    ends: "pods",
  },
  {
    name: "TrainJob on MPI",
    kind: TrainJob,
    manifests: [mpi.build(), trainJob("w").using(mpi).nodes(2).gpus(1).build()],
    ends: "pods",
  },
  {
    name: "JobSet",
    kind: JobSet,
    manifests: [jobSet("w", group("a").replicas(2).gpus(1).failFast()).build()],
    ends: "pods",
  },
];

describeUnless(noKueue, "under a real Kueue", () => {
  const nodes = ["a", "b"].map((pool) => ({ name: pool, gpus: 32, labels: { pool } }));
  const cluster = useCluster({ services: ["watcher", "ray", "training", "gpu"], nodes });
  let ray: StandInRay;
  let kueue: Daemon;
  const kueueObject = (kind: string, name: string, spec: object) => ({
    apiVersion: KUEUE_API,
    kind,
    metadata: { name },
    spec,
  });

  beforeAll(async () => {
    ray = new StandInRay(cluster.sandbox);
    kueue = await startKueue(cluster.sandbox);
    await cluster.sandbox.apply(
      ["a", "b"].map((pool) => kueueObject("ResourceFlavor", pool, { nodeLabels: { pool } })),
    );
  });

  /** Gives a namespace's queue two cards of one pool. */
  function grant(namespace: string, pool: string) {
    const coveredResources = ["cpu", "memory", "nvidia.com/gpu"];
    const resources = coveredResources.map((name) => ({ name, nominalQuota: name.endsWith("gpu") ? 2 : "100G" }));
    const resourceGroups = [{ coveredResources, flavors: [{ name: pool, resources }] }];
    const queues = [
      kueueObject("ClusterQueue", namespace, { namespaceSelector: {}, resourceGroups }),
      kueueObject("LocalQueue", "queue", { clusterQueue: namespace }),
    ];
    return cluster.sandbox.apply(queues, namespace);
  }

  test.concurrent.for(CASES)(
    "a $name waits, starts, is evicted, moves and ends",
    { timeout: 180_000 },
    async (each, { expect, onTestFailed }) => {
      const { kind, manifests, ends } = each;
      const namespace = await cluster.namespace();
      const ref = { namespace, name: "w" };
      onTestFailed(async () => {
        const errors = kueue
          .log()
          .split("\n")
          .filter((line) => line.includes(namespace) && line.includes('"error"'));
        console.log(each.name, lifecycleOf(await cluster.get(kind, ref)), errors.slice(-2));
      });
      await cluster.kube
        .client(GpuQueue)
        .create({ metadata: { name: namespace }, spec: { namespaces: [namespace], limit: 2 } });

      const pods = async () => (await cluster.pods(namespace)).filter((pod) => !isPodFinished(pod));
      const inPhase = (phase: string) =>
        cluster.until(kind, ref, (object) => lifecycleOf(object)?.phase === phase, 60_000);
      const workload = async (type: string, status = true) => {
        const look = async () => {
          const [only, ...others] = await cluster.list(Workload, namespace);
          if (only && others.length === 0 && isTrue(only.status?.conditions, type) === status) return only;
          throw new Error(JSON.stringify([only?.status?.conditions, others.length]));
        };
        return waitFor(`the one Workload to have ${type}=${status}`, look, { timeoutMs: 60_000, everyMs: 200 });
      };
      const runsIn = async (pool: string) => {
        await Promise.all([inPhase("Running"), workload("Admitted"), workload("PodsReady")]);
        const withCards = (await pods()).filter(
          ({ spec }) => spec.containers[0]?.resources?.limits?.["nvidia.com/gpu"],
        );
        expect(withCards.map(({ spec }) => [spec.nodeName, spec.nodeSelector?.pool])).toEqual([
          [pool, pool],
          [pool, pool],
        ]);
        expect(await cluster.list(GpuClaim, namespace)).toEqual([]);
      };

      const queued = (manifest: Manifest) => ({
        ...manifest,
        metadata: { ...manifest.metadata, labels: { "kueue.x-k8s.io/queue-name": "queue" } },
      });
      await cluster.sandbox.apply(manifests.slice(0, -1), namespace);
      // Kueue's webhook refuses a TrainJob until its own cache has the runtime.
      await waitFor(
        "the workload to be accepted",
        () => cluster.sandbox.apply(queued(manifests.at(-1)!), namespace).then(() => true),
        { timeoutMs: 15_000 },
      );
      await workload("Admitted", false);
      expect(await pods()).toEqual([]);
      await grant(namespace, "a");
      await runsIn("a");

      const { metadata } = await workload("Admitted");
      await cluster.kube.client(Workload).patch(metadata, { spec: { active: false } });
      await workload("QuotaReserved", false);
      await expect.poll(pods).toEqual([]);
      await grant(namespace, "b");
      await cluster.kube.client(Workload).patch(metadata, { spec: { active: true } });
      await runsIn("b");

      if (!ends) return;
      if (ends === "Ray") {
        const name = (await cluster.get(RayJob, ref))?.status?.rayClusterName;
        await expect.poll(() => ray.in(namespace).jobs.map((job) => job.cluster)).toContain(name);
        ray.in(namespace).finish("SUCCEEDED");
      } else
        for (const pod of (await pods()).filter((pod) => !isDeleting(pod)))
          await cluster.sandbox.simulated.exit(pod.metadata, 0).catch(() => undefined);
      await Promise.all([inPhase("Succeeded"), workload("Finished")]);
    },
  );

  test("Kueue is still running", () => {
    expect(kueue.running).toBe(true);
  });
});
