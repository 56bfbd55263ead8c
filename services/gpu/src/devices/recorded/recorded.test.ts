// The JSON files beside this one are what the real programs wrote, in test/e2e/nvidia.test.ts.

import { type Node, ResourceSlice } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { readInventory } from "../inventory.ts";
import { recordedNode, recordedSlices } from "./recorded.fixture.ts";

const metadata = { name: "n", uid: "n", resourceVersion: "1", creationTimestamp: "2030-01-01T00:00:00Z" };

function inventoryOf({ labels, annotations, ...status }: ReturnType<typeof recordedNode>, slices: ResourceSlice[] = []) {
  const node: Node = { apiVersion: "v1", kind: "Node", metadata: { ...metadata, labels, annotations }, status };
  return readInventory({ node, devices: [], members: [], pods: [], slices, claimsAt: () => [] });
}
const eight = (card: object) => Array.from({ length: 8 }, (_, index) => ({ index, ...card }));
const H100 = { type: expect.stringMatching(/^NVIDIA-H100-80GB-HBM3/), memoryMiB: 81_920, healthy: true };

test.for([
  ["stock", { bookable: true, cards: eight({ ...H100, slots: 1 }) }],
  ["stock-stopped", { bookable: false, pluginDown: "silent", cards: eight({}) }],
  ["stock-broken-card", { bookable: true, cards: eight(H100).map((card) => ({ ...card, healthy: card.index < 7 })) }],
  ["stock-time-slices", { timeSliced: true, gpusPerUnit: { "nvidia.com/gpu": 0.25 }, cards: eight({ ...H100, slots: 4 }) }],
  ["stock-renamed-slices", { gpusPerUnit: { "nvidia.com/gpu.shared": 0.25 }, cards: eight({ ...H100, slots: 4 }) }],
  ["hami", { source: "HAMi", cards: eight({ type: "NVIDIA A100-SXM4-40GB", memoryMiB: 40_960, slots: 10, healthy: true }) }],
] as const)("reads the node of %s", ([name, inventory]) => {
  expect(inventoryOf(recordedNode(name))).toMatchObject(inventory);
});

test("reads the DRA driver's slice", () => {
  const type = { apiVersion: "resource.k8s.io/v1", kind: "ResourceSlice" };
  const slices = recordedSlices().map((spec) => ResourceSlice.schema.parse({ ...type, metadata, spec }));
  const empty = { labels: {}, annotations: {}, capacity: {}, allocatable: {} };
  expect(inventoryOf(empty, slices)).toMatchObject({
    source: "DRA",
    cards: eight({ type: "NVIDIA L40S", memoryMiB: 49_152, healthy: true }),
  });
});

const STOCK = ["stock", "stock-time-slices", "stock-renamed-slices"] as const;

test.for(STOCK.flatMap((from) => STOCK.map((to) => [from, to] as const)))(
  "a node that changes from %s to %s has 8 cards throughout, and never offers a slice as a card",
  ([from, to]) => {
    const [before, after] = [recordedNode(from), recordedNode(to)];
    const offered = Object.entries(after.allocatable).filter(([, amount]) => amount !== "0");
    const withdrawn = Object.entries(before.allocatable).map(([name]) => [name, "0"]);
    // The kubelet keeps a resource's capacity after the plugin has withdrawn it, and the labels may change later.
    const capacity = { ...before.capacity, ...Object.fromEntries(offered) };
    const allocatable = Object.fromEntries([...withdrawn, ...offered]);
    for (const { labels } of [before, after]) {
      const { cards, bookable } = inventoryOf({ labels, annotations: {}, capacity, allocatable });
      expect(cards).toHaveLength(8);
      if (to !== "stock") expect(bookable).toBe(false);
    }
    expect(inventoryOf({ ...after, capacity, allocatable })).toMatchObject({
      bookable: to === "stock",
      cards: eight({ healthy: true }),
    });
  },
);
