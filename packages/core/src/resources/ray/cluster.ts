import { z } from "zod";
import { conditions } from "../conditions.ts";
import { dateTime, int32, int64, intOrString } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope, stringMap } from "../object.ts";
import { rayClusterSpec } from "./cluster-spec.ts";

export const rayClusterStatus = z.object({
  state: z.string().optional().describe("ready once every pod has been, or suspended."),
  reason: z.string().optional().describe("What is wrong, if anything is."),
  desiredWorkerReplicas: int32.optional(),
  minWorkerReplicas: int32.optional(),
  maxWorkerReplicas: int32.optional(),
  availableWorkerReplicas: int32.optional().describe("Worker pods that run."),
  readyWorkerReplicas: int32.optional().describe("Worker pods that run and are ready."),
  desiredCPU: intOrString.optional(),
  desiredMemory: intOrString.optional(),
  desiredGPU: intOrString.optional(),
  desiredTPU: intOrString.optional(),
  head: z
    .object({
      podName: z.string().optional(),
      podIP: z.string().optional(),
      serviceName: z.string().optional(),
      serviceIP: z.string().optional(),
    })
    .optional(),
  endpoints: stringMap.optional().describe("The ports of the head Service, by name."),
  conditions: conditions.optional(),
  stateTransitionTimes: z.record(z.string(), dateTime).optional(),
  lastUpdateTime: dateTime.nullish(),
  observedGeneration: int64.optional(),
  lifecycle: lifecycle.optional(),
});

const status = rayClusterStatus.extend({
  incarnations: stringMap
    .optional()
    .describe("By group, how many pods each replica index has had, as runs of <count>x<indexes>. Pod names follow it."),
});
export type RayClusterStatus = z.infer<typeof status>;

const schema = z.object({ ...envelope, spec: rayClusterSpec, status: status.optional() });

export type RayCluster = z.infer<typeof schema>;
export const RayCluster = defineKind({
  group: "ray.io",
  version: "v1",
  kind: "RayCluster",
  plural: "rayclusters",
  schema,
  crd: {
    categories: ["all"],
    olderVersions: [{ name: "v1alpha1" }],
    columns: [
      { name: "desired workers", type: "integer", jsonPath: ".status.desiredWorkerReplicas" },
      { name: "available workers", type: "integer", jsonPath: ".status.availableWorkerReplicas" },
      { name: "cpus", type: "string", jsonPath: ".status.desiredCPU" },
      { name: "memory", type: "string", jsonPath: ".status.desiredMemory" },
      { name: "gpus", type: "string", jsonPath: ".status.desiredGPU" },
      { name: "tpus", type: "string", jsonPath: ".status.desiredTPU", priority: 1 },
      { name: "status", type: "string", jsonPath: ".status.state" },
      { name: "age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "head pod IP", type: "string", jsonPath: ".status.head.podIP", priority: 1 },
      { name: "head service IP", type: "string", jsonPath: ".status.head.serviceIP", priority: 1 },
      { name: "reason", type: "string", jsonPath: ".status.lifecycle.reason", priority: 1 },
    ],
  },
});
