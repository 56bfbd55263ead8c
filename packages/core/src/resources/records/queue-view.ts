import { z } from "zod";
import { int32 } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";

const waiter = z.object({
  position: int32.describe("Its place in the queue, from 1."),
  gpus: z.number(),
  claim: z.string().optional().describe("The name of its GpuClaim, if that is in this namespace."),
  workload: z.string().optional().describe("Its kind/name, if it is in this namespace."),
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
  used: z.number(),
  admitted: int32,
  waiting: int32,
  waitingGpus: z.number(),
  waiters: z.array(waiter).describe("Who waits, in order. Of a long queue, only the oldest and the newest are listed."),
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
