import { z } from "zod";
import { builtinKind, clusterScoped, type Kind, type Mirroring } from "../kind.ts";
import { envelope, type KubeObject, stringMap } from "../object.ts";
import { labelSelector } from "./scheduling.ts";

const bare = z.object(envelope);

/** A kind of which controllers need to know only that an object exists, and whose it is. */
export function bareKind(apiVersion: string, kind: string, plural: string, mirror: Mirroring): Kind<KubeObject> {
  return builtinKind(apiVersion, kind, plural, mirror, bare);
}

export const ServiceAccount = bareKind("v1", "ServiceAccount", "serviceaccounts", "metadata");
export const Role = bareKind("rbac.authorization.k8s.io/v1", "Role", "roles", "metadata");
export const RoleBinding = bareKind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", "metadata");
export const Ingress = bareKind("networking.k8s.io/v1", "Ingress", "ingresses", "metadata");
export const Namespace = clusterScoped(bareKind("v1", "Namespace", "namespaces", "metadata"));
export const CustomResourceDefinition = clusterScoped(
  bareKind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", "none"),
);

const withData = z.object({ ...envelope, data: stringMap.optional() });

/** Its values are base64. */
export type Secret = z.infer<typeof withData>;
export const Secret = builtinKind("v1", "Secret", "secrets", "none", withData);

export type ConfigMap = z.infer<typeof withData>;
export const ConfigMap = builtinKind("v1", "ConfigMap", "configmaps", "none", withData);

const event = z.object({
  ...envelope,
  involvedObject: z.object({
    kind: z.string().optional(),
    name: z.string().optional(),
    uid: z.string().optional(),
    fieldPath: z.string().optional(),
  }),
  type: z.string().optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
  count: z.number().optional(),
  firstTimestamp: z.string().nullish(),
  lastTimestamp: z.string().nullish(),
});

export type Event = z.infer<typeof event>;
export const Event = builtinKind("v1", "Event", "events", "none", event);

const lease = z.object({
  ...envelope,
  spec: z.object({
    holderIdentity: z.string().optional(),
    leaseDurationSeconds: z.number().optional(),
    acquireTime: z.string().optional(),
    renewTime: z.string().optional(),
    leaseTransitions: z.number().optional(),
  }),
});

export type Lease = z.infer<typeof lease>;
export const Lease = builtinKind("coordination.k8s.io/v1", "Lease", "leases", "none", lease);

const priorityClass = z.object({
  ...envelope,
  value: z.number(),
  globalDefault: z.boolean().optional(),
  preemptionPolicy: z.string().optional(),
});

export type PriorityClass = z.infer<typeof priorityClass>;
export const PriorityClass = clusterScoped(
  builtinKind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", "trimmed", priorityClass),
);

const budget = z.object({
  ...envelope,
  spec: z.object({ selector: labelSelector.optional() }).optional(),
  status: z.object({ disruptionsAllowed: z.number().optional() }).optional(),
});
export type PodDisruptionBudget = z.infer<typeof budget>;
export const PodDisruptionBudget = builtinKind(
  "policy/v1",
  "PodDisruptionBudget",
  "poddisruptionbudgets",
  "trimmed",
  budget,
);
