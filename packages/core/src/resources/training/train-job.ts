import { z } from "zod";
import { conditions } from "../conditions.ts";
import { dateTime, int32, int64, intOrString, rules } from "../fields.ts";
import { defineKind, type Rule } from "../kind.ts";
import { envelope, stringMap } from "../object.ts";
import {
  byName,
  immutable,
  localReference,
  namedBlock,
  positiveCount,
  processCount,
  TRAINER_API,
  text,
} from "./fields.ts";
import { podSpecOverrides, podTemplateOverrides, runtimePatches } from "./overrides.ts";
import { jobCounts, runStatus } from "./run-status.ts";

/** The default of `spec.managedBy`. A job with any other value is not Remuda's to run. */
export const TRAIN_JOB_CONTROLLER = "trainer.kubeflow.org/trainjob-controller";
const MULTIKUEUE = "kueue.x-k8s.io/multikueue";

const env = byName(namedBlock, 128);
const argumentList = z.array(text(1_048_576)).meta({ maxItems: 128 });
const amounts = z.record(
  z.string(),
  intOrString.meta({ pattern: "^[+-]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$" }),
);

const trainer = z.object({
  image: text(500).optional(),
  command: argumentList.optional(),
  args: argumentList.optional(),
  env: env.optional().describe("Merged by name over the runtime's variables."),
  numNodes: positiveCount.optional().describe("How many pods train. It wins over the runtime's mlPolicy.numNodes."),
  numProcPerNode: processCount.optional().describe("Processes, or MPI slots, in each pod."),
  resourcesPerNode: z
    .object({
      requests: amounts.optional(),
      limits: amounts.optional(),
      claims: byName(z.object({ name: z.string(), request: z.string().optional() })).optional(),
    })
    .optional()
    .describe("Merged, one resource at a time, over those of the runtime's container named node."),
});

const initializer = z.object({
  storageUri: text(2048)
    .meta(
      rules({
        rule: "self == '' || self.matches('^[A-Za-z][A-Za-z0-9+.-]*://.+$')",
        message: "must be empty or look like scheme://location",
      }),
    )
    .optional()
    .describe("Given to the initializer as STORAGE_URI."),
  env: env.optional(),
  secretRef: localReference.optional().describe("A Secret whose keys become variables of the initializer."),
});

const spec = z.object({
  runtimeRef: z
    .object({
      name: text(253, 1),
      apiGroup: text(253).default(TRAINER_API.group),
      kind: text(253).default("ClusterTrainingRuntime"),
    })
    .meta(rules(immutable))
    .describe("The runtime to start from. A TrainingRuntime must be in the job's namespace."),
  trainer: trainer.meta(rules(immutable)).optional(),
  initializer: z
    .object({ dataset: initializer.optional(), model: initializer.optional() })
    .meta(rules(immutable))
    .optional(),
  labels: stringMap.optional().describe("Laid over the runtime's template.metadata. They reach no Job or pod."),
  annotations: stringMap.optional().describe("Laid over the runtime's template.metadata. They reach no Job or pod."),
  podSpecOverrides: podSpecOverrides.optional(),
  podTemplateOverrides: podTemplateOverrides.optional(),
  runtimePatches: runtimePatches.optional(),
  suspend: z.boolean().default(false).describe("Stops every pod. All ranks start again when it is lifted."),
  activeDeadlineSeconds: int64
    .meta({ minimum: 1, ...rules(immutable) })
    .optional()
    .describe("Fails the job this long after its creation or its last resume."),
  managedBy: text(253)
    .meta(
      rules(immutable, {
        rule: `self in ['${TRAIN_JOB_CONTROLLER}', '${MULTIKUEUE}']`,
        message: `must be ${TRAIN_JOB_CONTROLLER} or ${MULTIKUEUE}`,
      }),
    )
    .default(TRAIN_JOB_CONTROLLER),
});

const count = int32.meta({ minimum: 0 });

const groupStatus = jobCounts.extend({ name: text(253, 1) });
export type TrainJobGroupStatus = z.infer<typeof groupStatus>;

const trainerStatus = z
  .object({
    progressPercentage: count.meta({ maximum: 100 }).optional(),
    estimatedRemainingSeconds: count.optional(),
    metrics: z
      .array(z.object({ name: text(64, 1), value: text(64, 1) }))
      .meta({ maxItems: 256 })
      .optional(),
    lastUpdatedTime: dateTime.optional(),
  })
  .meta(rules({ rule: "has(self.lastUpdatedTime)", message: "needs lastUpdatedTime" }));

const status = z.object({
  phase: z.string().optional().describe("Pending, Queued, Running, Suspended, Succeeded or Failed."),
  message: z.string().optional().describe("What the job is doing or waiting for, or why it ended."),
  ...runStatus.shape,
  resumeTime: dateTime.optional().describe("When it was last resumed. The deadline counts from here."),
  completionTime: dateTime.optional().describe("When it succeeded or failed."),
  cleanupTime: dateTime.optional().describe("When the template's ttlSecondsAfterFinished removes its children."),
  podGroupsToDelete: z.array(z.string()).optional().describe("Set from its end until its PodGroups have been deleted."),
  conditions: conditions.meta({ maxItems: 8 }).optional(),
  jobsStatus: byName(groupStatus, 100).optional().describe("Counts of Jobs, not pods, for each replicated job."),
  trainerStatus: trainerStatus.optional().describe("The progress that its pods last reported."),
});
export type TrainJobStatus = z.infer<typeof status>;

/** Pods cannot follow a change of overrides, so none is taken while they may be running. */
function fixedWhileRunning(field: string, view = ""): Rule {
  const [now, before] = [`self.spec.${field}`, `oldSelf.spec.${field}`];
  const idle = "!has(oldSelf.status) || !has(oldSelf.status.startTime) || self.spec.suspend || oldSelf.spec.suspend";
  return {
    rule: `${idle} || (has(${now}) ? has(${before}) && ${now}${view} == ${before}${view} : !has(${before}))`,
    message: "can change only while the job is suspended, or before it starts",
    fieldPath: `.spec.${field}`,
  };
}

const schema = z.object({ ...envelope, spec, status: status.optional() }).meta(
  rules(
    {
      rule: "size(self.metadata.name) <= 63 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
      message: "metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens",
    },
    fixedWhileRunning("podSpecOverrides"),
    fixedWhileRunning("podTemplateOverrides"),
    fixedWhileRunning("runtimePatches", ".map(p, has(p.trainingRuntimeSpec), p.trainingRuntimeSpec)"),
  ),
);

export type TrainJob = z.infer<typeof schema>;
export const TrainJob = defineKind({
  ...TRAINER_API,
  kind: "TrainJob",
  plural: "trainjobs",
  schema,
  crd: {
    columns: [
      { name: "State", type: "string", jsonPath: ".status.phase" },
      { name: "Reason", type: "string", jsonPath: ".status.lifecycle.reason" },
      { name: "Restarts", type: "integer", jsonPath: ".status.restarts" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "Runtime", type: "string", jsonPath: ".spec.runtimeRef.name", priority: 1 },
      { name: "Progress", type: "integer", jsonPath: ".status.trainerStatus.progressPercentage", priority: 1 },
      { name: "Message", type: "string", jsonPath: ".status.message", priority: 1 },
    ],
  },
});
