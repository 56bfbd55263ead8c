import { z } from "zod";
import { dateTime, int32, keyedBy, rules } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope, stringMap } from "../object.ts";
import { measured } from "./measured.ts";
import { podShape } from "./shape.ts";

/** The most pods in one claim. Each has an entry in its status, which must stay within what the API server stores. */
export const MOST_MEMBERS = 4096;
export const MOST_GROUPS = 256;

/** `Released` lies between an eviction and the queue: it holds nothing, and its owner has yet to notice. */
export type ClaimPhase = "Queued" | "Admitted" | "Evicting" | "Released";

const pods = int32.min(0).max(MOST_MEMBERS);

const group = z.object({
  name: z.string(),
  count: pods.describe("Pods wanted."),
  minCount: pods.optional().describe("Pods that must fit before any starts. All of them, unless given."),
  step: pods.min(1).optional().describe("Set if pods join and leave a running gang, this many at a time."),
  shape: podShape.describe("All that decides where a pod fits, as admission leaves the pod."),
  template: z.string().optional().describe("The digest of the template's own shape, if admission changes it."),
  labels: stringMap.optional().describe("Its pods' labels, which affinities and spread constraints select by."),
});
export type ClaimGroup = z.infer<typeof group>;

const grace = int32.optional().describe("The longest that a pod may take to stop, in seconds.");

export const claimMember = z.object({
  id: z.string(),
  group: z.string(),
  shape: z.string().describe("A key of status.shapes."),
  gpus: z.number().optional(),
  node: z.string().optional().describe("Absent where kube-scheduler chooses."),
  cards: z.array(z.string()).optional().describe("Its cards, by the names of their GPUDevices."),
  pod: z
    .object({ name: z.string(), uid: z.string(), since: dateTime })
    .optional()
    .describe("The pod that fills it, or did so last."),
  lost: z.boolean().optional().describe("Its pod could not start there. It is booked anew once that pod is gone."),
  evicted: z
    .object({ at: dateTime, graceSeconds: grace })
    .optional()
    .describe("It was taken from an elastic group, and ends with its pod."),
  cappedGraceSeconds: int32
    .optional()
    .describe("The grace period to delete its pod with. Set by a preemption, if the pod's own is longer."),
});
export type ClaimMember = z.infer<typeof claimMember>;

const status = z.object({
  lifecycle: lifecycle.optional(),
  granted: z.record(z.string(), int32).optional().describe("How many pods each group may have."),
  members: z.array(claimMember).optional().describe("One booked place for each pod."),
  packedMembers: z.string().optional().describe("In place of members past 768 KiB: their JSON, gzipped, in base64."),
  observed: z
    .record(z.string(), z.object({ shape: podShape, labels: stringMap.optional() }))
    .optional()
    .describe("By the digest of a group's shape, what its real pods were like, if that differs."),
  leftToScheduler: z.string().optional().describe("Why it was admitted on quota alone, in a queue that chooses nodes."),
  shrink: z
    .object({
      message: z.string(),
      for: z.string().optional(),
      pods: z.array(z.string()).optional().describe("The UIDs of the pods that have yet to stop for it."),
    })
    .optional()
    .describe("The latest preemption that took only pods that the gang can run without."),
  requeuedAt: dateTime.optional().describe("When it last went to the back of its queue, at a time limit."),
  promisedRunSeconds: int32
    .optional()
    .describe("The time limit by which it was given cards that are held for another."),
  failedStarts: int32.optional().describe("Rollbacks since it last started."),
  shapes: z.record(z.string(), podShape).optional().describe("The shapes that the members were booked for."),
  started: z.array(z.string()).optional().describe("The groups whose pods have all reached their nodes once."),
  shortSince: dateTime.optional().describe("Since when it has had fewer members than it was granted."),
  idleSince: dateTime.optional().describe("Since when it has had members of which no pod has filled any."),
  eviction: z
    .object({
      count: int32,
      reason: z.string(),
      message: z.string(),
      for: z.string().optional().describe("The UID of the claim that the cards go to."),
      retryAt: dateTime.optional(),
      graceSeconds: grace,
      moved: z.boolean().optional().describe("It made way for a larger gang, and there is room for it elsewhere."),
    })
    .optional()
    .describe("The latest preemption or rollback."),
  avoid: z.array(z.string()).optional().describe("Nodes on which its pods did not start. They are tried last."),
  growsAt: dateTime.optional().describe("When it may grow again, after pods that joined it could not start."),
  measured: measured
    .extend({ idleSince: dateTime.optional().describe("Since when all of its cards have done nothing.") })
    .optional()
    .describe(
      "Its cards' mean utilisation and total memory. Absent without an exporter, but for a Ray cluster's idleSince.",
    ),
  voided: int32.optional().describe("Raised to make sure that an unfinished admission can never be committed."),
});
export type ClaimStatus = z.infer<typeof status>;

const plainWorkload = z.object({
  kind: z.string().describe("Job, Deployment, StatefulSet, PodGroup or Pod."),
  name: z.string(),
  revision: z.string().optional().describe("Of a Deployment's pod, the hash of its template."),
});
export type PlainWorkloadRef = z.infer<typeof plainWorkload>;

const terms = z.object({
  user: z.string().optional().describe("Who submitted it. The users of a queue take turns."),
  priorityClassName: z.string().optional().describe("In place of its pods' own."),
  maxRunSeconds: int32.min(1).optional().describe("Its own time limit."),
  requeues: z.boolean().optional().describe("At a time limit it is queued again, and does not fail."),
  movable: z.boolean().optional().describe("It may be restarted elsewhere, to make room for a larger gang."),
  avoid: z.array(z.string()).optional().describe("Nodes on which it has failed. They are tried last."),
});
export type QueueTerms = z.infer<typeof terms>;

const schema = z
  .object({
    ...envelope,
    spec: z.object({
      gang: z
        .string()
        .max(63)
        .describe("The value of its pods' remuda.dev/gang label.")
        .meta(rules({ rule: "self == oldSelf", message: "cannot be changed" })),
      groups: z.array(group).max(MOST_GROUPS).meta(keyedBy("name")),
      partial: z.boolean().optional().describe("The workload also has pods that began without a booking."),
      terms: terms.optional().describe("What the workload's labels and annotations ask of its queue."),
      workload: plainWorkload.optional().describe("Whose pods these are, if the webhook gated them."),
      problem: z
        .object({ reason: z.string(), message: z.string() })
        .optional()
        .describe("Why a plain workload cannot be admitted yet, as when some of its pods have yet to be made."),
      evictionsSeen: int32.optional().describe("The last status.eviction.count that the owner has acted on."),
    }),
    status: status.optional(),
  })
  .describe("The pods of one workload that must start together, and the cards booked for them. Remuda writes it.");

export type GpuClaim = z.infer<typeof schema>;
export const GpuClaim = defineKind({
  group: "remuda.dev",
  version: "v1alpha1",
  kind: "GpuClaim",
  plural: "gpuclaims",
  schema,
  crd: {
    columns: [
      { name: "Queue", type: "string", jsonPath: ".status.lifecycle.queue" },
      { name: "Phase", type: "string", jsonPath: ".status.lifecycle.phase" },
      { name: "GPUs", type: "number", jsonPath: ".status.lifecycle.gpus" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      { name: "Message", type: "string", jsonPath: ".status.lifecycle.message" },
    ],
  },
});
