import { gpuWhy, type Messaging } from "@remuda/core/events";
import {
  GpuClaim,
  GpuDevice,
  GpuQueue,
  Node,
  Pod,
  PriorityClass,
  ResourceClaim,
  ResourceSlice,
} from "@remuda/core/resources";

export const messaging: Messaging = {
  service: "gpu",
  consumesState: [GpuClaim, GpuQueue, GpuDevice, Node, Pod, PriorityClass, ResourceSlice, ResourceClaim],
  answers: [gpuWhy],
};
