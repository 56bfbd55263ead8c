import { once } from "node:events";
import { connect } from "node:net";
import {
  ConfigMap,
  Gateway,
  GpuQueue,
  HTTPRoute,
  Pod,
  RayCluster,
  RayJob,
  RayService,
  type Ref,
  Service,
} from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { condaEnvironment, installCrds } from "@remuda/sandbox";
import { afterEach, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { acceptGateways, repeatUntilFinished } from "../support/gateway-stand-in.ts";
import { RaySteps, rayCluster, rayJob, rayService, uidsOf } from "../support/ray.ts";
import { get, small } from "../support/real-ray.ts";
import { standInCrd } from "../support/stand-in-crd.ts";

/** Its task cannot be retried, and ends only well after its worker's own grace period would have. */
const OUTLASTS_DELETION = `import os, time, ray

@ray.remote(max_retries=0)
def work():
    print("the task runs with TLS", os.environ["RAY_USE_TLS"], flush=True)
    while not ray._private.state.state.get_draining_nodes():
        time.sleep(0.5)
    time.sleep(8)

ray.get(work.remote())`;

const counts = (expected: number) => `import ray
ray.init(namespace="test")

@ray.remote(num_cpus=1)
class Counter:
    count = 0
    def add(self):
        self.count += 1
        return self.count

counter = Counter.options(name="counter", lifetime="detached", get_if_exists=True).remote()
assert ray.get(counter.add.remote()) == ${expected}`;

const APP = `import os
from ray import serve

@serve.deployment(num_replicas=2, ray_actor_options={"num_cpus": 0, "num_gpus": 1})
class Version:
    def __call__(self, request):
        return os.environ["VERSION"]

app = Version.bind()
`;

describeOnRealNode("options on real Ray", () => {
  const cluster = useCluster({ nodes: { real: true, gpus: 3 }, services: ["watcher", "ray", "gpu"] });
  const steps = new RaySteps(cluster);
  const run = (name: string, program: string, namespace: string) =>
    steps.create(rayJob(name).mode("HTTPMode").on("cluster").runs(`python -c '${program}'`), namespace);
  const succeeds = async (ref: Ref) =>
    expect((await cluster.until(RayJob, ref, ({ status }) => status?.endTime)).status).toMatchObject({
      jobStatus: "SUCCEEDED",
      message: expect.stringContaining("successfully"),
    });

  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") await cluster.printContainers();
    for (const { metadata } of await cluster.list(RayService)) await cluster.kube.client(RayService).delete(metadata);
    for (const { metadata } of await cluster.list(RayCluster)) await cluster.kube.client(RayCluster).delete(metadata);
  });

  test("under TLS, a rolling update lets a worker finish its task, and keeps the head", async () => {
    const builder = rayCluster()
      .head(small(0))
      .workers("cpu", 1, small(1))
      .annotated({ "remuda.dev/drain-seconds": "1h" });
    const ref = await steps.ready(
      builder.with({ tlsOptions: { enabled: true }, upgradeStrategy: { rollingUpdate: {} } }),
    );
    const { namespace } = ref;
    const [head, old] = [await steps.head(namespace), await steps.workers(namespace)];
    const port = await cluster.sandbox.node.forward(head.status!.podIP!, 8265);
    const job = await run("job", OUTLASTS_DELETION, namespace);
    const { status } = await cluster.until(RayJob, job, (each) => each.status?.jobStatus);
    await expect
      .poll(async () => (await get(port, `/api/jobs/${status?.jobId}/logs`)).body)
      .toContain("runs with TLS 1");

    await steps.set(RayCluster, ref, { "workerGroupSpecs/0/labels": { version: "two" } });
    await succeeds(job);
    await expect.poll(async () => (await cluster.pods(namespace, "version=two")).filter(isPodReady)).toHaveLength(1);
    expect(uidsOf(await cluster.pods(namespace))).toContain(head.metadata.uid);
    expect(uidsOf(await cluster.pods(namespace))).not.toContain(old[0]?.metadata.uid);
  });

  test("with real Redis an actor outlives the head, and the cluster's keys go with the cluster", async () => {
    const image = "redis:test";
    await cluster.sandbox.node.loadImage({
      names: [image],
      path: [`${await condaEnvironment("redis", ["redis-server"])}/bin`],
    });
    const namespace = await cluster.namespace();
    const command = ["redis-server", "--protected-mode", "no", "--save", "", "--locale-collate", "C"];
    const spec = { containers: [{ name: "redis", image, imagePullPolicy: "Never", command }] };
    const { metadata } = await cluster.kube.client(Pod).create({ metadata: { namespace, name: "redis" }, spec });
    const address = (await cluster.until(Pod, metadata, isPodReady)).status!.podIP!;
    const port = await cluster.sandbox.node.forward(address, 6379);
    const keys = async () => {
      const socket = connect(port, "127.0.0.1");
      socket.write("DBSIZE\r\n");
      const [answer] = await once(socket, "data").finally(() => socket.destroy());
      return Number(String(answer).slice(1));
    };

    const builder = rayCluster().head(small(0)).workers("cpu", 1, small(1));
    const ref = await steps.ready(
      builder.with({ gcsFaultToleranceOptions: { redisAddress: `${address}:6379` } }),
      namespace,
    );
    await succeeds(await run("before", counts(1), namespace));
    const { metadata: head } = await steps.head(namespace);
    await cluster.kube.client(Pod).delete(head);
    await expect
      .poll(async () =>
        (await cluster.pods(namespace, "ray.io/node-type=head")).some(
          (pod) => pod.metadata.uid !== head.uid && isPodReady(pod),
        ),
      )
      .toBe(true);
    // Not as a job, which Ray may pin to the old head: see docs/limits.md.
    const { name } = (await steps.head(namespace)).metadata;
    const program = `${counts(2)}\nprint("counted twice")`;
    expect(await cluster.sandbox.kubectl(["exec", "-n", namespace, name, "--", "python", "-c", program])).toContain(
      "counted twice",
    );

    expect(await keys()).toBeGreaterThan(0);
    await cluster.kube.client(RayCluster).delete(ref);
    await expect.poll(() => cluster.get(RayCluster, ref)).toBeUndefined();
    expect(await keys()).toBe(0);
  });

  test("a service on two cards is upgraded incrementally on three, by Serve and the autoscaler", async (context) => {
    await installCrds(cluster.kube, [Gateway, HTTPRoute].map(standInCrd));
    const namespace = await cluster.namespace();
    await cluster.kube
      .client(GpuQueue)
      .apply({ metadata: { name: namespace }, spec: { namespaces: [namespace], limit: 3 } });
    await cluster.kube.client(ConfigMap).create({ metadata: { namespace, name: "app" }, data: { "app.py": APP } });
    const weights = new Set<string>();
    repeatUntilFinished(context, () =>
      acceptGateways(cluster, namespace, (backends) => weights.add(backends.map(({ weight }) => weight).join("/"))),
    );

    const version = (value: string) => {
      const env = [
        { name: "VERSION", value },
        { name: "PYTHONPATH", value: "/code" },
      ];
      const pod = { volumes: [{ name: "code", configMap: { name: "app" } }] };
      const container = (limits = {}) => ({
        env,
        volumeMounts: [{ name: "code", mountPath: "/code" }],
        resources: { requests: { cpu: "100m" }, limits },
      });
      return rayCluster()
        .head(small(0, { container: container(), pod }))
        .workers(
          "gpu",
          2,
          small(1, { minReplicas: 2, maxReplicas: 2, container: container({ "nvidia.com/gpu": 1 }), pod }),
        )
        .autoscaled({ version: "v2", idleTimeoutSeconds: 10, resources: { requests: { cpu: "10m" } } });
    };
    const builder = rayService().cluster(version("one")).serves({ name: "app", import_path: "app:app" });
    const ref = await steps.create(builder.incremental({ maxSurgePercent: 50, stepSizePercent: 50 }), namespace);
    const activeOf = ({ status }: RayService) => status?.activeServiceStatus?.rayClusterName;
    const old = activeOf(await cluster.until(RayService, ref, ({ status }) => status?.serviceStatus === "Running"));
    await steps.edit(RayService, ref, { rayClusterConfig: version("two").manifest().spec });
    const next = activeOf(await cluster.until(RayService, ref, (each) => activeOf(each) !== old, 480_000));

    expect([...weights].slice(0, 4)).toEqual(["100", "100/0", "50/50", "0/100"]);
    const { spec } = await cluster.until(Service, { namespace, name: `${next}-serve-svc` });
    // The probe of these small pods does not ask for Serve's proxy, so a new worker is in the Service before it listens.
    const port = await cluster.sandbox.node.forward(spec.clusterIP!, 8000);
    await expect.poll(() => get(port, "/")).toEqual({ code: 200, body: "two" });
  });
});
