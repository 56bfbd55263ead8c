import { z } from "zod";
import { dateTime, int32, int64, openObject, rules } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope, stringMap } from "../object.ts";
import { rayClusterStatus } from "./cluster.ts";
import { rayClusterSpec } from "./cluster-spec.ts";
import { atomic, managedBy } from "./rules.ts";

const policy = z.enum(["DeleteCluster", "DeleteWorkers", "DeleteSelf", "DeleteNone"]);
export type DeletionPolicy = z.infer<typeof policy>;

const deletionRule = z.object({
  policy,
  condition: z
    .object({
      jobStatus: z.enum(["SUCCEEDED", "FAILED"]).optional(),
      jobDeploymentStatus: z.enum(["Failed"]).optional(),
      ttlSeconds: int32.min(0).default(0).describe("How long after the job's end the policy is due."),
    })
    .meta(
      rules({
        rule: "has(self.jobStatus) != has(self.jobDeploymentStatus)",
        message: "give exactly one of jobStatus and jobDeploymentStatus",
      }),
    ),
});

const deletionStrategy = z
  .object({
    deletionRules: z.array(deletionRule).min(1).meta(atomic).optional(),
    onSuccess: z.object({ policy: policy.optional() }).optional(),
    onFailure: z.object({ policy: policy.optional() }).optional(),
  })
  .meta(
    rules({
      rule: "has(self.deletionRules) ? !has(self.onSuccess) && !has(self.onFailure) : has(self.onSuccess) && has(self.onFailure)",
      message: "give either deletionRules, or both onSuccess and onFailure",
    }),
  );

export const rayJobSpec = z.object({
  rayClusterSpec: rayClusterSpec.optional().describe("The cluster that is made for each attempt."),
  clusterSelector: stringMap.optional().describe("The key ray.io/cluster names an existing cluster to use instead."),
  entrypoint: z.string().optional().describe("The shell command that Ray runs."),
  runtimeEnvYAML: z.string().optional().describe("Ray's runtime environment, as YAML."),
  metadata: stringMap.optional().describe("Stored with the job in Ray."),
  jobId: z.string().optional().describe("The submission id. In InteractiveMode, setting it starts the tracking."),
  entrypointNumCpus: z.number().optional(),
  entrypointNumGpus: z.number().optional(),
  entrypointResources: z.string().optional().describe("Custom resources held for the driver, as JSON."),
  submissionMode: z.string().default("K8sJobMode").describe("K8sJobMode, HTTPMode, SidecarMode or InteractiveMode."),
  submitterPodTemplate: openObject.optional().describe("Replaces the pod that submits the job in K8sJobMode."),
  submitterConfig: z.object({ backoffLimit: int32.optional() }).optional(),
  backoffLimit: int32.default(0).describe("Further attempts after a failure, each on a new cluster."),
  activeDeadlineSeconds: int32.optional().describe("How long one attempt may take, start-up included."),
  preRunningDeadlineSeconds: int32.min(1).optional().describe("How long one attempt may take to reach Running."),
  shutdownAfterJobFinishes: z.boolean().optional().describe("Deletes the cluster when the job has ended."),
  ttlSecondsAfterFinished: int32.default(0).describe("How long that deletion waits."),
  deletionStrategy: deletionStrategy.optional().describe("What is deleted after the end, by outcome."),
  suspend: z.boolean().optional().describe("Ends the attempt. Clearing it starts a new one."),
  managedBy: managedBy.optional(),
});
export type RayJobSpec = z.infer<typeof rayJobSpec>;

const status = z.object({
  jobDeploymentStatus: z.string().optional().describe("How far the attempt has come."),
  jobStatus: z.string().optional().describe("What Ray says: PENDING, RUNNING, SUCCEEDED, STOPPED or FAILED."),
  reason: z.string().optional(),
  message: z.string().optional(),
  jobId: z.string().optional(),
  rayClusterName: z.string().optional(),
  dashboardURL: z.string().optional(),
  raySession: z.string().optional().describe("The run of Ray that takes this attempt. No other is given the job."),
  startTime: dateTime.optional(),
  endTime: dateTime.optional(),
  jobStatusCheckFailureStartTime: dateTime.optional().describe("Since when Ray has not answered."),
  rayJobInfo: z.object({ startTime: dateTime.optional(), endTime: dateTime.optional() }).optional(),
  succeeded: int32.default(0),
  failed: int32.default(0).describe("Attempts that failed."),
  rayClusterStatus: rayClusterStatus.optional(),
  observedGeneration: int64.optional(),
  lifecycle: lifecycle.optional(),
});
export type RayJobStatus = z.infer<typeof status>;

const schema = z.object({ ...envelope, spec: rayJobSpec, status: status.optional() });

export type RayJob = z.infer<typeof schema>;
export const RayJob = defineKind({
  group: "ray.io",
  version: "v1",
  kind: "RayJob",
  plural: "rayjobs",
  schema,
  crd: {
    categories: ["all"],
    olderVersions: [{ name: "v1alpha1" }],
    columns: [
      { name: "job status", type: "string", jsonPath: ".status.jobStatus" },
      { name: "deployment status", type: "string", jsonPath: ".status.jobDeploymentStatus" },
      { name: "ray cluster name", type: "string", jsonPath: ".status.rayClusterName" },
      { name: "start time", type: "string", jsonPath: ".status.startTime" },
      { name: "end time", type: "string", jsonPath: ".status.endTime" },
      { name: "age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "reason", type: "string", jsonPath: ".status.lifecycle.reason", priority: 1 },
    ],
  },
});
