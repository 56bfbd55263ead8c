import type { DeviceStatus, Node, Pod, ResourceSlice } from "@remuda/core/resources";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeAllocation, encodeAllocation } from "../devices/allocation.ts";
import type { NodeFacts } from "../devices/backend.ts";
import { HAMI_ALLOCATED, HAMI_REGISTER } from "../devices/hami/register.ts";
import { readInventory } from "../devices/inventory.ts";
import { VOLCANO_REGISTER } from "../devices/volcano/handshake.ts";
import { PLUGIN_RESTART_MS } from "./device-health.ts";
import { deviceStatus } from "./device-status.ts";

const object = (name: string, more = {}) => ({
  apiVersion: "v1",
  kind: "",
  metadata: { name, uid: name, resourceVersion: "1", creationTimestamp: "2026-01-01T00:00:00Z", ...more },
});
const node = (metadata: object, allocatable = 0): Node => ({
  ...object("n", metadata),
  status: { allocatable: { "nvidia.com/gpu": String(allocatable) }, conditions: [{ type: "Ready", status: "True" }] },
});
const look = (of: Node, more: Partial<NodeFacts> = {}) =>
  readInventory({ node: of, devices: [], members: [], pods: [], slices: [], claimsAt: () => [], ...more });
const hami = (text: string, more = {}) => node({ annotations: { [HAMI_REGISTER]: text, ...more } }, 20);
const TWO = "GPU-aaaa-01,10,23028,100,NVIDIA-NVIDIA A10,0,true:GPU-aaaa-02,10,23028,100,NVIDIA-NVIDIA A10,1,false:";

describe("HAMi", () => {
  test.for([
    [
      TWO,
      [
        { name: "gpu-aaaa-01", uuid: "GPU-aaaa-01", index: 0, healthy: true },
        { index: 1, numa: 1, healthy: false },
      ],
    ],
    [
      "GPU-a,10,23028,100,NVIDIA-NVIDIA A10,0,true,3,hami-core:",
      [{ index: 3, slots: 10, memoryMiB: 23_028, closed: false }],
    ],
    ["GPU-a,10,23028,100,A100,0,true,0,mig:", [{ closed: true }]],
    ['[{"id":"GPU-a","count":10,"devmem":23028,"devcore":100,"type":"NVIDIA A10"}]', [{ index: 0, healthy: false }]],
    ["", []],
  ] as const)("reads %s", ([text, cards]) => {
    expect(look(hami(text)).cards).toMatchObject(cards);
  });

  test.for([
    ["GPU-a,ten,23028,100,A10,0,true:", "card 0: slots"],
    ["GPU-a,10,23028,100,A10,0,yes:", "card 0: healthy"],
    ["GPU/a,10,23028,100,A10,0,true:", "is no UUID"],
    ["GPU-a,10,1,100,A10,0,true:gpu-A,10,1,100,A10,0,true:", "twice"],
    ['[{"id":', "not valid JSON"],
    ["[null]", "card 0: uuid"],
  ] as const)("reports %s", ([text, words]) => {
    expect(look(hami(text))).toMatchObject({
      cards: undefined,
      bookable: false,
      problem: { message: expect.stringContaining(words) },
    });
  });

  test("closes a cordoned card, and a node whose plugin offers nothing", () => {
    expect(look(hami(TWO, { "hami.io/device-cordon": "GPU-aaaa-02" })).cards).toMatchObject([
      { closed: false },
      { closed: true },
    ]);
    expect(look(node({ annotations: { [HAMI_REGISTER]: TWO } })).bookable).toBe(false);
  });

  test("charges each card its own part, counts a terminating pod, and not a finished one", () => {
    const container = { name: "c", resources: { limits: { "nvidia.com/gpu": "2" } } };
    const pod = (name: string, phase: string, more = {}): Pod => ({
      ...object(name, {
        namespace: "ns",
        annotations: {
          [HAMI_ALLOCATED]: "GPU-aaaa-01,NVIDIA,5000,0:;GPU-aaaa-01,NVIDIA,3000,30:GPU-aaaa-02,NVIDIA,1000,30:;",
        },
        ...more,
      }),
      spec: { initContainers: [container], containers: [container] },
      status: { phase },
    });
    const found = look(hami(TWO), {
      pods: [pod("going", "Running", { deletionTimestamp: "now" }), pod("done", "Succeeded")],
    });
    const statuses = found.cards!.map((card) =>
      deviceStatus(undefined, { node: hami(TWO), inventory: found, card, holds: [] }, new Date()),
    );
    expect(statuses).toMatchObject([
      {
        vendor: "NVIDIA",
        devName: "NVIDIA A10",
        cudaCores: 9216,
        state: "Healthy",
        vramUsed: 5000,
        pods: [{ name: "ns/going", coresReq: 30 }],
      },
      { health: false, state: "Unhealthy", index: 1, numa: 1, vramUsed: 1000, lifecycle: { counts: { unhealthy: 1 } } },
    ]);
  });
});

describe("the stock plugin", () => {
  const labels = {
    "nvidia.com/gpu.count": "3",
    "nvidia.com/gpu.product": "NVIDIA-A10",
    "nvidia.com/gpu.memory": "23028",
  };
  const held = (index: number) => ({
    claim: { ...object("claim"), spec: { gang: "g", groups: [] } },
    member: { id: "m", group: "w", shape: "s", cards: [`n-gpu-${index}`] },
  });

  test("blames a missing card on one that nothing holds", () => {
    expect(look(node({ labels }, 2), { members: [held(2)] }).cards?.map(({ healthy }) => healthy)).toEqual([
      true,
      false,
      true,
    ]);
  });

  test("needs no labels, and keeps a held card in the count", () => {
    expect(look(node({}, 1), { members: [held(1)] }).cards).toMatchObject([
      { healthy: false },
      { healthy: true, memoryMiB: 0 },
    ]);
  });

  test.for([
    [{ "cloud.google.com/gke-accelerator": "nvidia-tesla-t4" }, { type: "nvidia-tesla-t4" }],
    [
      { "karpenter.k8s.aws/instance-gpu-name": "a10g", "karpenter.k8s.aws/instance-gpu-memory": "24576" },
      { type: "a10g", memoryMiB: 24_576 },
    ],
    [{ "eks.amazonaws.com/instance-gpu-name": "h100" }, { type: "h100" }],
    [{ "karpenter.azure.com/sku-gpu-name": "A100" }, { type: "A100" }],
    [{ "node.kubernetes.io/instance-type": "g6e.xlarge" }, { type: "L40S" }],
    [{ "node.kubernetes.io/instance-type": "Standard_NC24ads_A100_v4" }, { type: "A100" }],
    [{ "node.kubernetes.io/instance-type": "Standard_NV36ads_A10_v5" }, { type: "A10" }],
    [{ ...labels, "cloud.google.com/gke-accelerator": "other", "nvidia.com/gpu.count": "1" }, { type: "NVIDIA-A10" }],
  ] as const)("reads a cloud's labels: %j", ([labels, card]) => {
    expect(look(node({ labels }, 1)).cards).toMatchObject([card]);
  });

  test("takes GKE's four clients of one card for one card", () => {
    const found = look(node({ labels: { "cloud.google.com/gke-max-shared-clients-per-gpu": "4" } }, 4));
    expect(found).toMatchObject({ cards: [{ slots: 4 }], bookable: false, timeSliced: true });
  });

  const offering = (allocatable: Record<string, string>, capacity = allocatable, more = {}): Node => {
    const base = node({ labels: { ...labels, ...more } });
    return { ...base, status: { ...base.status, allocatable, capacity } };
  };
  const statusesOf = (of: Node, before: (DeviceStatus | undefined)[] = [], at = 0) => {
    const inventory = look(of);
    return inventory.cards!.map((card, i) =>
      deviceStatus(before[i], { node: of, inventory, card, holds: [] }, new Date(at)),
    );
  };
  const summary = (statuses: DeviceStatus[]) =>
    statuses.map(({ state, lifecycle }) => `${state} ${lifecycle?.reason ?? ""}`.trim());

  test.for([
    ["some are split by MIG", offering({ "nvidia.com/gpu": "1", "nvidia.com/mig-1g.10gb": "14" }), 1],
    ["all are split", offering({ "nvidia.com/mig-1g.10gb": "21" }, undefined, { "nvidia.com/gpu.replicas": "0" }), 0],
    [
      "all are shared and renamed",
      offering({ "nvidia.com/gpu.shared": "12" }, undefined, { "nvidia.com/gpu.replicas": "4" }),
      0,
    ],
    [
      "one is",
      offering({ "nvidia.com/gpu": "2", "nvidia.com/gpu.shared": "4" }, undefined, { "nvidia.com/gpu.replicas": "4" }),
      2,
    ],
  ] as const)("cards are healthy, and booked by count unless they are whole, if %s", ([, of, whole]) => {
    expect(summary(statusesOf(of))).toEqual(["Healthy", "Healthy", "Healthy"]);
    expect(look(of).cards?.map(({ countedAs }) => countedAs === undefined)).toEqual([0, 1, 2].map((i) => i < whole));
    expect(look(of).bookable).toBe(whole > 0);
  });

  test("a broken card beside split ones is still unhealthy", () => {
    const mig = { "nvidia.com/mig-1g.10gb": "7" };
    const of = offering({ "nvidia.com/gpu": "1", ...mig }, { "nvidia.com/gpu": "2", ...mig });
    expect(summary(statusesOf(of))).toEqual(["Healthy", "Unhealthy Unhealthy", "Healthy"]);
  });

  test.for([
    ["3", "Unhealthy Unhealthy"],
    ["0", "Offline NoDevicePlugin"],
  ] as const)(
    "a plugin's restart is no fault until it has lasted too long, with a capacity of %s",
    ([capacity, end]) => {
      const [up, down] = [
        offering({ "nvidia.com/gpu": "3" }),
        offering({ "nvidia.com/gpu": "0" }, { "nvidia.com/gpu": capacity }),
      ];
      const restarting = statusesOf(down, statusesOf(up));
      expect(restarting[0]).toMatchObject({ state: "Unknown", health: true, lifecycle: { counts: undefined } });
      expect(statusesOf(up, restarting)[0]).toMatchObject({ state: "Healthy", lifecycle: { counts: undefined } });

      const late = statusesOf(down, restarting, PLUGIN_RESTART_MS);
      expect(summary(statusesOf(down, late, 2 * PLUGIN_RESTART_MS))).toEqual([end, end, end]);
      expect(late[0]?.lifecycle?.counts).toEqual({ unhealthy: 1 });
    },
  );

  test("does not take time slices for cards", () => {
    const found = look(node({ labels: { ...labels, "nvidia.com/gpu.replicas": "4" } }, 12));
    expect([found.cards?.length, found.bookable]).toEqual([3, false]);
  });
});

test("DRA counts only a pool's newest generation, once it is whole", () => {
  const slice = (generation: number, uuid: string, type = "gpu"): ResourceSlice => ({
    ...object(uuid),
    spec: {
      driver: "gpu.nvidia.com",
      pool: { name: "n", generation, resourceSliceCount: generation },
      devices: [
        {
          name: "gpu-4",
          attributes: { type: { string: type }, uuid: { string: uuid } },
          capacity: { memory: { value: "40Gi" } },
        },
      ],
    },
  });
  const slices = [slice(1, "old"), slice(2, "new")];
  expect(look(node({}), { slices })).toMatchObject({ cards: undefined });
  expect(look(node({}), { slices: [...slices, slice(2, "part", "mig")] }).cards).toMatchObject([
    { uuid: "new", index: 4, memoryMiB: 40_960 },
  ]);
});

test("any annotation gives cards or a report, and never an exception", () => {
  const piece = fc.constantFrom(
    "GPU-a",
    "10",
    "-1",
    "1e9",
    "99999999999",
    "true",
    ",",
    ",",
    ":",
    ";",
    "[",
    "{",
    "é",
    TWO,
  );
  const text = fc.oneof(
    fc.array(piece).map((pieces) => pieces.join("")),
    fc.json(),
    fc.string(),
  );
  const property = fc.property(text, fc.constantFrom(HAMI_REGISTER, VOLCANO_REGISTER), (value, key) => {
    const { cards, problem } = look(node({ annotations: { [key]: value } }));
    expect(cards === undefined).toBe(problem !== undefined);
    for (const card of cards ?? []) expect(Number.isInteger(card.memoryMiB) && card.memoryMiB > 0).toBe(true);
    for (const card of decodeAllocation(value)?.flat() ?? []) expect(card.memoryMiB).toBeGreaterThanOrEqual(0);
  });
  fc.assert(property, { seed: 6, numRuns: 1000 });
});

test("an allocation is read back as it was written", () => {
  const card = fc.record({ uuid: fc.uuid(), memoryMiB: fc.nat(200_000), cores: fc.nat(100) });
  const property = fc.property(fc.array(fc.array(card), { minLength: 1 }), (containers) => {
    expect(decodeAllocation(encodeAllocation(containers))).toEqual(containers);
  });
  fc.assert(property, { seed: 6 });
});
