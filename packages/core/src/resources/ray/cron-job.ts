import { z } from "zod";
import { conditions } from "../conditions.ts";
import { dateTime, int32 } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";
import { rayJobSpec } from "./job.ts";

const spec = z.object({
  jobTemplate: rayJobSpec,
  schedule: z.string().describe("Five cron fields, a name such as @daily, or @every with a duration."),
  timeZone: z.string().min(1).optional().describe("Such as Europe/Paris. By default, that of the ray service."),
  suspend: z.boolean().optional().describe("Makes no more RayJobs. Those that exist go on."),
  concurrencyPolicy: z
    .enum(["Allow", "Forbid", "Replace"])
    .optional()
    .describe("While an earlier RayJob has not ended, Forbid waits for it and Replace deletes it. Allow by default."),
  successfulJobsHistoryLimit: int32.min(0).optional().describe("How many Complete RayJobs are kept; all by default."),
  failedJobsHistoryLimit: int32.min(0).optional().describe("How many Failed RayJobs are kept; all by default."),
});
export type RayCronJobSpec = z.infer<typeof spec>;

const status = z.object({ lastScheduleTime: dateTime.optional(), conditions: conditions.optional() });
export type RayCronJobStatus = z.infer<typeof status>;

const schema = z.object({ ...envelope, spec, status: status.optional() });

export type RayCronJob = z.infer<typeof schema>;
export const RayCronJob = defineKind({
  group: "ray.io",
  version: "v1",
  kind: "RayCronJob",
  plural: "raycronjobs",
  schema,
  crd: {
    categories: ["all"],
    columns: [
      { name: "schedule", type: "string", jsonPath: ".spec.schedule" },
      { name: "timezone", type: "string", jsonPath: ".spec.timeZone" },
      { name: "last schedule", type: "date", jsonPath: ".status.lastScheduleTime" },
      { name: "age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "suspend", type: "boolean", jsonPath: ".spec.suspend" },
    ],
  },
});
