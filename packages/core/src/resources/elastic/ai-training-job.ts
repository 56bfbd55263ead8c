import { z } from "zod";
import { dateTime, int32, int64, intOrString, openObject, rules } from "../fields.ts";
import { defineKind, type Rule } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope } from "../object.ts";

/** The phases that a job never leaves. */
export const AITJ_ENDINGS = ["Succeed", "Failed", "Timeout", "Preempted", "NodeFail"] as const;

const endingPolicy = z.enum(["All", "Any", "Rank0", "None"]);
const count = int32.min(0);

/** A rule about a role's size that lets a stored role through for as long as its numbers are left alone. */
function sizeRule(rule: string, fieldPath: string, message: string): Rule {
  // The API server puts no bound on the cost of comparing two optionals, so each is unwrapped first.
  const untouched = ["replicas", "minReplicas", "maxReplicas"]
    .map((field) => `?${field}.orValue(-1)`)
    .concat("?edlPolicy.orValue('') == 'Manual'")
    .map((value) => `(oldSelf.value().${value}) == (self.${value})`);
  return {
    rule: `${rule} || (oldSelf.hasValue() && ${untouched.join(" && ")})`,
    optionalOldSelf: true,
    fieldPath,
    message,
  };
}

const role = z
  .object({
    template: openObject.optional().describe("The pod template. Its `restartPolicy` always becomes Never."),
    replicas: count.optional().describe("How many pods the role has. 1 unless given."),
    minReplicas: count.optional().describe("The fewest pods of an elastic role."),
    maxReplicas: count.optional().describe("The most pods of an elastic role."),
    edlPolicy: z
      .enum(["Never", "Manual", "Auto"])
      .optional()
      .describe("Manual follows edits of `replicas`; Auto follows the free GPUs of a GpuQueue. Never unless given."),
    restartPolicy: z
      .enum(["Never", "OnFailure", "ExitCode", "OnNodeFail", "OnNodeFailWithExitCode", "Always"])
      .optional()
      .describe("Which failures cause a restart. Never unless given."),
    restartScope: z
      .enum(["All", "Replica", "Pod"])
      .optional()
      .describe("What a restart replaces: every pod, this role's pods, or the one that failed. All unless given."),
    restartLimit: count.optional().describe("How often the role may restart. Without it, there is no limit."),
    completePolicy: endingPolicy.optional().describe("Whose success completes the role. All unless given."),
    failPolicy: endingPolicy.optional().describe("Whose failure fails the role. Any unless given."),
  })
  .meta(
    rules(
      sizeRule(
        "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",
        ".minReplicas",
        "must not be above maxReplicas",
      ),
      sizeRule(
        "self.?edlPolicy.orValue('') != 'Manual' || !has(self.replicas) || " +
          "(self.replicas >= self.?minReplicas.orValue(0) && self.replicas <= self.?maxReplicas.orValue(self.replicas))",
        ".replicas",
        "must be from minReplicas to maxReplicas under edlPolicy Manual",
      ),
    ),
  );

const spec = z.object({
  replicaSpecs: z.record(z.string(), role).meta({ maxProperties: 64 }).describe("The job's roles, by name."),
  completePolicy: endingPolicy.optional().describe("All or Any: how many roles must complete. All unless given."),
  failPolicy: endingPolicy.optional().describe("All or Any: how many roles must fail. Any unless given."),
  restartingExitCode: intOrString.optional().describe("The exit codes that are worth a restart, such as `137,128`."),
  cleanPodPolicy: z
    .enum(["All", "None"])
    .optional()
    .describe("None keeps pods and Services after Succeed or Failed. All unless given."),
  timeLimit: int64.min(0).optional().describe("Seconds that the job may last once all its pods have started."),
  schedulerName: z.string().optional().describe("Overrides the scheduler of every template."),
  priority: intOrString.optional().describe("The value of the pods' `priority` label."),
  faultTolerant: z.boolean().optional().describe("Accepted, and has no effect."),
  frameworkType: z.string().optional().describe("Accepted, and has no effect."),
});

const pastPhase = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastProbeTime: dateTime.optional(),
  lastTransitionTime: dateTime.optional(),
});

const tally = int32.optional();
const podCounts = z.object({
  pending: tally,
  scheduled: tally,
  active: tally,
  succeeded: tally,
  restarting: tally,
  failed: tally,
});

const roleRecord = z.object({
  replicas: int32.describe("The size that the peer lists give the role."),
  attempt: int32.describe("Pods from before this attempt are replaced."),
  succeeded: z.array(int32).optional().describe("Indexes that do not run again, even if their pods are removed."),
  failed: z.array(int32).optional().describe("Indexes that failed and were not restarted."),
  lost: z.array(int32).optional().describe("Indexes whose nodes failed, and that were not restarted."),
});

const cause = { reason: z.string(), message: z.string() };

const status = z.object({
  phase: z.string().optional(),
  conditions: z.array(pastPhase).optional().describe("The latest phases, oldest first. Only the last is True."),
  replicaStatuses: z.record(z.string(), podCounts).optional(),
  RestartCount: z.record(z.string(), int32).optional().describe("The restarts that count toward `restartLimit`."),
  RestartReplicaName: z.string().optional().describe("The role whose failure the present restart answers."),
  startTime: dateTime.optional(),
  startRunningTime: dateTime.optional().describe("When all pods had first started. `timeLimit` counts from here."),
  endTime: dateTime.optional(),
  lastReconcileTime: dateTime.optional().describe("Never set."),
  roles: z.record(z.string(), roleRecord).optional(),
  resizeTime: dateTime.optional().describe("When the pods last restarted for a change of size."),
  restart: z
    .object({ ...cause, pods: z.array(z.string()).optional().describe("The UIDs of pods that are replaced singly.") })
    .optional()
    .describe("Present until the pods that a restart replaces are gone."),
  backoff: z
    .object({ restarts: int32, lastTime: dateTime })
    .optional()
    .describe("Restarts in quick succession, which slow the next one down."),
  ending: z
    .object({ phase: z.enum(AITJ_ENDINGS), ...cause })
    .optional()
    .describe("How the job ends, from the moment that is decided."),
  lifecycle: lifecycle.optional(),
});

const schema = z.object({ ...envelope, spec, status: status.optional() });

export type AITrainingJob = z.infer<typeof schema>;
export type AITrainingJobRole = z.infer<typeof role>;
export type AITrainingJobRoleRecord = z.infer<typeof roleRecord>;
export type AITrainingJobStatus = z.infer<typeof status>;

export const AITrainingJob = defineKind({
  group: "elasticdeeplearning.ai",
  version: "v1",
  kind: "AITrainingJob",
  plural: "aitrainingjobs",
  schema,
  crd: {
    shortNames: ["aitj"],
    columns: [
      { name: "Phase", type: "string", jsonPath: ".status.phase" },
      { name: "Reason", type: "string", jsonPath: ".status.lifecycle.reason" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "Message", type: "string", jsonPath: ".status.lifecycle.message", priority: 1 },
    ],
  },
});
