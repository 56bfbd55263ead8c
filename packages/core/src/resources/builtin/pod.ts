import { z } from "zod";
import { builtinKind } from "../kind.ts";
import { envelope, stringMap } from "../object.ts";
import { containerPorts, schedulingFields } from "./scheduling.ts";

export const builtinConditions = z.array(
  z.object({
    type: z.string(),
    status: z.string(),
    reason: z.string().optional(),
    message: z.string().optional(),
    lastTransitionTime: z.string().nullish(),
  }),
);

const resources = z.object({ requests: stringMap.optional(), limits: stringMap.optional() });
const container = z.object({
  name: z.string(),
  resources: resources.optional(),
  restartPolicy: z.string().optional(),
  ports: containerPorts.optional(),
  terminationMessagePolicy: z.string().optional(),
});

const containerState = z.object({
  waiting: z.object({ reason: z.string().optional(), message: z.string().optional() }).optional(),
  running: z.object({ startedAt: z.string().nullish() }).optional(),
  terminated: z
    .object({
      exitCode: z.number(),
      reason: z.string().optional(),
      message: z.string().optional(),
      finishedAt: z.string().nullish(),
    })
    .optional(),
});

const containerStatus = z.object({
  name: z.string(),
  ready: z.boolean(),
  restartCount: z.number(),
  state: containerState.optional(),
  lastState: containerState.optional(),
});
export type ContainerStatus = z.infer<typeof containerStatus>;

const schema = z.object({
  ...envelope,
  spec: z.object({
    nodeName: z.string().optional(),
    restartPolicy: z.string().optional(),
    schedulingGates: z.array(z.object({ name: z.string() })).optional(),
    ...schedulingFields,
    priority: z.number().optional(),
    priorityClassName: z.string().optional(),
    terminationGracePeriodSeconds: z.number().optional(),
    overhead: stringMap.optional(),
    resources: resources.optional(),
    initContainers: z.array(container).optional(),
    containers: z.array(container),
  }),
  status: z
    .object({
      phase: z.string().optional(),
      reason: z.string().optional(),
      message: z.string().optional(),
      podIP: z.string().optional(),
      startTime: z.string().optional(),
      conditions: builtinConditions.optional(),
      initContainerStatuses: z.array(containerStatus).optional(),
      containerStatuses: z.array(containerStatus).optional(),
    })
    .optional(),
});

export type Pod = z.infer<typeof schema>;
export const Pod = builtinKind("v1", "Pod", "pods", "trimmed", schema);
