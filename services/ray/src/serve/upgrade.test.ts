import type { RayCluster } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { rayCluster, rayService } from "../ray.fixture.ts";
import { inPlace, rolesFor, serviceCluster } from "./upgrade.ts";
import { readService } from "./validate.ts";

const OPTIONS = "spec.upgradeStrategy.clusterUpgradeOptions";

const config = (image: string) => rayCluster().head({ container: { image } });

function madeFrom(image: string, name: string): RayCluster {
  const { metadata } = serviceCluster(rayService().cluster(config(image)).stored(), name);
  return rayCluster(name)
    .head({ container: { image } })
    .annotated(metadata.annotations ?? {})
    .stored();
}
const byKubeRay = (image: string, name: string) =>
  rayCluster(name).head({ container: { image } }).annotated({ "ray.io/kuberay-version": "v1.7.0" }).stored();
const NEW = expect.stringMatching(/^service-\w{5}$/);

test.for<[string, RayCluster | undefined, RayCluster | undefined, number, object]>([
  ["has no cluster", undefined, undefined, 1, { pending: NEW }],
  ["matches its active cluster", madeFrom("v2", "a"), madeFrom("v3", "p"), 1, { active: "a" }],
  ["matches its pending cluster", madeFrom("v1", "a"), madeFrom("v2", "p"), 1, { active: "a", pending: "p" }],
  ["matches neither", madeFrom("v1", "a"), madeFrom("v3", "p"), 1, { active: "a", pending: NEW }],
  [
    "was settled under KubeRay, whatever a webhook did to its cluster",
    byKubeRay("mirror/v2", "a"),
    undefined,
    1,
    { active: "a" },
  ],
  ["was being upgraded by KubeRay", byKubeRay("v1", "a"), byKubeRay("v2", "p"), 1, { active: "a", pending: "p" }],
  ["was edited while no operator ran", byKubeRay("v1", "a"), undefined, 0, { active: "a", pending: NEW }],
  ["had only its Serve config edited then", byKubeRay("v2", "a"), undefined, 0, { active: "a" }],
])("a service that %s", ([, active, pending, observedGeneration, roles]) => {
  const service = rayService()
    .cluster(config("v2"))
    .stored({
      observedGeneration,
      activeServiceStatus: { rayClusterName: active?.metadata.name },
      pendingServiceStatus: { rayClusterName: pending?.metadata.name },
    });
  expect(rolesFor(service, pending?.metadata.name, { active, pending, pendingIsGoing: false }, true)).toEqual(roles);
});

test("a cluster that was scaled by hand is taken over as it is, and follows later changes of the config", () => {
  const service = (replicas: number) => rayService().cluster(rayCluster().workers("cpu", replicas)).stored();
  const scaled = () => rayCluster().workers("cpu", 5);
  const first = inPlace(service(2), scaled().stored(), false) as Pick<RayCluster, "metadata">;
  expect(first).not.toHaveProperty("spec");
  const adopted = scaled()
    .annotated(first.metadata.annotations ?? {})
    .stored();
  expect(inPlace(service(2), adopted, false)).toBeUndefined();
  expect(inPlace(service(3), adopted, false)).toMatchObject({ spec: { workerGroupSpecs: [{ replicas: 3 }] } });
});

const HEAD = "spec.rayClusterConfig.headGroupSpec";
test.for<[string, ReturnType<typeof rayService>]>([
  ["spec.upgradeStrategy.type", rayService().with({ upgradeStrategy: { type: "Canary" } })],
  [OPTIONS, rayService().with({ upgradeStrategy: { type: "NewClusterWithIncrementalUpgrade" } })],
  ["spec.rayClusterConfig.enableInTreeAutoscaling", rayService().incremental()],
  [`${OPTIONS}.stepSizePercent`, rayService().cluster(rayCluster().autoscaled()).incremental({ stepSizePercent: 60 })],
  [`${OPTIONS}.intervalSeconds`, rayService().cluster(rayCluster().autoscaled()).incremental({ intervalSeconds: 0 })],
  ["spec.upgradeStrategy.type", rayService().with({ upgradeStrategy: { type: "Rolling" } })],
  [
    `${HEAD}.headService.metadata.name`,
    rayService().cluster(rayCluster().head({ headService: { metadata: { name: "a" } } })),
  ],
  [
    `${HEAD}.template.spec.containers[0].ports`,
    rayService().cluster(rayCluster().head({ container: { ports: [{ containerPort: 1 }] } })),
  ],
  [
    "metadata.annotations[ray.io/initializing-timeout]",
    rayService().annotated({ "ray.io/initializing-timeout": "soon" }),
  ],
])("a problem in %s is refused by that name", ([field, builder]) => {
  expect(() => readService(builder.stored())).toThrow(expect.objectContaining({ name: "InvalidSpec", field }));
});
