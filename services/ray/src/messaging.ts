import type { Messaging } from "@remuda/core/events";
import {
  EndpointSlice,
  GpuClaim,
  GpuQueue,
  Ingress,
  Job,
  Pod,
  RayCluster,
  RayJob,
  RayService,
  Role,
  RoleBinding,
  Service,
  ServiceAccount,
} from "@remuda/core/resources";

export const messaging: Messaging = {
  service: "ray",
  consumesState: [
    RayCluster,
    RayJob,
    RayService,
    Pod,
    Service,
    EndpointSlice,
    Ingress,
    Job,
    ServiceAccount,
    Role,
    RoleBinding,
    GpuClaim,
    GpuQueue,
  ],
};
