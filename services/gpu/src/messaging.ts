import type { Messaging } from "@remuda/core/events";
import { gpuWhy } from "@remuda/core/events";
import {
  GpuClaim,
  GpuDevice,
  GpuQueue,
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  PriorityClass,
  ResourceClaim,
  ResourceSlice,
  StorageClass,
} from "@remuda/core/resources";

export const messaging: Messaging = {
  service: "gpu",
  consumesState: [
    GpuClaim,
    GpuQueue,
    GpuDevice,
    Node,
    Pod,
    PriorityClass,
    ResourceSlice,
    ResourceClaim,
    Namespace,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    PodDisruptionBudget,
  ],
  answers: [gpuWhy],
};
