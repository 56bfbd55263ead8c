import { z } from "zod";
import {
  nodeSelectorTerm,
  podAffinityTerm,
  podResourceClaim,
  preferredNodes,
  spreadConstraint,
  tolerations,
} from "../builtin/scheduling.ts";
import { int32 } from "../fields.ts";
import { stringMap } from "../object.ts";

/** The most cards that one container may ask for. */
export const MOST_CARDS = 1024;

export const containerGpus = z.object({
  container: z.string(),
  stage: z.enum(["init", "sidecar", "app"]),
  count: int32.min(1).max(MOST_CARDS).describe("Distinct cards."),
  memoryMiB: int32.min(1).optional().describe("On each card."),
  memoryPercent: int32.min(1).max(100).optional().describe("Of each card. One of this and memoryMiB is set."),
  cores: int32.min(0).max(100).describe("Percent of each card's compute."),
});
export type ContainerGpus = z.infer<typeof containerGpus>;

const names = z.array(z.string()).optional();

export const cardSelector = z.object({
  models: names.describe("The model must contain one of these, in any letter case."),
  notModels: names,
  uuids: names,
  notUuids: names,
  sameNuma: z.boolean().optional().describe("All of the pod's cards are on one NUMA node."),
});
export type CardSelector = z.infer<typeof cardSelector>;

const text = z.string().optional();

const hostPort = z.object({ port: z.number(), protocol: z.string(), ip: text });
export type HostPort = z.infer<typeof hostPort>;

export const podShape = z
  .object({
    requests: z
      .record(z.string(), z.number().min(0))
      .optional()
      .describe("All but GPUs, as kube-scheduler counts them: cpu in thousandths, the rest in units."),
    gpus: z.array(containerGpus).optional().describe("In the order in which the containers start."),
    cards: cardSelector.optional(),
    nodeSelector: stringMap.optional(),
    nodeAffinity: z.array(nodeSelectorTerm).optional().describe("A node must match one of these terms."),
    preferredNodes: preferredNodes.optional(),
    tolerations: tolerations.optional(),
    onePerNode: z.boolean().optional().describe("Host ports or anti-affinity keep such pods on separate nodes."),
    hostPorts: z.array(hostPort).optional(),
    podAffinity: z.array(podAffinityTerm).optional(),
    podAntiAffinity: z.array(podAffinityTerm).optional(),
    preferredPods: z
      .array(podAffinityTerm.extend({ weight: z.number() }))
      .optional()
      .describe("Preferred pod affinity and, with a weight below 0, anti-affinity."),
    spread: z.array(spreadConstraint).optional(),
    topology: z
      .object({
        required: text.describe("A node label whose value its pods must share."),
        preferred: text,
        group: text.describe("Pod sets with the same name share the required domain."),
      })
      .optional(),
    volumeClaims: names.describe("The PersistentVolumeClaims that it mounts."),
    ephemeralVolumes: z.array(z.object({ storageClassName: text })).optional(),
    resourceClaims: z.array(podResourceClaim).optional().describe("The devices that it asks for through DRA."),
    priorityClassName: text,
  })
  .describe("All that decides where a pod fits.");
export type PodShape = z.infer<typeof podShape>;
