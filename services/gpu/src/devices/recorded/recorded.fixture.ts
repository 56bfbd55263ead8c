import type { Labels, ResourceSlice } from "@remuda/core/resources";
import dra from "./dra.json" with { type: "json" };
import hami from "./hami.json" with { type: "json" };
import stock from "./stock.json" with { type: "json" };
import broken from "./stock-broken-card.json" with { type: "json" };
import renamed from "./stock-renamed-slices.json" with { type: "json" };
import stopped from "./stock-stopped.json" with { type: "json" };
import sliced from "./stock-time-slices.json" with { type: "json" };

const NODES = {
  hami,
  stock,
  "stock-broken-card": broken,
  "stock-renamed-slices": renamed,
  "stock-stopped": stopped,
  "stock-time-slices": sliced,
};

/** What a real plugin and feature discovery put on a node with eight mock cards. */
export function recordedNode(name: keyof typeof NODES): Record<"labels" | "annotations" | "capacity" | "allocatable", Labels> {
  return NODES[name];
}

/** The specs of the slices that the real DRA driver published for eight mock cards. */
export function recordedSlices(): ResourceSlice["spec"][] {
  return dra;
}

/** The first of those cards, under another name and with some other attributes. */
export function draCard(index: number, uuid: string, productName: string, memory: string, more: object = {}) {
  const { attributes } = dra[0]!.devices[0]!;
  return {
    name: `gpu-${index}`,
    capacity: { memory: { value: memory } },
    attributes: { ...attributes, uuid: { string: uuid }, productName: { string: productName }, ...more },
  };
}
