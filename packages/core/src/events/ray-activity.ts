import { z } from "zod";
import type { Question } from "./rpc.ts";

const request = z.object({ namespace: z.string(), name: z.string().describe("The RayCluster's name.") });

const reply = z.object({
  busy: z.boolean().describe("Whether it has a job, a driver or an actor."),
  lastJobEnded: z.number().optional().describe("In epoch milliseconds, by its head's clock."),
});
export type RayActivity = z.infer<typeof reply>;

export const rayActivity: Question<z.infer<typeof request>, RayActivity> = {
  subject: "remuda.rpc.ray.activity",
  summary: "Whether anything runs on a RayCluster.",
  request,
  reply,
};
