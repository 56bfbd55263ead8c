import { z } from "zod";
import { nodeSelectorTerm } from "./builtin/scheduling.ts";
import { readField } from "./invalid.ts";
import { withoutNulls } from "./json.ts";
import { stringMap } from "./object.ts";
import { quantity } from "./quantity.ts";

// These types name the fields that controllers read or set. All others pass through to the API server,
// whose strict validation reports a typo.

const named = z.looseObject({ name: z.string() });
const amounts = z.record(z.string(), quantity);

export const resourceRequirements = z.looseObject({ requests: amounts.optional(), limits: amounts.optional() });
export type ResourceRequirements = z.infer<typeof resourceRequirements>;

export const envVar = z.looseObject({ name: z.string(), value: z.string().optional() });
export type EnvVar = z.infer<typeof envVar>;

export const containerPort = z.looseObject({
  name: z.string().optional(),
  containerPort: z.int(),
  protocol: z.string().optional(),
});
export type ContainerPort = z.infer<typeof containerPort>;

export const volumeMount = z.looseObject({ name: z.string(), mountPath: z.string() });
export type VolumeMount = z.infer<typeof volumeMount>;

export const container = z.looseObject({
  name: z.string(),
  image: z.string().optional(),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  env: z.array(envVar).optional(),
  envFrom: z.array(z.looseObject({})).optional(),
  ports: z.array(containerPort).optional(),
  resources: resourceRequirements.optional(),
  volumeMounts: z.array(volumeMount).optional(),
  restartPolicy: z.string().optional(),
  securityContext: z.looseObject({ privileged: z.boolean().optional() }).optional(),
});
export type Container = z.infer<typeof container>;

export const toleration = z.looseObject({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
});
export type Toleration = z.infer<typeof toleration>;

const nodeAffinity = z.looseObject({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .looseObject({ nodeSelectorTerms: z.array(nodeSelectorTerm.loose()) })
    .optional(),
});

export const podSpec = z.looseObject({
  containers: z.array(container).min(1, "needs at least one container"),
  initContainers: z.array(container).optional(),
  volumes: z.array(named).optional(),
  restartPolicy: z.string().optional(),
  serviceAccountName: z.string().optional(),
  schedulerName: z.string().optional(),
  priorityClassName: z.string().optional(),
  nodeName: z.string().optional(),
  nodeSelector: stringMap.optional(),
  affinity: z.looseObject({ nodeAffinity: nodeAffinity.optional() }).optional(),
  tolerations: z.array(toleration).optional(),
  schedulingGates: z.array(named).optional(),
  overhead: amounts.optional(),
  resources: resourceRequirements.optional(),
});
export type PodSpec = z.infer<typeof podSpec>;

export const templateMeta = z.looseObject({ labels: stringMap.optional(), annotations: stringMap.optional() });

export const podTemplate = z.looseObject({ metadata: templateMeta.optional(), spec: podSpec });
export type PodTemplate = z.infer<typeof podTemplate>;

/** Reads a pod template that a CRD left open. The result is a copy, so the caller may change it. */
export function readPodTemplate(value: unknown, field: string): PodTemplate {
  return readField(podTemplate, withoutNulls(value), field);
}
