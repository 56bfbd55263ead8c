// The tests stand in for the autoscaler: they read what it would read, and add the nodes that it would add.

import { bareKind, GpuClaim, Node, Pod } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { beforeAll, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { Pool, webhookReady } from "../../../support/gpu.ts";
import { crdsWithGang, runGangs } from "../../../support/gpu-gang.ts";
import { wholeKind } from "../../../support/training-run.ts";

const cluster = useCluster({ services: ["watcher"], nodes: [], crds: crdsWithGang });
const ProvisioningRequest = wholeKind("autoscaling.x-k8s.io/v1", "ProvisioningRequest", "provisioningrequests");
const PodTemplate = wholeKind("v1", "PodTemplate", "podtemplates");
const PLACEHOLDER = "remuda.dev/placeholder";

beforeAll(async () => {
  await cluster.sandbox.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: provisioningrequests.autoscaling.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: autoscaling.x-k8s.io
  names: {kind: ProvisioningRequest, plural: provisioningrequests}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`);
  await cluster.sandbox.kubectl([
    "wait",
    "--for=condition=Established",
    "crd/provisioningrequests.autoscaling.x-k8s.io",
  ]);
  const gpu = await cluster.spawn("gpu", await cluster.sandbox.prepareWebhook());
  await Promise.all([runGangs(cluster.sandbox), gpu.ready()]);
  await webhookReady(cluster, (await Pool.open(cluster)).namespace);
});

const requestOf = (pool: Pool) =>
  waitFor("a ProvisioningRequest", async () => (await cluster.list(ProvisioningRequest, pool.namespace))[0]);
const placeholders = (pool: Pool) => cluster.pods(pool.namespace, PLACEHOLDER);

test.concurrent("one ProvisioningRequest asks for a whole gang, and goes once that is admitted", async ({ expect }) => {
  const pool = await Pool.open(cluster, { limit: 8 });
  await pool.submit("gang", { name: "head", gpus: 0, cpu: "500m" }, { count: 2, gpus: 4 });
  await pool.waiting("gang", "ScalingUp");
  expect(await requestOf(pool)).toMatchObject({
    spec: {
      provisioningClassName: "best-effort-atomic-scale-up.autoscaling.x-k8s.io",
      podSets: [{ count: 1 }, { count: 2 }],
    },
  });
  const asks = (limits: object) => ({
    template: { spec: { nodeSelector: { pool: pool.label }, containers: [{ resources: { limits } }] } },
  });
  expect(await cluster.list(PodTemplate, pool.namespace)).toMatchObject([
    asks({ cpu: "500m" }),
    asks({ "nvidia.com/gpu": "4" }),
  ]);

  await Promise.all([pool.addNode(4), pool.addNode(4)]);
  await pool.running("gang");
  for (const kind of [ProvisioningRequest, PodTemplate])
    await expect.poll(() => cluster.list(kind, pool.namespace)).toEqual([]);
  for (const { metadata } of await pool.pods())
    expect(metadata.annotations).toMatchObject({
      "karpenter.sh/do-not-disrupt": "true",
      "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    });
});

test.concurrent("a request that fails is withdrawn, and the gang says what it lacks", async ({ expect }) => {
  const pool = await Pool.open(cluster);
  await pool.submit("gang");
  const conditions = [{ type: "Failed", status: "True", message: "out of stock" }];
  await cluster.kube.client(ProvisioningRequest).patch((await requestOf(pool)).metadata, { status: { conditions } });
  await expect
    .poll(() => cluster.warnings(pool.namespace))
    .toEqual([expect.stringMatching(/^ScaleUpFailed: .*out of stock/)]);
  await pool.waiting("gang", "NeverFits");
  await expect.poll(() => cluster.list(ProvisioningRequest, pool.namespace)).toEqual([]);
});

test.concurrent("placeholder pods stay unschedulable until all nodes have come, also under restricted Pod Security", async ({
  expect,
}) => {
  const pool = await Pool.open(cluster, { scaleUp: "PlaceholderPods", limit: 8 });
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const namespaces = cluster.kube.client(bareKind("v1", "Namespace", "namespaces", "none"));
  await namespaces.patch({ name: pool.namespace }, { metadata: { labels } });
  await pool.submit("gang", { count: 2, gpus: 4 });
  const reasons = async () =>
    (await placeholders(pool)).map(({ spec, status }) => spec.nodeName ?? status?.conditions?.[0]?.reason);
  await expect.poll(reasons).toEqual(["Unschedulable", "Unschedulable"]);
  await namespaces.patch(
    { name: pool.namespace },
    { metadata: { labels: { "pod-security.kubernetes.io/enforce": null } } },
  );

  await pool.addNode(4);
  await (await pool.neighbour()).run("passing", { gpus: 4 });
  await pool.addNode(4);
  expect(await reasons()).toEqual(["Unschedulable", "Unschedulable"]);
  expect([(await pool.lifecycle("gang"))?.reason, await pool.pods("gang")]).toEqual(["ScalingUp", []]);
  await pool.addNode(4);
  await pool.running("gang");
  await expect.poll(() => placeholders(pool)).toEqual([]);
});

test.concurrent("a node that is booked and empty is shielded from scale-down, until its pod is there", async ({
  expect,
}) => {
  const pool = await Pool.open(cluster);
  const ownShield = { "karpenter.sh/do-not-disrupt": "true" };
  const name = await pool.addNode(1, { annotations: ownShield });
  await pool.submit("gang", { spec: { schedulingGates: [{ name: "example.com/later" }] } });
  const disabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
  await cluster.until(Node, { name }, ({ metadata }) => metadata.annotations?.[disabled] === "true");
  const pod = await waitFor("its pod", async () =>
    (await pool.pods()).find(({ spec }) => spec.schedulingGates?.length === 1),
  );
  await cluster.kube.client(Pod).patch(pod.metadata, { spec: { schedulingGates: null } });
  const node = await cluster.until(Node, { name }, ({ metadata }) => !metadata.annotations?.[disabled]);
  expect(node.metadata.annotations).toMatchObject(ownShield);
});

test.concurrent("a queue that leaves placement to kube-scheduler gets its guarantee back", async ({ expect }) => {
  const owner = await Pool.open(cluster, { guaranteed: 2, placement: "Scheduler" });
  const borrower = await owner.neighbour({ scaleUp: "Never" });
  await owner.addNode(2);
  await borrower.run("borrowed", { count: 2 });
  await owner.run("rightful", { count: 2 });
  expect((await borrower.lifecycle("borrowed"))?.phase).toBe("Queued");
  expect((await cluster.list(GpuClaim, borrower.namespace))[0]?.status?.eviction).toMatchObject({
    count: 1,
    reason: "Preempted",
  });
});
