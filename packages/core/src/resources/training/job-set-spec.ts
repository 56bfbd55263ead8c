import { z } from "zod";
import { int32, int64, openObject } from "../fields.ts";
import { byName, embeddedMeta } from "./fields.ts";

// A TrainJob runs from a snapshot of its runtime, so nothing here needs to be immutable.

const names = z.array(z.string());

const replicatedJob = z.object({
  name: z.string(),
  groupName: z.string().default("default"),
  replicas: int32.default(1).describe("How many Jobs to make from the template."),
  dependsOn: byName(z.object({ name: z.string(), status: z.enum(["Ready", "Complete"]) }), 5)
    .optional()
    .describe("Earlier entries that must be ready or complete before these Jobs are made."),
  template: z.object({ metadata: embeddedMeta.optional(), spec: openObject.optional() }).describe("A Job template."),
});

const failureRule = z.object({
  name: z.string().optional(),
  action: z.enum([
    "FailJobSet",
    "RestartJobSet",
    "RestartJobSetAndIgnoreMaxRestarts",
    "RestartJob",
    "RestartJobAndIgnoreMaxRestarts",
  ]),
  onJobFailureReasons: names.optional(),
  onJobFailureMessagePatterns: names.optional(),
  targetReplicatedJobs: names.optional(),
});

const failurePolicy = z.object({
  maxRestarts: int32.optional(),
  restartStrategy: z
    .enum(["Recreate", "BlockingRecreate", "InPlaceRestart"])
    .default("Recreate")
    .describe("With any of them, new Jobs wait until every old pod is gone."),
  rules: z.array(failureRule).meta({ maxItems: 1000 }).optional().describe("The first that matches decides."),
});
export type FailurePolicy = z.infer<typeof failurePolicy>;

const claimTemplate = z.looseObject({ metadata: embeddedMeta.optional(), spec: openObject.optional() });

const volumeClaimPolicy = z.object({
  templates: z.array(claimTemplate).meta({ maxItems: 50 }).optional(),
  retentionPolicy: z.object({ whenDeleted: z.enum(["Delete", "Retain"]).default("Delete") }).optional(),
});

/** The spec of a JobSet, which is also how a runtime describes its Jobs. */
export const jobSetSpec = z.object({
  replicatedJobs: byName(replicatedJob).optional(),
  network: z
    .object({
      enableDNSHostnames: z.boolean().optional(),
      publishNotReadyAddresses: z.boolean().optional(),
      subdomain: z.string().optional().describe("The name of the headless Service. The job's name, unless given."),
    })
    .optional(),
  successPolicy: z.object({ operator: z.enum(["All", "Any"]), targetReplicatedJobs: names.optional() }).optional(),
  failurePolicy: failurePolicy.optional().describe("Without one, the first failed Job fails the whole."),
  startupPolicy: z.object({ startupPolicyOrder: z.enum(["AnyOrder", "InOrder"]) }).optional(),
  coordinator: z
    .object({ replicatedJob: z.string(), jobIndex: int64.optional(), podIndex: int64.optional() })
    .optional(),
  volumeClaimPolicies: z.array(volumeClaimPolicy).meta({ maxItems: 50 }).optional(),
  ttlSecondsAfterFinished: int32
    .meta({ minimum: 0 })
    .optional()
    .describe("Removes a finished job's Jobs, Service and volume claims. The TrainJob stays."),
  suspend: z.boolean().optional().describe("The TrainJob's spec.suspend always wins."),
  managedBy: z.string().optional(),
});
export type JobSetSpec = z.infer<typeof jobSetSpec>;
