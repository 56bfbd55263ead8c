import {
  AITrainingJob,
  bareKind,
  ConfigMap,
  GpuClaim,
  Job,
  type Kind,
  Node,
  Pod,
  RayCluster,
  RayJob,
  RayService,
  Service,
  TrainJob,
} from "@remuda/core/resources";
import { readSettings } from "@remuda/core/service";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { settings } from "../../../services/gc/src/settings.ts";
import { Sweeper } from "../../../services/gc/src/sweeper.ts";
import { cachedView, liveView } from "../../../services/gc/src/views.ts";
import { useCluster } from "../../support/cluster.ts";
import { aiJob } from "../../support/elastic.ts";
import { labelledAs, ownedBy, podSpec, Scene } from "../../support/gc.ts";
import { laggingFeed, runControllers } from "../../support/widget.ts";

// Kubernetes' own collectors live in the controller manager. Without it, whatever goes here was deleted by services/gc.
const cluster = useCluster({ controllerManager: false, scheduler: false, services: ["watcher"] });
const nodes = () => cluster.sandbox.simulated;
const remove = (kind: Kind, { metadata }: { metadata: { name: string } }, options = {}) =>
  cluster.kube.client(kind).delete(metadata, options);

const TTL = "remuda.dev/ttl-after-finished";
const KEEP = { "remuda.dev/keep": "true" };
const HOUR_AGO = new Date(Date.now() - 3600_000);
const ClusterRole = {
  ...bareKind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", "none"),
  namespaced: false,
};

const rayCluster = { headGroupSpec: { template: { spec: podSpec } } };
const WORKLOADS = [
  { kind: RayCluster, spec: rayCluster },
  { kind: RayJob, spec: { entrypoint: "true", rayClusterSpec: rayCluster } },
  { kind: RayService, spec: { rayClusterConfig: rayCluster } },
  { kind: TrainJob, spec: { runtimeRef: { name: "torch" } } },
  { kind: AITrainingJob, spec: aiJob().role("worker").build().spec },
].map(({ kind, spec }): [string, Kind, object] => [kind.kind, kind, spec]);
const JOB = { spec: { template: { spec: { ...podSpec, restartPolicy: "Never" } } } };

/** Waits for a sweep that began after the call and saw all that was written before it. */
async function swept() {
  const scene = await Scene.open(cluster);
  for (const name of ["first", "second"]) {
    const owner = await scene.workload(name);
    await scene.pod(name, ownedBy(owner));
    await remove(AITrainingJob, owner);
    await waitFor("a sweep", async () => (await scene.names(Pod)).length === 0);
  }
}

/** A pod that has been Terminating since a second from now, with no kubelet to end it. */
async function terminating(scene: Scene, name: string, meta: object, node: string) {
  const pod = await scene.pod(name, meta, node);
  await cluster.until(Pod, pod.metadata, ({ status }) => status?.phase === "Running");
  await remove(Pod, pod, { gracePeriodSeconds: 1 });
}

beforeAll(async () => {
  nodes().lingers = ({ spec }) => spec.nodeName !== "simulated";
  for (const name of ["silent", "shut-down"]) {
    await nodes().add({ name });
    await nodes().setReady(name, false, HOUR_AGO);
  }
  await nodes().add({ name: "slow" });
  const taints = [{ key: "node.kubernetes.io/out-of-service", value: "nodeshutdown", effect: "NoExecute" }];
  await cluster.kube.client(Node).patch({ name: "shut-down" }, { spec: { taints } });
});

describe("a sweep over caches that lag", () => {
  async function lagging(scene: Scene) {
    const lag = laggingFeed(cluster.kube, [scene.namespace]);
    const compose = (factory: Parameters<typeof cachedView>[0]) => [cachedView(factory), factory.for(Node)];
    const { factory, requests } = await runControllers(cluster.kube, [scene.namespace], compose, lag.feed);
    const ignore = () => undefined;
    const failures: unknown[] = [];
    const reporter = {
      collected: async () => undefined,
      wouldCollect: ignore,
      warn: ignore,
      swept: ignore,
      failed: (_: unknown, error: unknown) => void failures.push(error),
    };
    const sweeper = new Sweeper(cachedView(factory), liveView(factory), reporter, readSettings(settings, {}), []);
    sweeper.renewAllowance();
    lag.hold();
    /** Sweeps an hour from now, and checks that the cache did raise a suspicion, which a live read then cleared. */
    async function acquits(...deletedUids: string[]) {
      requests.length = 0;
      await sweeper.sweep(
        { labelled: [], deletedUids: new Set(deletedUids) },
        Date.now() + 3600_000,
        new AbortController().signal,
      );
      expect([new Set(requests), failures]).toEqual([new Set(["GET"]), []]);
    }
    return { factory, acquits };
  }

  test("spares the pods of a job that the cache has not heard of", async () => {
    const scene = await Scene.open(cluster);
    const { factory, acquits } = await lagging(scene);
    const pod = await scene.pod("worker-0", ownedBy(await scene.workload()));
    await factory.core.pod.client.get(pod.metadata);
    await acquits();
  });

  test("spares the new pod that has taken an orphan's name", async () => {
    const scene = await Scene.open(cluster);
    const old = await scene.workload();
    const orphan = await scene.pod("worker-0", ownedBy(old));
    await remove(AITrainingJob, old);
    const { acquits } = await lagging(scene);
    await remove(Pod, orphan);
    await scene.pod("worker-0", ownedBy(await scene.workload()));
    await acquits();
  });

  test("deletes by UID, so a name reused after the last read is safe too", async () => {
    const scene = await Scene.open(cluster);
    const { factory } = await lagging(scene);
    const judged = await scene.pod("worker-0", {});
    await remove(Pod, judged);
    await scene.pod("worker-0", {});
    expect(await liveView(factory).delete(Pod, judged, {})).toBe(false);
    expect(await scene.names(Pod)).toEqual(["worker-0"]);
  });

  test("spares a pod that --cascade=orphan has just set free", async () => {
    const scene = await Scene.open(cluster);
    const owner = await scene.workload();
    const pod = await scene.pod("worker-0", ownedBy(owner));
    const { acquits } = await lagging(scene);
    // These are the steps of the controller manager.
    await remove(AITrainingJob, owner, { propagation: "Orphan" });
    await acquits(owner.metadata.uid);
    await cluster.kube.client(Pod).patch(pod.metadata, { metadata: { ownerReferences: null } });
    await cluster.kube.client(AITrainingJob).patch(owner.metadata, { metadata: { finalizers: null } });
    await acquits(owner.metadata.uid);
  });

  test("spares a pod on a node that the cache has not heard of", async () => {
    const scene = await Scene.open(cluster);
    const owner = await scene.workload();
    const { factory, acquits } = await lagging(scene);
    await nodes().add({ name: "new" });
    await terminating(scene, "worker-0", ownedBy(owner), "new");
    await factory.core.pod.client.get({ namespace: scene.namespace, name: "worker-0" });
    await acquits();
  });

  test("spares a workload whose time to live has just been extended", async () => {
    const scene = await Scene.open(cluster);
    const job = await scene.finish(AITrainingJob, await scene.workload("done", { annotations: { [TTL]: "60" } }));
    const { acquits } = await lagging(scene);
    await cluster.kube.client(AITrainingJob).patch(job.metadata, { metadata: { annotations: { [TTL]: "7d" } } });
    await acquits();
  });

  test("does not take a kind that is not served for an owner that is gone", async () => {
    const scene = await Scene.open(cluster);
    const { factory } = await lagging(scene);
    const { metadata } = await scene.workload();
    const unserved = { ...AITrainingJob, version: "v9", mirror: "none" as const };
    await expect(liveView(factory).uidOf(unserved, metadata)).rejects.toMatchObject({ code: 404 });
  });
});

describe("the collector", () => {
  // No timed sweep comes during these tests, so each removal answers an event or a timer of its own.
  beforeAll(async () => {
    await cluster.sandbox.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: labelled-kinds}
rules: [{apiGroups: ["", rbac.authorization.k8s.io], resources: [configmaps, clusterroles], verbs: [get, list, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: labelled-kinds}
roleRef: {kind: ClusterRole, name: labelled-kinds}
subjects: [{kind: User, name: remuda-gc}]
`);
    const gc = await cluster.spawn("gc", {
      GC_INTERVAL_SECONDS: "3600",
      GC_STUCK_SECONDS: "1",
      GC_LABELLED_KINDS: "v1/configmaps, rbac.authorization.k8s.io/v1/clusterroles",
    });
    await waitFor("the first sweep", () => gc.metric("remuda_gc_sweeps_total"));
    return () => cluster.stop("gc");
  });

  test.concurrent.for(WORKLOADS)("removes the children of a deleted %s", async ([, kind, spec], { expect }) => {
    const scene = await Scene.open(cluster);
    const owner = await scene.create(kind, "owner", {}, { spec });
    await scene.pod("pod", ownedBy(owner), "simulated");
    await scene.create(Service, "service", ownedBy(owner), { spec: { clusterIP: "None" } });
    await scene.pod("job-pod", ownedBy(await scene.create(Job, "job", ownedBy(owner), JOB)));
    const claim = await scene.create(GpuClaim, "claim", ownedBy(owner), { spec: { gang: "g", groups: [] } });
    await cluster.kube
      .client(GpuClaim)
      .updateStatus(claim, { lifecycle: { phase: "Admitted", since: claim.metadata.creationTimestamp, gpus: 2.5 } });
    await cluster.until(Pod, { namespace: scene.namespace, name: "pod" }, ({ status }) => status?.phase === "Running");
    await remove(kind, owner);
    await expect
      .poll(() => scene.collected())
      .toEqual([
        "GpuClaim claim: OwnerGone, 2.5 GPUs",
        "Job job: OwnerGone, 0 GPUs",
        "Pod job-pod: OwnerGone, 0 GPUs",
        "Pod pod: OwnerGone, 2 GPUs",
        "Service service: OwnerGone, 0 GPUs",
      ]);
    for (const child of [Pod, Service, Job, GpuClaim]) await expect.poll(() => scene.names(child)).toEqual([]);
  });

  test.concurrent("tells an owner from its namesake, and leaves what is not its to take", async ({ expect }) => {
    const scene = await Scene.open(cluster);
    const old = await scene.workload();
    const otherOwner = { apiVersion: "example.com/v1", kind: "AITrainingJob", name: "owner", uid: "elsewhere" };
    await scene.pod("old", ownedBy(old));
    await scene.pod("kept", { ...ownedBy(old), annotations: KEEP });
    await scene.pod("shared", { ownerReferences: [...ownedBy(old).ownerReferences, otherOwner] });
    await scene.pod("foreign", { ownerReferences: [{ ...otherOwner, controller: true }] });
    await scene.pod("freed", { labels: { GroupName: "elasticdeeplearning.ai", "remuda.dev/set": "aitrainingjob" } });
    await remove(AITrainingJob, old);
    await scene.pod("new", ownedBy(await scene.workload()));
    await expect.poll(() => scene.collected()).toEqual([expect.stringMatching(/^Pod old: Owner(Replaced|Gone)/)]);
    await swept();
    expect(await scene.names(Pod)).toEqual(["foreign", "freed", "kept", "new", "shared"]);
  });

  test.concurrent("finds children in other namespaces and of none by their label", async ({ expect }) => {
    const [home, away] = [await Scene.open(cluster), await Scene.open(cluster)];
    const [gone, alive] = [await home.workload("gone"), await home.workload("alive")];
    for (const owner of [gone, alive]) {
      await away.pod(owner.metadata.name, labelledAs(owner));
      await away.create(ConfigMap, owner.metadata.name, labelledAs(owner));
      await away.create(ClusterRole, owner.metadata.name, { ...labelledAs(owner), namespace: undefined });
    }
    await remove(AITrainingJob, gone);
    const roles = async () =>
      (await cluster.list(ClusterRole, undefined, "remuda.dev/owner-uid")).map((role) => role.metadata.name);
    await expect
      .poll(async () => [await away.names(Pod), await away.names(ConfigMap), await roles()])
      .toEqual([["alive"], ["alive"], ["alive"]]);
    await expect.poll(() => cluster.eventTypes({ kind: "ClusterRole", name: "gone" })).toEqual(["collected"]);
  });

  test.concurrent("forces a stuck pod only off a node that is gone or out of service", async ({ expect }) => {
    const scene = await Scene.open(cluster);
    const ours = ownedBy(await scene.workload());
    for (const node of ["vanished", "shut-down", "silent", "slow"]) await terminating(scene, `on-${node}`, ours, node);
    await terminating(scene, "of-a-job", ownedBy(await scene.create(Job, "job", ours, JOB)), "vanished");
    const departed = await scene.create(Job, "departed", ours, JOB);
    await terminating(scene, "of-a-deleted-job", ownedBy(departed), "vanished");
    await swept();
    await remove(Job, departed);
    await terminating(scene, "of-a-foreign-job", ownedBy(await scene.create(Job, "foreign", {}, JOB)), "vanished");
    await terminating(scene, "foreign", { labels: { GroupName: "elasticdeeplearning.ai" } }, "vanished");
    await terminating(scene, "kept", { ...ours, annotations: KEEP }, "vanished");
    await swept();
    await expect
      .poll(() => scene.collected())
      .toEqual([
        "Pod of-a-deleted-job: NodeGone, 2 GPUs",
        "Pod of-a-job: NodeGone, 2 GPUs",
        "Pod on-shut-down: NodeOutOfService, 2 GPUs",
        "Pod on-vanished: NodeGone, 2 GPUs",
      ]);
    await expect
      .poll(() => cluster.warnings(scene.namespace))
      .toEqual([expect.stringMatching(/^StuckTerminating: .*silent/)]);
    expect(await scene.names(Pod)).toEqual(["foreign", "kept", "of-a-foreign-job", "on-silent", "on-slow"]);
    expect(await cluster.service("gc").metric("remuda_gc_collected_total", "NodeOutOfService")).toBe(1);
  });

  test.concurrent.for(WORKLOADS)("deletes a finished %s when its time is up", async ([, kind, spec], { expect }) => {
    const scene = await Scene.open(cluster);
    const workload = await scene.create(kind, "done", { annotations: { [TTL]: "3s" } }, { spec });
    const ended = new Date(Math.floor(Date.now() / 1000) * 1000);
    await scene.finish(kind, workload, ended, "Failed");
    await expect.poll(() => scene.collected()).toEqual([`${kind.kind} done: Expired, 0 GPUs`]);
    const [event] = await cluster.events({ namespace: scene.namespace, type: "collected" });
    expect(Date.parse(event!.time) - ended.getTime()).toBeGreaterThanOrEqual(3000);
    expect(await scene.names(kind)).toEqual([]);
  });

  test.concurrent("leaves a workload that runs, is kept, or has no readable time to live", async ({ expect }) => {
    const scene = await Scene.open(cluster);
    const ended = async (name: string, annotations: Record<string, string>, phase?: string) =>
      scene.finish(AITrainingJob, await scene.workload(name, { annotations }), HOUR_AGO, phase);
    await ended("running", { [TTL]: "0" }, "Running");
    await ended("kept", { [TTL]: "0", ...KEEP });
    await ended("unset", {});
    await ended("unreadable", { [TTL]: "a while" });
    await swept();
    expect(await scene.names(AITrainingJob)).toEqual(["kept", "running", "unreadable", "unset"]);
    await expect
      .poll(() => cluster.warnings(scene.namespace))
      .toEqual([expect.stringMatching(/^InvalidTTL: .*"a while"/)]);
  });
});

describe("the collector's settings", () => {
  async function orphans(scene: Scene, ...names: string[]) {
    const owner = await scene.workload();
    for (const name of names) await scene.pod(name, ownedBy(owner));
    await remove(AITrainingJob, owner);
  }

  async function sweeping(scene: Scene, more: Record<string, string>, sweeps: number) {
    const gc = await cluster.spawn("gc", { NAMESPACES: scene.namespace, GC_INTERVAL_SECONDS: "0.2", ...more });
    await waitFor(`${sweeps} sweeps`, async () => (await gc.metric("remuda_gc_sweeps_total")) >= sweeps);
    return gc;
  }

  test("a dry run deletes nothing, and the cap then holds whatever events come", async () => {
    const scene = await Scene.open(cluster);
    await orphans(scene, "a", "b", "c");
    const dry = await sweeping(scene, { GC_DRY_RUN: "true" }, 3);
    expect(await dry.metric("remuda_gc_dry_run_total")).toBe(3);
    expect([await scene.names(Pod), await scene.collected()]).toEqual([["a", "b", "c"], []]);
    await cluster.stop("gc");

    const capped = await sweeping(scene, { GC_MAX_DELETIONS: "2", GC_INTERVAL_SECONDS: "3600" }, 1);
    await orphans(scene, "d");
    await expect.poll(() => capped.metric("remuda_gc_deferred")).toBe(2);
    expect(await scene.names(Pod)).toHaveLength(2);
    await cluster.stop("gc");
  });

  test("it keeps to its namespaces, applies its defaults, and stops while its caches are out of sync", async () => {
    const [watched, other] = [await Scene.open(cluster), await Scene.open(cluster)];
    const unseen = await other.workload("unseen");
    await other.pod("live", ownedBy(unseen));
    await watched.pod("remote", labelledAs(unseen));
    await orphans(other, "orphan");
    await terminating(watched, "stuck", ownedBy(await watched.workload("running")), "silent");
    await watched.finish(AITrainingJob, await watched.workload("done"), HOUR_AGO);

    await sweeping(watched, { GC_DEFAULT_TTL: "30m", GC_FORCE_UNREACHABLE: "true", GC_STUCK_SECONDS: "0" }, 1);
    await expect
      .poll(() => watched.collected())
      .toEqual(["AITrainingJob done: Expired, 0 GPUs", "Pod stuck: NodeUnreachable, 2 GPUs"]);
    expect([await watched.names(Pod), await other.names(Pod)]).toEqual([["remote"], ["live", "orphan"]]);
    await cluster.stop("gc");

    // A mirror that no watcher vouches for is out of sync, even though it shows this orphan rightly.
    await orphans(watched, "waiting");
    await expect.poll(() => cluster.eventTypes({ namespace: watched.namespace, name: "owner" })).toContain("deleted");
    await cluster.stop("watcher");
    const blind = await cluster.spawn("gc", { NAMESPACES: watched.namespace, GC_INTERVAL_SECONDS: "0.2" });
    await waitFor("it to lead", () => blind.metric("remuda_leader"));
    await cluster.settled();
    expect([await blind.metric("remuda_gc_sweeps_total"), await watched.names(Pod)]).toEqual([
      0,
      ["remote", "waiting"],
    ]);
    await cluster.start("watcher");
    await expect.poll(() => watched.names(Pod)).toEqual(["remote"]);
  });
});
