import { gpuEstimates, type Messaging } from "@remuda/core/events";
import { GpuDevice, GpuQueue, Namespace, Node } from "@remuda/core/resources";
import { childKinds } from "./kinds.ts";

export const messaging: Messaging = {
  service: "gc",
  consumesState: [...childKinds, Node, Namespace, GpuQueue, GpuDevice],
  consumesEvents: [{ type: "deleted" }, {}],
  publishesEvents: [{ type: "collected" }],
  asks: [gpuEstimates],
};
