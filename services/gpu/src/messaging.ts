import type { Messaging } from "@remuda/core/events";
import { gpuEstimates, gpuWhy } from "@remuda/core/events";
import {
  DeviceClass,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  Job,
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  PriorityClass,
  ResourceClaim,
  ResourceClaimTemplate,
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
    ResourceClaimTemplate,
    DeviceClass,
    Namespace,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    PodDisruptionBudget,
    Job,
  ],
  answers: [gpuWhy, gpuEstimates],
};
