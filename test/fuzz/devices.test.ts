import { GPU_REQUEST, type Node, type Pod, sumBy } from "@remuda/core/resources";
import { gpuRequestsOf, gpusOf, readGpuRequests } from "@remuda/core/workload";
import { expect, test } from "vitest";
import { decodeAllocation, encodeAllocation } from "../../services/gpu/src/devices/allocation.ts";
import { handshake as hami } from "../../services/gpu/src/devices/hami/handshake.ts";
import { HAMI_REGISTER } from "../../services/gpu/src/devices/hami/register.ts";
import { readInventory } from "../../services/gpu/src/devices/inventory.ts";
import { VOLCANO_REGISTER, handshake as volcano } from "../../services/gpu/src/devices/volcano/handshake.ts";
import { fuzz } from "./fuzz.ts";

const nodeWith = (annotations: Record<string, string>) => ({ metadata: { name: "node", annotations } }) as Node;
const inventoryOf = (key: string, text: string) =>
  readInventory({
    node: nodeWith({ [key]: text }),
    devices: [],
    members: [],
    pods: [],
    slices: [],
    claimsAt: () => [],
  });
const podWith = (text: string) => ({ metadata: { annotations: { [GPU_REQUEST]: text } }, spec: { containers: [] } });

const REGISTERS = [
  {
    key: HAMI_REGISTER,
    samples: [
      "GPU-0a,10,40960,100,NVIDIA-A100,0,true:GPU-1b,10,40960,100,NVIDIA-A100,1,false:",
      "GPU-0a,10,24576,100,NVIDIA-A10,0,true,3,hami-core:",
      '[{"id":"GPU-0a","count":10,"devmem":81920,"devcore":100,"type":"NVIDIA H100","health":true,"index":1,"mode":"mig"}]',
    ],
  },
  { key: VOLCANO_REGISTER, samples: ["GPU-0a,10,16384,NVIDIA-T4,true,hami-core:GPU-1b,10,16384,NVIDIA-T4,true:"] },
];

test.for(REGISTERS)("$key gives cards that can be stored, or a problem that names it", ({ key, samples }) =>
  fuzz(samples, (text) => {
    const { cards, problem, bookable } = inventoryOf(key, text);
    if (!cards) expect([bookable, problem?.message.slice(0, key.length)]).toEqual([false, key]);
    for (const { name, type, index, slots, memoryMiB, cores } of cards ?? []) {
      expect(name).toMatch(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/);
      expect(type.isWellFormed()).toBe(true);
      expect([index, slots, memoryMiB - 1, cores].filter((n) => !Number.isInteger(n) || n < 0 || n >= 2 ** 31)).toEqual(
        [],
      );
    }
    expect(new Set(cards?.map(({ name }) => name)).size).toBe(cards?.length ?? 0);
    return cards !== undefined;
  }),
);

test("an id that is not text is refused like any other", () => {
  expect(inventoryOf(HAMI_REGISTER, '[{"id":{"toString":1}}]').problem?.message).toContain("card 0: uuid");
});

test.for(REGISTERS)("$key is refused past 131,072 characters", ({ key, samples: [sample = ""] }) => {
  expect(inventoryOf(key, sample.padEnd(131_072)).cards).toHaveLength(2);
  expect(inventoryOf(key, sample.padEnd(131_073)).problem?.message).toBe(`${key} is longer than 131072 characters`);
});

test("a pod's allocation, if it can be read, is read the same once it is written again", () =>
  fuzz(["GPU-0a,NVIDIA,4096,30:GPU-1b,NVIDIA,0,0:;;GPU-0a[1g.10gb-2],NVIDIA,100,5:;", ",,0,0:;"], (text) => {
    const containers = decodeAllocation(text);
    if (containers) expect(decodeAllocation(encodeAllocation(containers))).toEqual(containers);
    return containers !== undefined;
  }));

test("an allocation is refused past 65,536 characters", () => {
  expect(decodeAllocation("GPU-0a,NVIDIA,1,1".padEnd(65_536, ":"))).toEqual([
    [{ uuid: "GPU-0a", memoryMiB: 1, cores: 1 }],
  ]);
  expect(decodeAllocation("GPU-0a,NVIDIA,1,1".padEnd(65_537, ":"))).toBeUndefined();
});

test.for([
  { handshake: hami, key: "hami.io/mutex.lock", sample: "2026-11-01T09:30:00Z,team-a,train.v2-0" },
  { handshake: volcano, key: "remuda.dev/vgpu-lock", sample: "team-a/train.v2-0" },
])("$key names no pod that the API server could not be asked for", ({ handshake, key, sample }) =>
  fuzz([sample], (text) => {
    const { since, pod } = handshake.lockOf(nodeWith({ [key]: text }))!;
    expect(since).not.toBeNaN();
    if (pod) expect(`${pod.namespace}/${pod.name}`).toMatch(/^[a-z\d][a-z\d-]{0,62}\/[a-z\d][a-z\d.-]{0,252}$/);
    return pod !== undefined;
  }),
);

test("a pod's moved requests count as no more cards than they name, or as none", () =>
  fuzz(
    [
      '[{"container":"a","stage":"init","count":2,"memoryMiB":100,"cores":0},{"container":"b","stage":"app","count":3,"memoryPercent":50,"cores":10}]',
    ],
    (text) => {
      const named = sumBy(gpuRequestsOf(podWith(text)), ({ count }) => count);
      expect(gpusOf(podWith(text))).toBeLessThanOrEqual(named);
      expect(gpusOf(podWith(text)) > 0).toBe(named > 0);
      return named > 0;
    },
  ));

test.for([
  { containers: 128, count: 32, isRead: true },
  { containers: 129, count: 1, isRead: false },
  { containers: 5, count: 1024, isRead: false },
])("$containers containers of $count cards are read: $isRead", ({ containers, count, isRead }) => {
  const names = Array.from({ length: containers }, (_, i) => `c${i}`);
  const moved = names.map((container) => ({ container, stage: "app", count, cores: 100 }));
  expect(gpusOf(podWith(JSON.stringify(moved)))).toBe(isRead ? containers * count : 0);

  const spec: Pod["spec"] = {
    containers: names.map((name) => ({ name, resources: { limits: { "nvidia.com/gpu": `${count}` } } })),
  };
  const read = () => readGpuRequests({ spec }, "template");
  if (isRead) expect(read()).toHaveLength(containers);
  else expect(read).toThrow("template.spec.containers: a pod may ask for at most 4096 cards, in 128 containers");
});
