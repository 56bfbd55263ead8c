import { z } from "zod";
import { dateTime, int32 } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";

const waiter = z.object({
  position: int32.describe("Its place in the queue, from 1."),
  gpus: z.number(),
  claim: z.string().optional().describe("The name of its GpuClaim, if that is in this namespace."),
  workload: z.string().optional().describe("Its kind/name, if it is in this namespace."),
  startsAt: dateTime.optional().describe("When it is expected to start, to within five minutes."),
  unknown: z.string().optional().describe("Why that cannot be told, if it is in this namespace."),
});
export type Waiter = z.infer<typeof waiter>;

const pool = z.object({
  model: z.string().optional(),
  cards: int32.describe("The cards of each of these nodes."),
  free: int32.describe("Those of them that are healthy and unused, on a node that is not cordoned."),
  nodes: int32,
});
/** Nodes that have the same cards, and as many of them free. */
export type NodePool = z.infer<typeof pool>;

const spec = z.object({
  guaranteed: z.number(),
  limit: z.number().optional(),
  fairShare: z.number().optional().describe("The cards that it comes to hold if all busy queues want more."),
  used: z.number(),
  admitted: int32,
  waiting: int32,
  waitingGpus: z.number(),
  waiters: z
    .array(waiter)
    .describe("Who waits, in order. Of a long queue, only the first 100, the last, and 500 of this namespace's."),
  pools: z.array(pool).describe("The cluster's nodes that have GPUs."),
});

const schema = z
  .object({ ...envelope, spec })
  .describe("A GpuQueue as one of its namespaces may see it: other namespaces' work is only sizes. Remuda writes it.");

export type QueueView = z.infer<typeof schema>;
export const QueueView = defineKind({
  group: "remuda.dev",
  version: "v1alpha1",
  kind: "QueueView",
  plural: "queueviews",
  mirror: "none",
  schema,
  crd: {
    columns: [
      { name: "Guaranteed", type: "number", jsonPath: ".spec.guaranteed" },
      { name: "Limit", type: "number", jsonPath: ".spec.limit" },
      { name: "Used", type: "number", jsonPath: ".spec.used" },
      { name: "Waiting", type: "integer", jsonPath: ".spec.waiting" },
    ],
  },
});
