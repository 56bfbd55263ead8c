import { z } from "zod";
import { dateTime, int32, keyedBy, rules } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { lifecycle } from "../lifecycle.ts";
import { envelope } from "../object.ts";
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
  shape: podShape,
});
export type ClaimGroup = z.infer<typeof group>;

const member = z.object({
  id: z.string(),
  group: z.string(),
  shape: z.string().describe("A key of status.shapes."),
  gpus: z.number().optional(),
  node: z.string().optional().describe("Absent where kube-scheduler chooses."),
  cards: z.array(z.string()).optional().describe("The GPUDevices that carry its holds."),
  pod: z
    .object({ name: z.string(), uid: z.string(), since: dateTime })
    .optional()
    .describe("The pod that fills it, or did so last."),
  lost: z.boolean().optional().describe("Its pod could not start there. It is booked anew once that pod is gone."),
});
export type ClaimMember = z.infer<typeof member>;

const status = z.object({
  lifecycle: lifecycle.optional(),
  granted: z.record(z.string(), int32).optional().describe("How many pods each group may have."),
  members: z.array(member).optional().describe("One booked place for each pod."),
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
    })
    .optional()
    .describe("The latest preemption or rollback."),
  avoid: z.array(z.string()).optional().describe("Nodes on which its pods did not start. They are tried last."),
  voided: int32.optional().describe("Raised to make sure that an unfinished admission can never be committed."),
});
export type ClaimStatus = z.infer<typeof status>;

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
