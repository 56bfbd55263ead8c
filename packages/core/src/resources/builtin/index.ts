import { Job } from "./job.ts";
import { Gateway, HTTPRoute, NetworkPolicy } from "./networking.ts";
import { Node } from "./node.ts";
import { Pod } from "./pod.ts";
import { EndpointSlice, Service } from "./service.ts";
import { PersistentVolume, PersistentVolumeClaim, StorageClass } from "./storage.ts";
import {
  Ingress,
  Namespace,
  PodDisruptionBudget,
  PriorityClass,
  Role,
  RoleBinding,
  ServiceAccount,
} from "./supporting.ts";

export * from "./job.ts";
export * from "./networking.ts";
export * from "./node.ts";
export * from "./pod.ts";
export * from "./scheduling.ts";
export * from "./service.ts";
export * from "./storage.ts";
export * from "./supporting.ts";

export const builtinKinds = {
  core: {
    pod: Pod,
    node: Node,
    service: Service,
    serviceAccount: ServiceAccount,
    namespace: Namespace,
    persistentVolume: PersistentVolume,
    persistentVolumeClaim: PersistentVolumeClaim,
  },
  batch: { job: Job },
  discovery: { endpointSlice: EndpointSlice },
  networking: { ingress: Ingress, networkPolicy: NetworkPolicy, gateway: Gateway, httpRoute: HTTPRoute },
  policy: { podDisruptionBudget: PodDisruptionBudget },
  storage: { storageClass: StorageClass },
  rbac: { role: Role, roleBinding: RoleBinding },
  scheduling: { priorityClass: PriorityClass },
};
