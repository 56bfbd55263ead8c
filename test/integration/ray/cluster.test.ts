import {
  bareKind,
  Ingress,
  isDeleting,
  Job,
  Pod,
  RayCluster,
  Role,
  RoleBinding,
  Secret,
  Service,
} from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { conditionOf, namesOf, RaySteps, rayCluster, uidsOf } from "../../support/ray.ts";

const cluster = useCluster({
  services: ["watcher", "ray"],
  nodes: [{ name: "node", allocatable: { pods: "1000", cpu: "1000" } }],
});
const steps = new RaySteps(cluster);
const nodes = () => cluster.sandbox.simulated;
const remove = (pod: Pod) => cluster.kube.client(Pod).delete(pod.metadata);
const GROUP = "workerGroupSpecs/0";
const REDIS = { gcsFaultToleranceOptions: { redisAddress: "redis:6379" } };

describe("cost", () => {
  test("a head and four workers take at most 9 writes, and none once settled", async () => {
    const namespace = await cluster.namespace();
    const before = await cluster.writes();
    const ref = await steps.ready(
      rayCluster().workers("cpu", 4, { container: { resources: { limits: { cpu: 0.5, memory: "1Gi" } } } }),
      namespace,
    );
    await cluster.settled();
    expect((await cluster.writes()) - before).toBeLessThanOrEqual(9);

    const { status } = (await cluster.get(RayCluster, ref))!;
    const head = await steps.head(namespace);
    expect(status).toMatchObject({
      desiredWorkerReplicas: 4,
      readyWorkerReplicas: 4,
      availableWorkerReplicas: 4,
      maxWorkerReplicas: 2 ** 31 - 1,
      desiredCPU: "2",
      desiredMemory: "4Gi",
      observedGeneration: 1,
      head: { podName: head.metadata.name, podIP: head.status?.podIP, serviceIP: head.status?.podIP },
      endpoints: { dashboard: "8265", "gcs-server": "6379" },
    });
    expect(await cluster.eventTypes(ref)).toEqual(["created", "running"]);
  });

  test("every cluster of a crowd gets its first status, even if its pods never change", async () => {
    const namespace = await cluster.namespace();
    const gated = { pod: { schedulingGates: [{ name: "example.com/never" }] } };
    const crowd = Array.from({ length: 40 }, (_, i) => rayCluster(`crowd-${i}`).head(gated));
    for (const { metadata } of await Promise.all(crowd.map((each) => each.create(cluster.kube, namespace)))) {
      const { status } = await cluster.until(RayCluster, metadata, (each) => each.status !== undefined);
      expect(status).toMatchObject({ lifecycle: { phase: "Pending" }, incarnations: { headgroup: "1x1" } });
    }
  });

  test("a mirror that lags behind the creates causes no extra pod", async () => {
    const ref = await steps.ready(rayCluster().workers("cpu", 1));
    const births = steps.births(ref.namespace);
    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 300 });
    await waitFor("the first creates", () => births.length > 0, { everyMs: 1 });
    const watcher = cluster.service("watcher").daemon;
    watcher.signal("SIGSTOP");
    // The rest are created from a cache that hears of none of them.
    await waitFor("the rest", () => births.length >= 299).finally(() => watcher.signal("SIGCONT"));
    await cluster.until(RayCluster, ref, ({ status }) => status?.readyWorkerReplicas === 300);
    expect(births).toHaveLength(299);
  });

  test("a scale-up to 2,000 workers does not delay another cluster", async () => {
    // A gate spares the scheduler and the simulated node, which are not what is tested.
    const pod = { schedulingGates: [{ name: "test/held" }] };
    const [large, small] = [await cluster.namespace(), await cluster.namespace()];
    const births = steps.births(large);
    const ref = await steps.create(rayCluster().workers("cpu", 2000, { pod }), large);
    await waitFor("the scale-up to begin", () => births.length > 50);
    const others = steps.births(small);
    await steps.create(rayCluster(), small);
    const whenServed = await waitFor("the other head", () => others.length > 0 && births.length, { everyMs: 5 });
    await steps.edit(RayCluster, ref, { suspend: true });
    expect(whenServed).toBeLessThan(1000);
    await cluster.until(RayCluster, ref, ({ status }) => status?.state === "suspended");
  });
});

describe.concurrent("workers", () => {
  test("going from 10 to 9 removes one pod and creates none", async () => {
    const ref = await steps.ready(rayCluster().workers("cpu", 10));
    const before = await steps.workers(ref.namespace);
    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 9 });
    expect(uidsOf(before)).toEqual(expect.arrayContaining(uidsOf(await steps.workersBecome(ref.namespace, 9))));
  });

  test("under the autoscaler only the named pods go, and only its own", async () => {
    const ref = await steps.ready(rayCluster().autoscaled().workers("cpu", 4));
    const [idle, ...busy] = await steps.workers(ref.namespace);
    const head = await steps.head(ref.namespace);
    const workersToDelete = [idle!.metadata.name, head.metadata.name, "long-gone"];
    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 1, [`${GROUP}/scaleStrategy`]: { workersToDelete } });
    await cluster.until(RayCluster, ref, ({ status }) => status?.observedGeneration === 2);
    expect(uidsOf(await steps.workersBecome(ref.namespace, 3))).toEqual(uidsOf(busy));
    expect((await steps.head(ref.namespace)).metadata.uid).toBe(head.metadata.uid);

    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 4, [`${GROUP}/scaleStrategy`]: {} });
    expect(namesOf(await steps.workersBecome(ref.namespace, 4))).not.toContain(idle!.metadata.name);
    for (const kind of [Role, RoleBinding])
      expect(namesOf(await cluster.list(kind, ref.namespace))).toEqual(["cluster"]);
  });

  test("a group that leaves the spec takes its pods, and no others", async () => {
    const ref = await steps.ready(rayCluster().autoscaled().workers("a", 2).workers("b", 2));
    const spared = await cluster.pods(ref.namespace, "ray.io/group=b");
    await steps.edit(RayCluster, ref, rayCluster().workers("b", 2).manifest().spec);
    expect(uidsOf(await steps.workersBecome(ref.namespace, 2))).toEqual(uidsOf(spared));
  });

  test("an evicted head is replaced by one with another name", async () => {
    const { namespace } = await steps.ready(rayCluster());
    const head = await steps.head(namespace);
    await nodes().report(head, { phase: "Failed", reason: "Evicted" });
    const next = await steps.head(namespace);
    expect(next.metadata.name).not.toBe(head.metadata.name);
    expect(namesOf(await cluster.pods(namespace))).toEqual([next.metadata.name]);
  });

  test("a worker whose Ray has ended is replaced although its sidecar runs", async () => {
    const containers = ["ray", "logs"].map((name) => ({ name, image: "x" }));
    const { namespace } = await steps.ready(
      rayCluster().workers("cpu", 1, { pod: { restartPolicy: "Never", containers } }),
    );
    const before = await steps.workers(namespace);
    await nodes().exit(before[0]!.metadata, { code: 1, container: "ray" });
    expect(namesOf(await steps.workersBecome(namespace, 1, before))).not.toEqual(namesOf(before));
  });

  test("a multi-host replica that loses a member is replaced whole", async () => {
    const { namespace } = await steps.ready(rayCluster().workers("tpu", 2, { numOfHosts: 3 }));
    const replica = (index: number) => cluster.pods(namespace, `ray.io/worker-group-replica-index=${index}`);
    const [spared, hit] = [await replica(0), await replica(1)];
    await cluster.kube.client(Pod).delete(hit[0]!.metadata, { gracePeriodSeconds: 0 });
    await steps.workersBecome(namespace, 6, hit);
    expect(uidsOf(await replica(0))).toEqual(uidsOf(spared));
    const labels = (await replica(1)).map(({ metadata }) => metadata.labels!);
    expect(new Set(labels.map((each) => each["ray.io/replica-host-index"]))).toEqual(new Set(["0", "1", "2"]));
    expect(new Set(labels.map((each) => each["ray.io/worker-group-replica-name"])).size).toBe(1);
    expect(namesOf(await cluster.list(Service, namespace))).toEqual(["cluster-head-svc", "cluster-headless"]);
  });

  test("Recreate replaces every pod for a new image, and none for a new size", async () => {
    const ref = await steps.ready(
      rayCluster()
        .workers("cpu", 1)
        .with({ upgradeStrategy: { type: "Recreate" } }),
    );
    const first = await cluster.pods(ref.namespace);
    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 2 });
    const workers = await steps.workersBecome(ref.namespace, 2);
    expect(uidsOf(await cluster.pods(ref.namespace))).toEqual(expect.arrayContaining(uidsOf(first)));
    await steps.set(RayCluster, ref, { [`${GROUP}/template/spec/containers/0/image`]: "newer" });
    await steps.workersBecome(ref.namespace, 2, workers);
    expect(uidsOf(first)).not.toContain((await steps.head(ref.namespace)).metadata.uid);
  });

  test("suspending removes the pods and keeps the Service, and removing the field resumes", async ({ expect }) => {
    const ref = await steps.ready(rayCluster().workers("cpu", 2));
    const before = await cluster.pods(ref.namespace);
    await steps.edit(RayCluster, ref, { suspend: true });
    const suspended = await cluster.until(RayCluster, ref, ({ status }) => status?.state === "suspended");
    expect(conditionOf(suspended, "RayClusterProvisioned")?.status).toBe("False");
    expect(await cluster.pods(ref.namespace)).toEqual([]);
    expect(await cluster.list(Service, ref.namespace)).toHaveLength(1);
    await steps.edit(RayCluster, ref, { suspend: null });
    await cluster.until(RayCluster, ref, ({ status }) => status?.state === "ready");
    expect(namesOf(await cluster.pods(ref.namespace)).filter((name) => namesOf(before).includes(name))).toEqual([]);
    await expect.poll(() => cluster.eventTypes(ref)).toEqual(["created", "running", "suspended", "resumed", "running"]);
  });

  test("pods left by --cascade=orphan are taken in by a new cluster of that name", async ({ expect }) => {
    const builder = rayCluster().workers("cpu", 2);
    const ref = await steps.ready(builder);
    const before = await cluster.pods(ref.namespace);
    await cluster.kube.client(RayCluster).delete(ref, { propagation: "Orphan" });
    await expect.poll(() => cluster.get(RayCluster, ref)).toBeUndefined();
    await steps.ready(builder, ref.namespace);
    expect(uidsOf(await cluster.pods(ref.namespace))).toEqual(uidsOf(before));
  });

  test("a cluster for MultiKueue is left alone", async () => {
    const ref = await steps.create(rayCluster("theirs").with({ managedBy: "kueue.x-k8s.io/multikueue", ...REDIS }));
    await steps.ready(rayCluster("ours"), ref.namespace);
    expect((await cluster.get(RayCluster, ref))?.metadata.generation).toBe(1);
    expect(await cluster.get(RayCluster, ref)).not.toHaveProperty("status");
    expect(await cluster.pods(ref.namespace, "ray.io/cluster=theirs")).toEqual([]);
  });
});

describe.concurrent("status", () => {
  const says = (ref: { namespace: string; name: string }, words: string) =>
    cluster.until(RayCluster, ref, ({ status }) => status?.reason?.includes(words));
  const recovers = async (ref: { namespace: string; name: string }) => {
    const ready = await cluster.until(RayCluster, ref, ({ status }) => status?.state === "ready" && !status.reason);
    expect([conditionOf(ready, "ReplicaFailure"), ready.status?.lifecycle?.reason]).toEqual([undefined, undefined]);
  };

  test("an unschedulable head is not ready, and a loss shows once it has been", async () => {
    const ref = await steps.create(
      rayCluster()
        .head({ pod: { nodeSelector: { zone: "none" } } })
        .workers("cpu", 1),
    );
    const stuck = await says(ref, "didn't match Pod's node affinity");
    expect(stuck.status?.state).toBeUndefined();
    expect(conditionOf(stuck, "HeadPodReady")).toMatchObject({ status: "False", reason: "Unschedulable" });
    await steps.set(RayCluster, ref, { "headGroupSpec/template/spec/nodeSelector": {} });
    await recovers(ref);

    for (const pod of await cluster.pods(ref.namespace))
      await nodes().report(pod, { conditions: [{ type: "Ready", status: "False" }] });
    await cluster.until(
      RayCluster,
      ref,
      (each) => each.status?.readyWorkerReplicas === 0 && conditionOf(each, "HeadPodReady")?.status === "False",
    );
  });

  test("a typo in a template is named, and clears when it is fixed", async () => {
    const ref = await steps.create(rayCluster().workers("cpu", 2, { container: { imagePulPolicy: "Always" } }));
    const refused = await says(ref, "imagePulPolicy");
    expect(conditionOf(refused, "ReplicaFailure")).toMatchObject({ status: "True", reason: "FailedCreateWorkerPod" });
    await steps.edit(RayCluster, ref, rayCluster().workers("cpu", 2).manifest().spec);
    await recovers(ref);
  });

  test("an image that cannot be pulled is named, and the pod makes way for the corrected one", async () => {
    const namespace = await cluster.namespace();
    const isMistyped = (pod: Pod) =>
      pod.metadata.namespace === namespace && pod.spec.containers[0]?.name === "mistyped";
    nodes().onArrival = (pod) => (isMistyped(pod) ? "pending" : "ready");
    const ref = await steps.create(rayCluster().head({ container: { name: "mistyped" } }), namespace);
    const head = await waitFor("the head", async () => (await cluster.pods(namespace))[0]);
    await nodes().stall(head, "ImagePullBackOff", 'Back-off pulling image "rya"');
    expect((await says(ref, '"rya"')).status?.lifecycle?.reason).toBe("ImagePullBackOff");
    await steps.edit(RayCluster, ref, rayCluster().manifest().spec);
    await recovers(ref);
  });

  test("an absurd size is refused by name and leaves the pods running", async ({ expect }) => {
    const ref = await steps.ready(rayCluster().workers("cpu", 1));
    const before = await cluster.pods(ref.namespace);
    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 2_000_000_000 });
    await says(ref, "spec.workerGroupSpecs[0].replicas");
    expect(uidsOf(await cluster.pods(ref.namespace))).toEqual(uidsOf(before));
    await expect.poll(() => cluster.warnings(ref.namespace)).toEqual([expect.stringMatching(/^InvalidRayClusterSpec/)]);
    await steps.set(RayCluster, ref, { [`${GROUP}/replicas`]: 1 });
    await recovers(ref);
  });

  test("the autoscaler's named ServiceAccount is waited for", async () => {
    const ref = await steps.create(
      rayCluster()
        .autoscaled()
        .head({ pod: { serviceAccountName: "mine" } }),
    );
    expect((await says(ref, "no ServiceAccount mine")).status?.lifecycle?.reason).toBe(
      "AutoscalerServiceAccountNotFound",
    );
    await cluster.sandbox.apply(
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "mine" } },
      ref.namespace,
    );
    await recovers(ref);
    expect(await cluster.get(RoleBinding, ref)).toMatchObject({ subjects: [{ name: "mine" }] });
  });

  test("of two heads neither is deleted", async () => {
    const ref = await steps.ready(rayCluster());
    const { labels } = (await steps.head(ref.namespace)).metadata;
    const metadata = { namespace: ref.namespace, name: "second", labels };
    const second = await cluster.kube
      .client(Pod)
      .create({ metadata, spec: { containers: [{ name: "ray", image: "x" }] } });
    await says(ref, "are all heads");
    expect((await cluster.pods(ref.namespace)).filter((pod) => !isDeleting(pod))).toHaveLength(2);
    await remove(second);
    await recovers(ref);
  });
});

describe.concurrent("what surrounds the pods", () => {
  test("edits reach the head Service and the Ingress", async () => {
    const ref = await steps.ready(rayCluster().with({ headServiceAnnotations: { a: "1" } }));
    const service = { namespace: ref.namespace, name: "cluster-head-svc" };
    await steps.edit(RayCluster, ref, {
      headServiceAnnotations: { a: null, b: "2" },
      headGroupSpec: { enableIngress: true, ingressOptions: { host: "ray.example" } },
    });
    const edited = await cluster.until(Service, service, ({ metadata }) => metadata.annotations?.b);
    expect(edited.metadata.annotations).not.toHaveProperty("a");
    expect(await cluster.until(Ingress, { ...service, name: "cluster-head-ingress" })).toMatchObject({
      spec: {
        rules: [
          { host: "ray.example", http: { paths: [{ path: "/", backend: { service: { port: { number: 8265 } } } }] } },
        ],
      },
    });

    await steps.edit(RayCluster, ref, { headGroupSpec: { serviceType: "NodePort", enableIngress: false } });
    const exposed = await cluster.until(Service, service, ({ spec }) => spec.type === "NodePort");
    const nodePort = String(exposed.spec.ports?.find(({ name }) => name === "dashboard")?.nodePort);
    await cluster.until(RayCluster, ref, ({ status }) => status?.endpoints?.dashboard === nodePort);
    expect(await cluster.list(Ingress, ref.namespace)).toEqual([]);

    await cluster.kube.client(Service).patch(service, { spec: { selector: { stray: "label" } } });
    await cluster.until(Service, service, ({ spec }) => !spec.selector?.stray);
  });

  test("an empty auth mode means a token of 32 bytes", async () => {
    const ref = await steps.ready(rayCluster().with({ authOptions: {} }));
    const { data } = await cluster.until(Secret, ref);
    expect(Buffer.from(atob(data!.auth_token!), "base64")).toHaveLength(32);
  });

  const cleanupPod = (namespace: string) =>
    waitFor("the clean-up", async () => (await cluster.pods(namespace, "ray.io/node-type=redis-cleanup"))[0]);

  test.for([
    ["succeeds", 0, "Background"],
    ["fails", 1, "Foreground"],
  ] as const)("a cluster goes once its Redis clean-up %s", async ([, code, propagation], { expect }) => {
    const ref = await steps.ready(rayCluster().workers("cpu", 1).with(REDIS));
    await cluster.kube.client(RayCluster).delete(ref, { propagation });
    const pod = await cleanupPod(ref.namespace);
    expect(await cluster.pods(ref.namespace, "ray.io/node-type=head")).toEqual([]);
    expect(namesOf(await cluster.list(Job, ref.namespace))).toEqual(["cluster-redis-cleanup"]);
    await nodes().exit(pod.metadata, code);
    await expect.poll(() => cluster.get(RayCluster, ref)).toBeUndefined();
    if (code)
      await expect.poll(async () => (await cluster.warnings(ref.namespace)).join()).toContain("RedisCleanupFailed");
  });

  test.for(["a refused Job", "a head that stays", "an invalid spec"])(
    "%s does not hold the finalizer",
    async (problem, { expect }) => {
      const ref = await steps.ready(rayCluster().with(REDIS).annotated({ "ray.io/gcs-ft-deletion-timeout": "4" }));
      const { namespace } = ref;
      if (problem === "a refused Job") {
        const quotas = bareKind("v1", "ResourceQuota", "resourcequotas", "none");
        await cluster.kube
          .client(quotas)
          .create({ metadata: { namespace, name: "none" }, spec: { hard: { "count/jobs.batch": 0 } } });
        await cluster.until(quotas, { namespace, name: "none" }, (quota) => JSON.stringify(quota).includes('"used"'));
      }
      if (problem === "a head that stays") nodes().lingers = (pod) => pod.metadata.namespace === namespace;
      if (problem === "an invalid spec")
        await steps.edit(RayCluster, ref, { gcsFaultToleranceOptions: { redisAddress: "" } });
      await cluster.kube.client(RayCluster).delete(ref);
      await expect.poll(() => cluster.get(RayCluster, ref)).toBeUndefined();
      await expect.poll(async () => (await cluster.warnings(namespace)).join()).toContain("keys may remain in Redis");
    },
  );
});
