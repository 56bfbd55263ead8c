import type { Pod } from "@remuda/core/resources";
import { isRelatedPod } from "@remuda/core/workload";
import { expect, test } from "vitest";
import { World } from "../world.fixture.ts";
import { trimIfUnrelated } from "./unrelated-pods.ts";

const repels = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { noisy: "yes" } } };
const web = {
  gpus: 0,
  cpu: 6,
  labels: { app: "web" },
  annotations: { "example.com/sidecar": "long" },
  spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [repels] } } },
};

function besideWebServer() {
  const world = new World().node("a", 4, { cpu: 8, labels: { "kubernetes.io/hostname": "a" } }).queue("q");
  world.foreignPod("a", web, "q").pods = world.pods.map(trimIfUnrelated);
  return world;
}

test("an unrelated pod loses its annotations, and shares the rest with its replicas", () => {
  const [one, other] = [besideWebServer().pods[0]!, besideWebServer().pods[0]!];
  expect(one.metadata.annotations).toBeUndefined();
  expect(one.spec.containers).toBe(other.spec.containers);
});

test("it still takes its CPU, and still repels", () => {
  const world = besideWebServer().submit("hungry", { cpu: 3 });
  world.submit("noisy", { labels: { noisy: "yes" } }).submit("modest", { cpu: 2 });
  expect(world.cycle().admitted).toEqual(["modest"]);
});

const owner = (apiVersion: string, kind: string) => [{ apiVersion, kind, name: "o", uid: "o", controller: true }];

test.for<[string, Partial<Pod["metadata"]>, Partial<Pod["spec"]>?]>([
  ["a Job", { ownerReferences: owner("batch/v1", "Job") }],
  ["a workload", { ownerReferences: owner("elasticdeeplearning.ai/v1", "AITrainingJob") }],
  ["Ray's label", { labels: { "ray.io/cluster": "orphaned" } }],
  ["a JobSet's label", { labels: { "jobset.sigs.k8s.io/jobset-name": "orphaned" } }],
  ["a booking", { annotations: { "remuda.dev/gang-member": "m" } }],
  ["a card", {}, { containers: [{ name: "main", resources: { limits: { "nvidia.com/gpu": "1" } } }] }],
  ["a DRA claim", {}, { resourceClaims: [{ name: "gpu", resourceClaimName: "gpu" }] }],
])("a pod with %s is kept whole", ([, metadata, spec]) => {
  const plain = new World().foreignPod("a", { gpus: 0 }).pods[0]!;
  const pod = { ...plain, metadata: { ...plain.metadata, ...metadata }, spec: { ...plain.spec, ...spec } };
  expect([isRelatedPod(plain), isRelatedPod(pod)]).toEqual([false, true]);
  expect(trimIfUnrelated(pod)).toBe(pod);
});
