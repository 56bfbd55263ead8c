import { z } from "zod";
import { dateTime } from "../fields.ts";
import { defineKind } from "../kind.ts";
import { envelope, stringMap } from "../object.ts";

/** What booked cards were doing. `lost` is the work of an attempt that then failed or was preempted. */
export const ACTIVITIES = ["starting", "working", "idle", "lost"] as const;
export type Activity = (typeof ACTIVITIES)[number];

const period = z.object({
  holder: z.string().describe("The UID of the GpuClaim, or of the owner of the pods that held the cards without one."),
  kind: z.string().describe("That of the outermost workload: a RayJob, and not its RayCluster."),
  name: z.string(),
  user: z.string().optional().describe("Who submitted the workload."),
  submitted: dateTime.optional().describe("When the workload was created."),
  labels: stringMap.optional().describe("The workload's labels, over those of its namespace."),
  queue: z.string().optional(),
  model: z.string().optional(),
  activity: z.enum(ACTIVITIES).optional(),
  gpus: z.number().describe("A share of a card counts as that share."),
  from: dateTime,
  until: dateTime.optional().describe("Absent while the cards are held."),
});
/** A stretch of time in which one workload held the same number of cards of one model. */
export type UsagePeriod = z.infer<typeof period>;

const spec = z.object({
  namespace: z.string().describe("Where the workloads ran."),
  recordedSince: dateTime.describe("When Remuda began to record usage in this cluster."),
  periods: z.array(period),
});
const schema = z.object({ ...envelope, spec });
export type UsageRecord = z.infer<typeof schema>;

const common = { group: "remuda.dev", version: "v1alpha1", mirror: "none", crd: {} } as const;

export const ClusterUsageRecord = defineKind({
  ...common,
  kind: "ClusterUsageRecord",
  plural: "clusterusagerecords",
  namespaced: false,
  schema: schema.describe("A page of one namespace's GPU usage. It outlives the namespace. Remuda writes it."),
});

export const UsageRecord = defineKind({
  ...common,
  kind: "UsageRecord",
  plural: "usagerecords",
  schema: schema.describe("A copy of a ClusterUsageRecord, for those who may read the namespace. Remuda writes it."),
});
