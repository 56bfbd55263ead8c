import { pause } from "@remuda/core/kube";
import { ConfigMap, RayService, Service } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { describeOnRealNode } from "../../support/cluster.ts";
import { RaySteps, rayCluster, rayService } from "../../support/ray.ts";
import { get, small } from "../../support/real-ray.ts";
import { cluster } from "./cluster.ts";

const APP = `import os
from ray import serve

@serve.deployment(ray_actor_options={"num_cpus": 0})
class Version:
    def __call__(self, request):
        return os.environ["VERSION"]

app = Version.bind()
`;

describeOnRealNode("a RayService on real Ray", () => {
  const steps = new RaySteps(cluster);

  test("a RayService is upgraded under a stream of requests, and none fails", async () => {
    const namespace = await cluster.namespace();
    await cluster.kube.client(ConfigMap).create({ metadata: { namespace, name: "app" }, data: { "app.py": APP } });
    // A raylet exits if its agent is not up within 15 s, so the new head gets the larger share of a slow machine.
    const version = (value: string, cpu: string) => {
      const env = [
        { name: "VERSION", value },
        { name: "PYTHONPATH", value: "/code" },
      ];
      const container = { env, resources: { requests: { cpu } }, volumeMounts: [{ name: "code", mountPath: "/code" }] };
      return rayCluster().head(
        small(1, { container, pod: { volumes: [{ name: "code", configMap: { name: "app" } }] } }),
      );
    };
    const builder = rayService().cluster(version("one", "200m")).serves({ name: "app", import_path: "app:app" });
    const ref = await steps.create(builder.with({ rayClusterDeletionDelaySeconds: 5 }), namespace);
    await cluster.until(RayService, ref, ({ status }) => status?.serviceStatus === "Running");
    const { spec } = await cluster.until(Service, { namespace, name: "service-serve-svc" });
    const port = await cluster.sandbox.node.forward(spec.clusterIP!, 8000);
    const ask = () => get(port, "/").then(({ code, body }) => `${code} ${body}`, String);
    await expect.poll(ask).toBe("200 one");

    const answers: string[] = [];
    const stream = new AbortController();
    const streaming = (async () => {
      for (; !stream.signal.aborted; await pause(100)) answers.push(await ask());
    })();
    try {
      const [old] = await cluster.pods(namespace);
      await steps.edit(RayService, ref, { rayClusterConfig: version("two", "900m").manifest().spec });
      await expect
        .poll(async () => (await cluster.pods(namespace)).map(({ metadata }) => metadata.uid))
        .not.toContain(old!.metadata.uid);
      const asked = answers.length;
      await expect.poll(() => answers.length).toBeGreaterThan(asked + 10);
    } finally {
      stream.abort();
      await streaming;
    }
    expect([...new Set(answers)]).toEqual(["200 one", "200 two"]);
    await cluster.kube.client(RayService).delete(ref);
  });
});
