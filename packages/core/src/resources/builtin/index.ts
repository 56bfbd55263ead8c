import { Job } from "./job.ts";
import { Node } from "./node.ts";
import { Pod } from "./pod.ts";
import { EndpointSlice, Service } from "./service.ts";
import { Ingress, PersistentVolumeClaim, PriorityClass, Role, RoleBinding, ServiceAccount } from "./supporting.ts";

export * from "./job.ts";
export * from "./node.ts";
export * from "./pod.ts";
export * from "./service.ts";
export * from "./supporting.ts";

export const builtinKinds = {
  core: {
    pod: Pod,
    node: Node,
    service: Service,
    serviceAccount: ServiceAccount,
    persistentVolumeClaim: PersistentVolumeClaim,
  },
  batch: { job: Job },
  discovery: { endpointSlice: EndpointSlice },
  networking: { ingress: Ingress },
  rbac: { role: Role, roleBinding: RoleBinding },
  scheduling: { priorityClass: PriorityClass },
};
