import { z } from "zod";
import { dateTime, int32 } from "../fields.ts";
import { lifecycle } from "../lifecycle.ts";

// The parts of status that a TrainJob and a JobSet share, as one engine runs both.

const count = int32.meta({ minimum: 0 });
const byJobIndex = z.array(int32).meta({ maxItems: 1024 });

/** How the Jobs of one replicated job stand. */
export const jobCounts = z.object({
  name: z.string(),
  ready: count,
  succeeded: count,
  failed: count,
  active: count,
  suspended: count,
  jobRestarts: byJobIndex.optional().describe("By Job index, how often a RestartJob action made that Job anew."),
  jobRestartsCountTowardsMax: byJobIndex.optional().describe("Those of them that count towards maxRestarts."),
});
export type JobCounts = z.infer<typeof jobCounts>;

export const runStatus = z.object({
  startTime: dateTime.optional().describe("When its first Job was started."),
  attempt: count.optional().describe("Rises whenever its Jobs are replaced together, as by a restart or a preemption."),
  restarts: count.optional().describe("Restarts of all Jobs by the failure policy."),
  restartsCountTowardsMax: count.optional().describe("Those of them that count towards maxRestarts."),
  currentInPlaceRestartAttempt: count.optional().describe("The in-place attempt that every pod has reached."),
  previousInPlaceRestartAttempt: count.optional().describe("Pods at this in-place attempt or below must restart."),
  inPlaceInterruptions: count.optional().describe("In-place attempts that a suspension or a preemption ended."),
  lastCrash: z
    .object({ job: z.string(), reason: z.string(), message: z.string() })
    .optional()
    .describe("How a container of this attempt last crashed. Kubernetes deletes its pod before the Job fails."),
  lifecycle: lifecycle.optional(),
});
export type RunStatus = z.infer<typeof runStatus>;
