import { z } from "zod";
import { bareKind } from "../builtin/supporting.ts";
import { dateTime, int32 } from "../fields.ts";
import { defineKind, type Kind } from "../kind.ts";
import { envelope } from "../object.ts";

export const failureCause = z.enum([
  "Program",
  "OutOfMemory",
  "Image",
  "Hardware",
  "NodeLost",
  "Drain",
  "Preemption",
  "TimeLimit",
]);
export type FailureCause = z.infer<typeof failureCause>;

const rank = int32.optional();
const replica = z.string().describe("A pod's short name within its workload, such as node-2 or driver.");

const firstFailure = z.object({
  cause: failureCause,
  message: z.string().describe("It quotes no log, and so may stand in a status."),
  time: z.string().describe("In RFC 3339."),
  rank,
  replica: replica.optional(),
  pod: z.string().optional(),
  node: z.string().optional(),
  exitCode: int32.optional(),
  traceback: z.string().optional().describe("The end of its Python traceback."),
  secondary: z.boolean().optional().describe("It failed because a peer did, and no failure of that peer was found."),
});
export type FirstFailure = z.infer<typeof firstFailure>;

const keptLog = z.object({
  replica,
  rank,
  lines: z.array(z.string()).describe("Its last lines, each after its time and a space."),
});
export type KeptLog = z.infer<typeof keptLog>;

const spec = z.object({
  workload: z.object({ kind: z.string(), name: z.string() }),
  attempt: int32.describe("From 1."),
  recorded: dateTime,
  failure: firstFailure,
  logs: z.array(keptLog).describe("Of the ranks that failed first, and of the driver or rank 0."),
});

const schema = z
  .object({ ...envelope, spec })
  .describe("How one attempt of a workload failed, for those who may read the namespace's pod logs. Remuda writes it.");

export type AttemptRecord = z.infer<typeof schema>;
export const AttemptRecord = defineKind({
  group: "remuda.dev",
  version: "v1alpha1",
  kind: "AttemptRecord",
  plural: "attemptrecords",
  mirror: "none",
  schema,
  crd: {
    columns: [
      { name: "Workload", type: "string", jsonPath: ".spec.workload.name" },
      { name: "Attempt", type: "integer", jsonPath: ".spec.attempt" },
      { name: "Cause", type: "string", jsonPath: ".spec.failure.cause" },
      { name: "Replica", type: "string", jsonPath: ".spec.failure.replica" },
      { name: "Node", type: "string", jsonPath: ".spec.failure.node" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});

/** The same objects as the mirror has them, with no line of any log. */
export const AttemptRecordMetadata: Kind = bareKind(
  "remuda.dev/v1alpha1",
  "AttemptRecord",
  "attemptrecords",
  "metadata",
);

/** A label on an AttemptRecord: the UID of its workload. */
export const WORKLOAD_UID = "remuda.dev/workload-uid";
/** An annotation on an AttemptRecord whose failure its node may have caused: the JSON of a `NodeFailure`. */
export const NODE_FAILURE = "remuda.dev/node-failure";
/** An annotation on the pods of a TrainJob, JobSet or AITrainingJob: the attempt that they were made for, from 1. */
export const ATTEMPT_NUMBER = "remuda.dev/attempt-number";

export const nodeFailure = z.object({
  node: z.string(),
  /** How many nodes the attempt ran on. */
  nodes: z.number(),
  rank: z.number().optional(),
  /** As `namespace/kind/name`. */
  workload: z.string(),
  /** Its submitter, or else its namespace. */
  user: z.string(),
  cause: failureCause,
});
export type NodeFailure = z.infer<typeof nodeFailure>;
