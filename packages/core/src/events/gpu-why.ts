import { z } from "zod";
import type { Question } from "./rpc.ts";

const request = z.object({ namespace: z.string(), name: z.string().describe("The GpuClaim's name.") });

const reply = z.object({
  phase: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  position: z.number().optional().describe("Its place among the waiting claims of its queue, from 1."),
  waiting: z.number().describe("How many claims wait in that queue."),
  queue: z
    .object({ name: z.string(), used: z.number(), guaranteed: z.number(), limit: z.number().optional() })
    .optional(),
  groups: z.array(
    z.object({
      name: z.string(),
      count: z.number(),
      granted: z.number(),
      gpusPerPod: z.number(),
      bestNode: z
        .object({ name: z.string(), freeGpus: z.number(), freeCpu: z.number(), freeMemoryMiB: z.number() })
        .optional()
        .describe("Of the nodes that the group may use, the one with the most cards free."),
      cordoned: z.array(z.string()).optional().describe("Up to ten cordoned nodes on which a pod would otherwise fit."),
    }),
  ),
});
export type GpuWhy = z.infer<typeof reply>;

export const gpuWhy: Question<z.infer<typeof request>, GpuWhy> = {
  subject: "remuda.rpc.gpu.why",
  summary: "Why a GpuClaim waits, with its place in the queue and what the best node has free.",
  request,
  reply,
};
