import { Gateway, HTTPRoute, isDeleting, RayCluster, RayService, type Ref, Service } from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { installCrds } from "@remuda/sandbox";
import { beforeAll, describe, expect, type TestContext, test } from "vitest";
import { useCluster } from "../../../support/cluster.ts";
import { acceptGateways, type Backends, repeatUntilFinished } from "../../../support/gateway-stand-in.ts";
import { Pool } from "../../../support/gpu.ts";
import { conditionOf, namesOf, RaySteps, rayCluster, rayService, StandInRay } from "../../../support/ray.ts";
import { standInCrd } from "../../../support/stand-in-crd.ts";

const cluster = useCluster({ services: ["watcher", "ray", "gpu"], settings: { RAY_SERVE_POLL_INTERVAL: "200ms" } });
const steps = new RaySteps(cluster);
let ray: StandInRay;
beforeAll(() => {
  ray = new StandInRay(cluster.sandbox);
});

const IMAGE = "rayClusterConfig/headGroupSpec/template/spec/containers/0/image";
const LONG_MS = 120_000;
const activeOf = ({ status }: RayService) => status?.activeServiceStatus?.rayClusterName;
const trafficOf = ({ status }: RayService) => status?.pendingServiceStatus?.trafficRoutedPercent ?? 0;
const weightsOf = async (namespace: string) =>
  (await cluster.get(HTTPRoute, { namespace, name: "service-httproute" }))?.spec.rules?.[0]?.backendRefs;

/**
 * Stand-ins for a Gateway controller, which accepts whatever it is given, and for Serve with Ray's autoscaler, which
 * need four workers at full capacity. It records each route that sends a cluster more than its workers can take.
 */
function standIns(namespace: string, context: TestContext) {
  const place = ray.in(namespace);
  const seen = { overloads: [] as string[], weights: new Set<string>() };
  const workersOf = (of: string) =>
    cluster.sandbox.simulated.pods.cache
      .list({ namespace, matchLabels: { "ray.io/cluster": of, "ray.io/node-type": "worker" } })
      .filter((pod) => !isDeleting(pod));
  const capacityOf = (of: string) =>
    Number(place.deployed.findLast((each) => each.cluster === of)?.config.target_capacity ?? 100);
  const readyIn = (of: string) => workersOf(of).filter(isPodReady).length;
  place.applicationStatus = (of) => (readyIn(of) * 25 >= capacityOf(of) ? "RUNNING" : "DEPLOYING");

  const note = (backends: Backends) => {
    seen.weights.add(backends.map(({ weight }) => weight).join("/"));
    const isOver = ({ name, weight = 0 }: Backends[number]) => weight > 25 * readyIn(name.replace("-serve-svc", ""));
    if (backends.length > 1 && backends.some(isOver)) seen.overloads.push(JSON.stringify(backends));
  };
  const autoscale = async () => {
    for (const { metadata, spec } of await cluster.list(RayCluster, namespace)) {
      const group = spec.workerGroupSpecs?.[0];
      if (!group || !place.deployed.some((each) => each.cluster === metadata.name)) continue;
      const replicas = Math.max(Math.ceil(capacityOf(metadata.name) / 25), group.minReplicas);
      if (replicas === group.replicas) continue;
      const workersToDelete = namesOf(workersOf(metadata.name)).slice(replicas);
      await steps.set(RayCluster, metadata, {
        "workerGroupSpecs/0/replicas": replicas,
        "workerGroupSpecs/0/scaleStrategy": { workersToDelete },
      });
    }
  };
  repeatUntilFinished(context, () => acceptGateways(cluster, namespace, note));
  repeatUntilFinished(context, autoscale);
  return { ...seen, capacityOf };
}

/** A service on four cards, with a `minReplicas` of four, in a queue that allows five. */
async function serving(context: TestContext) {
  const pool = await Pool.open(cluster, { limit: 5 });
  await pool.addNode(8);
  const config = rayCluster()
    .autoscaled()
    .workers("gpu", 4, { minReplicas: 4, gpus: 1, pod: { nodeSelector: { pool: pool.label } } });
  const ref = await steps.create(
    rayService().cluster(config).incremental().with({ rayClusterDeletionDelaySeconds: 1 }),
    pool.namespace,
  );
  const seen = standIns(ref.namespace, context);
  const service = await cluster.until(
    RayService,
    ref,
    ({ status }) => status?.serviceStatus === "Running" && !status.lifecycle?.reason,
    LONG_MS,
  );
  return { ref, namespace: ref.namespace, service, old: activeOf(service)!, seen };
}

async function endsOn(ref: Ref & { namespace: string }, name: string) {
  const { namespace } = ref;
  await expect
    .poll(async () => namesOf(await cluster.list(RayCluster, namespace)), { timeout: LONG_MS })
    .toEqual([name]);
  expect(await weightsOf(namespace)).toMatchObject([{ name: `${name}-serve-svc`, port: 8000, weight: 100 }]);
  const { spec, metadata } = (await cluster.get(RayCluster, { namespace, name }))!;
  expect(spec.workerGroupSpecs?.[0]?.minReplicas).toBe(4);
  expect(metadata.annotations).not.toHaveProperty(["remuda.dev/full-min-replicas"]);
  for (const each of [`${name}-serve-svc`, "service-serve-svc"])
    expect((await cluster.get(Service, { namespace, name: each }))?.spec.selector).toEqual({
      "ray.io/cluster": name,
      "ray.io/serve": "true",
    });
}

test("without the Gateway API a service says so, and moves no request until its Gateway is ready", async () => {
  const ref = await steps.create(rayService().cluster(rayCluster().autoscaled()).incremental());
  const says = (words: string) =>
    cluster.until(
      RayService,
      ref,
      ({ status }) => status?.serviceStatus === "Running" && status.lifecycle?.message?.includes(words),
    );
  await says("needs the Gateway API");
  await installCrds(cluster.kube, [Gateway, HTTPRoute].map(standInCrd));
  await steps.set(RayService, ref, { [IMAGE]: "newer" });
  await says("Gateway service-gateway is not Accepted");
  const { status } = await cluster.until(
    RayService,
    ref,
    (each) => each.status?.pendingServiceStatus?.applicationStatuses,
  );
  expect(status?.pendingServiceStatus).toMatchObject({ targetCapacity: 0, trafficRoutedPercent: 0 });
  await steps.edit(RayService, ref, { suspend: true });
  await cluster.until(RayService, ref, (each) => conditionOf(each, "Suspended")?.status === "True");
  expect([...(await cluster.list(Gateway, ref.namespace)), ...(await cluster.list(HTTPRoute, ref.namespace))]).toEqual(
    [],
  );
});

describe("with one spare card in its queue", { timeout: 2 * LONG_MS }, () => {
  beforeAll(() => installCrds(cluster.kube, [Gateway, HTTPRoute].map(standInCrd)));

  test("a service on four is upgraded in steps, across a restart, and each cluster keeps its own config", async (context) => {
    const { ref, namespace, old, seen } = await serving(context);
    await steps.set(RayService, ref, { [IMAGE]: "newer", serveConfigV2: "applications: [{name: newer}]" });
    await cluster.until(RayService, ref, (each) => trafficOf(each) >= 50, LONG_MS);
    await cluster.restart("ray");
    const done = await cluster.until(RayService, ref, (each) => activeOf(each) !== old, LONG_MS);
    expect(done.status?.activeServiceStatus).toMatchObject({ targetCapacity: 100, trafficRoutedPercent: 100 });
    await endsOn(ref, activeOf(done)!);
    expect([...seen.weights]).toEqual(["100", "100/0", "75/25", "50/50", "25/75", "0/100"]);
    expect(seen.overloads).toEqual([]);
    const given = ray
      .in(namespace)
      .deployed.map((each) => `${each.cluster === old} ${each.config.applications[0]?.name}`);
    expect(new Set(given)).toEqual(new Set(["true app", "false newer"]));
  });

  test("an edit that is undone midway is rolled back in steps", async (context) => {
    const { ref, service, old, seen } = await serving(context);
    await steps.set(RayService, ref, { [IMAGE]: "newer" });
    await cluster.until(RayService, ref, (each) => trafficOf(each) >= 50, LONG_MS);
    await steps.set(RayService, ref, { rayClusterConfig: service.spec.rayClusterConfig });
    await cluster.until(RayService, ref, (each) => conditionOf(each, "RollbackInProgress")?.status === "True");
    await endsOn(ref, old);
    expect(conditionOf((await cluster.get(RayService, ref))!, "RollbackInProgress")).toBeUndefined();
    expect([seen.capacityOf(old), seen.overloads]).toEqual([100, []]);
  });

  test("the old cluster takes everything again when the new one is deleted", async (context) => {
    const { ref, namespace, old, seen } = await serving(context);
    await steps.set(RayService, ref, { [IMAGE]: "newer" });
    const midway = await cluster.until(RayService, ref, (each) => trafficOf(each) >= 50, LONG_MS);
    ray.in(namespace).applicationStatus = (of) => (of === old ? "RUNNING" : "DEPLOYING");
    await cluster.kube
      .client(RayCluster)
      .delete({ namespace, name: midway.status!.pendingServiceStatus!.rayClusterName! });
    await expect.poll(async () => (await weightsOf(namespace))?.map(({ weight }) => weight)).toEqual([100, 0]);
    await expect.poll(() => seen.capacityOf(old)).toBe(100);
  });
});
