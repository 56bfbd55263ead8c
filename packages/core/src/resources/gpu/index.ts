import { GpuClaim } from "./claim.ts";
import { GpuDevice } from "./device.ts";
import { DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice } from "./dra.ts";
import { GpuQueue } from "./queue.ts";

export * from "./claim.ts";
export * from "./device.ts";
export * from "./dra.ts";
export * from "./fair-share.ts";
export * from "./ledger.ts";
export * from "./marks.ts";
export * from "./measured.ts";
export * from "./members.ts";
export * from "./queue.ts";
export * from "./shape.ts";
export * from "./topology.ts";

export const gpuKinds = {
  gpuDevice: GpuDevice,
  gpuQueue: GpuQueue,
  gpuClaim: GpuClaim,
  resourceSlice: ResourceSlice,
  resourceClaimTemplate: ResourceClaimTemplate,
  deviceClass: DeviceClass,
  resourceClaim: ResourceClaim,
};
