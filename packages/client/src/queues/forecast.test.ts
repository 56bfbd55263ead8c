import type { QueueView } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { demandOf } from "./demand.ts";
import { forecast } from "./forecast.ts";

const pools = [
  { model: "NVIDIA-H100", cards: 8, free: 2, nodes: 2 },
  { model: "Tesla-T4", cards: 1, free: 1, nodes: 1 },
];
const view = (spec: Partial<QueueView["spec"]>) =>
  ({
    metadata: { name: "q" },
    spec: { guaranteed: 0, used: 0, admitted: 0, waiting: 0, waitingGpus: 0, waiters: [], pools, ...spec },
  }) as QueueView;

test.for<[count: number, gpus: number, model: string, queue: Partial<QueueView["spec"]>, starts: string]>([
  [2, 2, "", {}, "now"],
  [1, 4, "", {}, "later"],
  [2, 2, "", { limit: 6, used: 3 }, "later"],
  [1, 1, "", { waiting: 1, waitingGpus: 8 }, "later"],
  [2, 2, "", { limit: 3 }, "never"],
  [1, 9, "", {}, "never"],
  [2, 0.5, "t4", {}, "now"],
  [2, 0.6, "t4", {}, "never"],
  [1, 0, "", { limit: 0, waiting: 5 }, "now"],
])("%d pods of %d %s GPUs, in a queue with %j, start %s", ([count, gpus, model, queue, starts]) => {
  expect(forecast([{ count, gpus, models: model ? [model] : undefined }], view(queue)).starts).toBe(starts);
});

test("a Ray cluster needs its head and the fewest workers, with all their hosts", () => {
  const template = (gpus: number) => ({
    spec: { containers: [{ resources: { limits: { "nvidia.com/gpu": gpus } } }] },
  });
  const spec = {
    headGroupSpec: { template: template(0) },
    workerGroupSpecs: [{ replicas: 9, minReplicas: 2, numOfHosts: 2, template: template(4) }],
  };
  expect(demandOf({ kind: "RayCluster", metadata: { name: "r" }, spec })).toMatchObject([
    { count: 1, gpus: 0 },
    { count: 4, gpus: 4 },
  ]);
});
