import { z } from "zod";
import type { Question } from "./rpc.ts";

const request = z.object({ namespace: z.string().optional().describe("Without it, every namespace.") });

const estimate = z.object({
  namespace: z.string(),
  claim: z.string(),
  workload: z.string().describe("The claim's workload, as `<kind>/<name>` in lower case."),
  position: z.number().optional().describe("Its place among the waiting claims of its queue, from 1."),
  startsAt: z.string().optional().describe("When it is expected to be admitted."),
  unknown: z.string().optional().describe("Why that cannot be told."),
});
export type StartEstimate = z.infer<typeof estimate>;

const reply = z.object({ estimates: z.array(estimate).describe("For the first 2,500 waiting claims.") });

export const gpuEstimates: Question<z.infer<typeof request>, z.infer<typeof reply>> = {
  subject: "remuda.rpc.gpu.estimates",
  summary: "When each waiting GpuClaim is expected to start.",
  request,
  reply,
};
