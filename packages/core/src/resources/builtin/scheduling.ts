// The fields of a pod by which kube-scheduler decides where it may run.
import { z } from "zod";
import { stringMap } from "../object.ts";

const text = z.string().optional();
const names = z.array(z.string()).optional();
const requirements = z.array(z.object({ key: z.string(), operator: z.string(), values: names })).optional();

export const labelSelector = z.object({ matchLabels: stringMap.optional(), matchExpressions: requirements });

export const nodeSelectorTerm = z.object({ matchExpressions: requirements, matchFields: requirements });
export type NodeSelectorTerm = z.infer<typeof nodeSelectorTerm>;

export const nodeSelector = z.object({ nodeSelectorTerms: z.array(nodeSelectorTerm) });
export const preferredNodes = z.array(z.object({ weight: z.number(), preference: nodeSelectorTerm }));

export const podAffinityTerm = z.object({
  topologyKey: z.string(),
  labelSelector: labelSelector.optional(),
  namespaces: names,
  namespaceSelector: labelSelector.optional(),
});
export type PodAffinityTerm = z.infer<typeof podAffinityTerm>;

export const spreadConstraint = z.object({
  topologyKey: z.string(),
  labelSelector: labelSelector.optional(),
  maxSkew: z.number(),
  whenUnsatisfiable: z.string(),
  minDomains: z.number().optional(),
  nodeAffinityPolicy: text,
  nodeTaintsPolicy: text,
});
export type SpreadConstraint = z.infer<typeof spreadConstraint>;

const labelKeys = { matchLabelKeys: names, mismatchLabelKeys: names };
const keyedTerm = podAffinityTerm.extend(labelKeys);
const podAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z.array(keyedTerm).optional(),
  preferredDuringSchedulingIgnoredDuringExecution: z
    .array(z.object({ weight: z.number(), podAffinityTerm: keyedTerm }))
    .optional(),
});
const nodeAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: nodeSelector.optional(),
  preferredDuringSchedulingIgnoredDuringExecution: preferredNodes.optional(),
});

const volume = z.object({
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  ephemeral: z.object({ volumeClaimTemplate: z.object({ spec: z.object({ storageClassName: text }) }) }).optional(),
});

export const tolerations = z.array(z.object({ key: text, operator: text, value: text, effect: text }));

export const containerPorts = z.array(
  z.object({ containerPort: z.number().optional(), hostPort: z.number().optional(), hostIP: text, protocol: text }),
);

/** One of the two is set. */
export const podResourceClaim = z.object({
  name: z.string(),
  resourceClaimName: text,
  resourceClaimTemplateName: text,
});

export const schedulingFields = {
  nodeSelector: stringMap.optional(),
  affinity: z
    .object({
      nodeAffinity: nodeAffinity.optional(),
      podAffinity: podAffinity.optional(),
      podAntiAffinity: podAffinity.optional(),
    })
    .optional(),
  topologySpreadConstraints: z.array(spreadConstraint.extend(labelKeys)).optional(),
  tolerations: tolerations.optional(),
  hostNetwork: z.boolean().optional(),
  volumes: z.array(volume).optional(),
  resourceClaims: z.array(podResourceClaim).optional(),
};
