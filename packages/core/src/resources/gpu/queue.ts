import { z } from "zod";
import { conditions } from "../conditions.ts";
import { int32, rules } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope } from "../object.ts";

/** Names one attempt to admit a claim. The attempt can be committed only while the claim is still at `version`. */
export const attempt = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  version: z.string().describe("The claim's resourceVersion when this was written."),
});
export type Attempt = z.infer<typeof attempt>;

const reservation = z.object({ claim: attempt, gpus: z.number() });
export type Reservation = z.infer<typeof reservation>;

const spec = z
  .object({
    namespaces: z
      .array(z.string().regex(/^(\*|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$/))
      .max(10_000)
      .describe('The namespaces that draw on it. "*" takes every one that no other queue names.'),
    guaranteed: z.number().min(0).optional().describe("Cards that it may take back from queues that have borrowed."),
    limit: z.number().min(0).optional().describe("The most cards it may hold, borrowing included."),
    placement: z
      .enum(["Remuda", "Scheduler"])
      .optional()
      .describe("Scheduler admits on quota alone and lets kube-scheduler choose, for node pools that scale from zero."),
    scaleUp: z
      .enum(["Auto", "ProvisioningRequest", "PlaceholderPods", "Never"])
      .optional()
      .describe(
        "How a waiting gang asks a node autoscaler for nodes. Auto, the default, goes by the APIs that are served.",
      ),
    startTimeoutSeconds: int32
      .min(1)
      .optional()
      .describe("How long pods may take to reach their nodes before a rollback: 120, or 900 under Scheduler."),
    maxGraceSeconds: int32
      .min(1)
      .optional()
      .describe("The longest that a preempted pod may take to stop, whatever its own grace period: 300 unless given."),
    otherQueues: z
      .enum(["IfInstalled", "Never"])
      .optional()
      .describe("Whether a workload that names another queueing system is left to it: IfInstalled unless given."),
  })
  .meta(
    rules({
      rule: "!has(self.limit) || !has(self.guaranteed) || self.guaranteed <= self.limit",
      message: "must not be above spec.limit",
      fieldPath: ".guaranteed",
    }),
  );

const status = z.object({
  used: z.number().optional().describe("Cards held; a share of a card counts as that share."),
  borrowed: z.number().optional().describe("The part of that above the guarantee."),
  admitted: int32.optional().describe("Claims that are admitted."),
  waiting: int32.optional().describe("Claims that wait."),
  waitingGpus: z.number().optional().describe("The cards that they wait for."),
  reservations: z.array(reservation).optional().describe("Written only by release 0.1.0, for admissions under way."),
  conditions: conditions.optional(),
});
export type QueueStatus = z.infer<typeof status>;

const schema = z
  .object({ ...envelope, spec, status: status.optional() })
  .describe("A GPU quota for some namespaces. Remuda books GPUs only in namespaces that a queue names.");

export type GpuQueue = z.infer<typeof schema>;
export const GpuQueue = defineKind({
  group: "remuda.dev",
  version: "v1alpha1",
  kind: "GpuQueue",
  plural: "gpuqueues",
  namespaced: false,
  schema,
  crd: {
    columns: [
      { name: "Guaranteed", type: "number", jsonPath: ".spec.guaranteed" },
      { name: "Limit", type: "number", jsonPath: ".spec.limit" },
      { name: "Used", type: "number", jsonPath: ".status.used" },
      { name: "Admitted", type: "integer", jsonPath: ".status.admitted" },
      { name: "Waiting", type: "integer", jsonPath: ".status.waiting" },
      { name: "Namespaces", type: "string", jsonPath: ".spec.namespaces", priority: 1 },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});

/** The queue that a namespace draws on. Of several that name it, the oldest has it. */
export function queueFor(namespace: string, queues: readonly GpuQueue[]): GpuQueue | undefined {
  const age = ({ metadata }: GpuQueue): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const oldestNaming = (name: string): GpuQueue | undefined =>
    queues.filter((queue) => queue.spec.namespaces.includes(name)).sort((a, b) => (age(a) < age(b) ? -1 : 1))[0];
  return oldestNaming(namespace) ?? oldestNaming("*");
}
