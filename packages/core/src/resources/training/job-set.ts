import { z } from "zod";
import { conditions } from "../conditions.ts";
import { int32, rules } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";
import { byName, immutable } from "./fields.ts";
import { jobSetSpec } from "./job-set-spec.ts";
import { jobCounts, runStatus } from "./run-status.ts";

/** A JobSet whose `spec.managedBy` is set to anything else is not Remuda's to run. */
export const JOB_SET_CONTROLLER = "jobset.sigs.k8s.io/jobset-controller";

// The defaults are those that JobSet's webhook would store, so that its operator can take a JobSet back.
// A Go client's update drops zero values and adds empty ones, so only plain values can be held immutable.

const { shape } = jobSetSpec;
const entry = shape.replicatedJobs.unwrap().element;

const podTemplate = z.looseObject({
  spec: z.looseObject({ restartPolicy: z.string().default("OnFailure") }).optional(),
});
const jobSpec = z.looseObject({ completionMode: z.string().default("Indexed"), template: podTemplate.optional() });

const replicatedJob = entry.extend({
  replicas: int32.default(1).meta(rules(immutable)).describe("How many Jobs to make from the template."),
  template: entry.shape.template.extend({ spec: jobSpec.optional() }).describe("A Job template."),
});

const network = shape.network.unwrap().extend({
  enableDNSHostnames: z.boolean().default(true),
  publishNotReadyAddresses: z.boolean().default(true),
});

const spec = jobSetSpec
  .extend({
    replicatedJobs: byName(replicatedJob, 1000)
      .meta(rules({ rule: "self.map(r, r.name) == oldSelf.map(r, r.name)", message: "cannot gain or lose entries" }))
      .optional(),
    network: network.default({ enableDNSHostnames: true, publishNotReadyAddresses: true }),
    successPolicy: shape.successPolicy.unwrap().default({ operator: "All" }),
    startupPolicy: shape.startupPolicy.unwrap().default({ startupPolicyOrder: "AnyOrder" }),
    ttlSecondsAfterFinished: int32.meta({ minimum: 0 }).optional().describe("Deletes the JobSet once it has ended."),
    suspend: z.boolean().optional().describe("Suspends every unfinished Job."),
  })
  .meta(
    rules({
      rule: "has(self.managedBy) ? has(oldSelf.managedBy) && self.managedBy == oldSelf.managedBy : !has(oldSelf.managedBy)",
      message: "cannot be changed",
      fieldPath: ".managedBy",
    }),
  );

const status = runStatus.extend({
  terminalState: z.string().optional().describe("Completed or Failed, once it has ended."),
  conditions: conditions.optional(),
  replicatedJobsStatus: byName(jobCounts).optional().describe("Counts of Jobs, not pods, for each replicated job."),
});
export type JobSetStatus = z.infer<typeof status>;

const schema = z.object({ ...envelope, spec, status: status.optional() });

export type JobSet = z.infer<typeof schema>;
export const JobSet = defineKind({
  group: "jobset.x-k8s.io",
  version: "v1alpha2",
  kind: "JobSet",
  plural: "jobsets",
  schema,
  crd: {
    columns: [
      { name: "TerminalState", type: "string", jsonPath: ".status.terminalState" },
      { name: "Restarts", type: "integer", jsonPath: ".status.restarts" },
      { name: "Completed", type: "string", jsonPath: '.status.conditions[?(@.type=="Completed")].status' },
      { name: "Suspended", type: "boolean", jsonPath: ".spec.suspend" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "State", type: "string", jsonPath: ".status.lifecycle.phase" },
      { name: "Reason", type: "string", jsonPath: ".status.lifecycle.reason" },
      { name: "Message", type: "string", jsonPath: ".status.lifecycle.message", priority: 1 },
    ],
  },
});
