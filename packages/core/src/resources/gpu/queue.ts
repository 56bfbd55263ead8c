import { z } from "zod";
import { conditions } from "../conditions.ts";
import { dateTime, int32, keyedBy, rules } from "../fields.ts";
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

const withinLimit = rules({
  rule: "!has(self.limit) || !has(self.guaranteed) || self.guaranteed <= self.limit",
  message: "must not be above spec.limit",
  fieldPath: ".guaranteed",
});

const modelQuota = z
  .object({
    model: z.string().min(1).max(63).describe("Whole words of a card's model, in any case: A10 is not A100."),
    guaranteed: z.number().min(0).optional(),
    limit: z.number().min(0).optional(),
  })
  .meta(
    rules({
      rule: "!has(self.limit) || !has(self.guaranteed) || self.guaranteed <= self.limit",
      message: "must not be above the model's limit",
      fieldPath: ".guaranteed",
    }),
  );

const spec = z
  .object({
    namespaces: z
      .array(z.string().regex(/^(\*|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$/))
      .max(10_000)
      .default([])
      .describe('The namespaces that draw on it. "*" takes every one that no other queue names.'),
    guaranteed: z.number().min(0).optional().describe("Cards that it may take back from queues that have borrowed."),
    limit: z.number().min(0).optional().describe("The most cards it may hold, borrowing included."),
    models: z
      .array(modelQuota)
      .max(64)
      .meta(keyedBy("model"))
      .optional()
      .describe("Quotas for some models, beside the total."),
    parent: z
      .string()
      .optional()
      .describe("The GpuQueue whose limit binds this one, and whose spare cards it has first."),
    weight: z.number().min(0).optional().describe("Its part of the spare cards, against its siblings: 1 unless given."),
    order: z
      .enum(["OldestFirst", "ShortestFirst"])
      .optional()
      .describe(
        "Which of a user's workloads of one priority goes first. ShortestFirst goes by time limits, with ageing.",
      ),
    minRunSeconds: int32.min(0).optional().describe("How long a gang runs before it may be preempted."),
    maxRunSeconds: int32.min(1).optional().describe("The longest that a workload may run, from its admission."),
    idle: z
      .object({
        seconds: int32.min(1).describe("How long all of a workload's cards may do nothing."),
        action: z.enum(["Warn", "Suspend"]).optional().describe("Warn unless given."),
        exempt: z
          .array(z.string().regex(/^[^/]+\/[^/]+\/[^/]+$/))
          .max(1000)
          .optional()
          .describe("Workloads to leave alone, as namespace/kind/name. Any part may be *."),
      })
      .optional()
      .describe("What to do about workloads that hold cards and do not use them."),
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
    runtimeClassName: z
      .string()
      .max(253)
      .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/)
      .optional()
      .describe(
        "For its pods that ask for NVIDIA cards and name none, where NVIDIA's runtime is not the nodes' default.",
      ),
    otherQueues: z
      .enum(["IfInstalled", "Never"])
      .optional()
      .describe("Whether a workload that names another queueing system is left to it: IfInstalled unless given."),
  })
  .meta(withinLimit);

const decayedUse = z.object({
  at: dateTime,
  gpuSeconds: z.number().describe("The use up to then, with older use counting for less."),
  gpus: z.number().describe("The cards held since."),
});
export type DecayedUse = z.infer<typeof decayedUse>;

const pastRun = z.object({
  seconds: z.number(),
  limitSeconds: z.number().optional(),
  gpus: z.number(),
  user: z.string(),
});
export type PastRun = z.infer<typeof pastRun>;

const history = z.object({
  borrowed: decayedUse.optional().describe("Its use above its guarantee."),
  users: z.array(decayedUse.extend({ name: z.string() })).optional(),
  runs: z.array(pastRun).optional().describe("The workloads that ended last."),
});
export type QueueHistory = z.infer<typeof history>;

const status = z.object({
  used: z.number().optional().describe("Cards held; a share of a card counts as that share."),
  borrowed: z.number().optional().describe("The part of that above the guarantee."),
  admitted: int32.optional().describe("Claims that are admitted."),
  waiting: int32.optional().describe("Claims that wait."),
  waitingGpus: z.number().optional().describe("The cards that they wait for."),
  heldNodes: z.array(z.string()).optional().describe("The nodes on which cards are held for those claims."),
  reservations: z.array(reservation).optional().describe("Written only by release 0.1.0, for admissions under way."),
  models: z.array(z.object({ model: z.string(), used: z.number() })).optional(),
  history: history.optional().describe("What fair shares and start estimates go by."),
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
      { name: "Parent", type: "string", jsonPath: ".spec.parent", priority: 1 },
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
