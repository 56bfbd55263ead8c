import { z } from "zod";
import { builtinKind } from "../kind.ts";
import { envelope } from "../object.ts";
import { builtinConditions } from "./pod.ts";

const count = z.number().optional();

const schema = z.object({
  ...envelope,
  spec: z.object({
    suspend: z.boolean().optional(),
    parallelism: count,
    completions: count,
    activeDeadlineSeconds: count,
  }),
  status: z
    .object({
      active: count,
      ready: count,
      terminating: count,
      succeeded: count,
      failed: count,
      failedIndexes: z.string().optional(),
      startTime: z.string().optional(),
      completionTime: z.string().optional(),
      conditions: builtinConditions.optional(),
    })
    .optional(),
});

export type Job = z.infer<typeof schema>;
export const Job = builtinKind("batch/v1", "Job", "jobs", "trimmed", schema);
