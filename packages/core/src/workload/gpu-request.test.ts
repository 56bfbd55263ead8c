import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { InvalidSpec, type PodTemplate, type Quantity } from "../resources/index.ts";
import { gated } from "./gate.ts";
import { gpusOf, readGpuRequests } from "./gpu-request.ts";
import { namesOtherScheduler } from "./other-queues.ts";
import { requestsOf } from "./requests.ts";
import { shapeOf } from "./shape.ts";

const container = (limits: Record<string, Quantity>, more = {}) => ({
  name: JSON.stringify([limits, more]),
  resources: {
    limits: Object.fromEntries(
      Object.entries(limits).map(([key, value]) => [key.replace(/^gpu/, "nvidia.com/gpu"), value]),
    ),
  },
  ...more,
});
const pod = (limits: Record<string, Quantity>, spec = {}): PodTemplate => ({
  spec: { containers: [container(limits)], ...spec },
});
const SIDECAR = { restartPolicy: "Always" };

describe("a request", () => {
  test.for<[Record<string, Quantity>, number]>([
    [{}, 0],
    [{ gpu: 0 }, 0],
    [{ gpu: "2" }, 2],
    [{ gpu: 2, "gpumem-percentage": 25 }, 0.5],
    [{ gpumem: "3k" }, 0.25],
    [{ gpumem: 3000, "gpumem-percentage": 100 }, 0.25],
    [{ gpumem: 3000, gpucores: 40 }, 0.4],
    [{ gpumem: 0, gpu: 1 }, 1],
    [{ gpucores: 30 }, 1],
    [{ "volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 6000 }, 0.5],
  ])("of %j is %d cards of 12000 MiB", ([limits, cards]) => {
    expect(gpusOf(pod(limits), 12_000)).toBe(cards);
  });

  test.for<[Record<string, Quantity>, string]>([
    [{ gpumem: "16Gi" }, "MiB with no unit"],
    [{ gpumem: "16G" }, "MiB with no unit"],
    [{ gpumem: "4M" }, "MiB with no unit"],
    [{ gpumem: "1Ki" }, "MiB with no unit"],
    [{ gpu: 0.5 }, "for a share, add nvidia.com/gpumem-percentage"],
    [{ gpu: -1 }, "whole number of cards"],
    [{ gpu: 2_000_000_000 }, "up to 1024"],
    [{ gpucores: 101 }, "from 0 to 100"],
  ])("of %j is refused", ([limits, form]) => {
    expect(() => shapeOf(pod(limits), "t")).toThrow(/^t\.spec\.containers\[0\]\.resources\.limits\[nvidia\.com/);
    expect(() => shapeOf(pod(limits), "t")).toThrow(form);
  });

  test("is read or refused, whatever it says", () => {
    const amount = fc.oneof(fc.double(), fc.integer(), fc.string(), fc.stringMatching(/^\d{1,5}(\.\d)?(m|k|Mi|e3)?$/));
    const limits = fc.dictionary(fc.constantFrom("gpu", "gpumem", "gpucores", "gpumem-percentage"), amount);
    const property = fc.property(limits, (each) => {
      expect(gpusOf(pod(each))).toBeLessThanOrEqual(1024);
      try {
        readGpuRequests(pod(each), "");
      } catch (error) {
        expect(error).toBeInstanceOf(InvalidSpec);
      }
    });
    fc.assert(property, { seed: 6, numRuns: 1000 });
  });
});

test.for([
  ["init containers run in turn", [container({ gpu: 3, cpu: 3 }), container({ gpu: 2, cpu: 2 })], 3],
  ["a sidecar runs beside the app", [container({ gpu: 2, cpu: 2 }, SIDECAR)], 3],
  [
    "a sidecar runs beside later init containers",
    [container({ gpu: 2, cpu: 2 }, SIDECAR), container({ gpu: 3, cpu: 3 })],
    5,
  ],
  ["but not beside earlier ones", [container({ gpu: 4, cpu: 4 }), container({ gpu: 2, cpu: 2 }, SIDECAR)], 4],
] as const)("%s", ([, initContainers, amount]) => {
  const template = pod({ gpu: 1, cpu: 1 }, { initContainers });
  expect([gpusOf(template), requestsOf(template).cpu]).toEqual([amount, 1000 * amount]);
});

test("a pod's own requests replace its containers', and overhead comes on top", () => {
  const spec = { resources: { requests: { cpu: "4" } }, overhead: { cpu: "250m" } };
  expect(requestsOf(pod({ cpu: 1, memory: "1Ki" }, spec))).toEqual({ cpu: 4250, memory: 1024 });
});

test("a share that could lift its own limits is refused, and a privileged whole card is not", () => {
  const template = (limits: Record<string, Quantity>, more: object) => ({
    spec: { containers: [container(limits, more)] },
  });
  const privileged = { securityContext: { privileged: true } };
  expect(() => shapeOf(template({ gpumem: 1 }, privileged), "")).toThrow(
    "spec.containers[0].securityContext.privileged",
  );
  expect(() =>
    shapeOf(template({ gpumem: 1 }, { env: [{ name: "CUDA_DISABLE_CONTROL", value: "true" }] }), ""),
  ).toThrow("env[0]");
  expect(shapeOf(template({ gpu: 1 }, privileged), "").gpus).toHaveLength(1);
});

test("a gated template asks its node only for a count, and still counts as its share", () => {
  const template = {
    ...pod({ "gpumem-percentage": 25, cpu: 1 }, { schedulingGates: [{ name: "theirs" }] }),
    metadata: { annotations: { "hami.io/vgpu-node": "copied" } },
  };
  const before = structuredClone(template);
  const after = gated(template, "gang", "w", shapeOf(template, ""));
  expect(after.spec.containers[0]?.resources?.limits).toEqual({ cpu: 1, "nvidia.com/gpu": "1" });
  expect(after.spec.schedulingGates).toEqual([{ name: "theirs" }, { name: "remuda.dev/gpu" }]);
  expect(after.metadata?.annotations).not.toHaveProperty(["hami.io/vgpu-node"]);
  expect([gpusOf(after), template]).toEqual([0.25, before]);
});

test("another scheduler or queueing system is recognised", () => {
  const kueue = { ...pod({ gpu: 1 }), metadata: { labels: { "kueue.x-k8s.io/queue-name": "q" } } };
  const named = (schedulerName: string) => pod({ gpu: 1 }, { schedulerName });
  expect([kueue, named("volcano"), named("default-scheduler")].map(namesOtherScheduler)).toEqual([true, true, false]);
});
