import { z } from "zod";
import { eventSubject } from "./subjects.ts";

/** The types of event that every workload kind shares. */
export const WORKLOAD_EVENTS = [
  "created",
  "queued",
  "admitted",
  "running",
  "restarted",
  "preempted",
  "suspended",
  "resumed",
  "succeeded",
  "failed",
  "deleted",
] as const;
export const DEVICE_EVENTS = ["added", "unhealthy", "healthy", "removed"] as const;
export const CLAIM_EVENTS = ["admitted", "preempted", "released"] as const;

export const EVENT_TYPES = [
  ...new Set([...WORKLOAD_EVENTS, ...DEVICE_EVENTS, ...CLAIM_EVENTS, "collected", "gap"] as const),
];
export type EventType = (typeof EVENT_TYPES)[number];

/** Fields are only ever added, so unknown ones pass through. */
export const eventData = z.looseObject({
  type: z.string().describe("The last token of the subject, such as `failed`."),
  kind: z.string().describe("The object's kind. In a `gap`, the kind that went unobserved."),
  namespace: z.string().optional().describe("Absent for a cluster-scoped object."),
  name: z.string().optional().describe("Absent only in a `gap`."),
  uid: z.string().optional().describe("Absent only in a `gap`."),
  owner: z
    .object({ kind: z.string(), name: z.string(), uid: z.string() })
    .optional()
    .describe("The object that controls it."),
  phase: z.string().optional().describe("The object's `status.lifecycle.phase`."),
  reason: z.string().optional().describe("One word for programs, such as `DeadlineExceeded`."),
  message: z.string().optional().describe("A sentence for people. It may quote a user's text."),
  queue: z.string().optional().describe("The GpuQueue that it draws on."),
  gpus: z
    .number()
    .optional()
    .describe("Cards held or waited for, or freed by `collected`. A share counts as that share."),
  since: z.string().optional().describe("In a `gap`, when the unobserved stretch began, if that is known."),
});
export type EventData = z.infer<typeof eventData>;

/** A CloudEvents 1.0 object. */
export const remudaEvent = z.looseObject({
  specversion: z.literal("1.0"),
  id: z.string().describe("The same on every delivery of one occurrence. Deduplicate by it."),
  source: z.string().describe("`/remuda/<service>`"),
  type: z.string().startsWith("dev.remuda.").describe("`dev.remuda.<kind>.<type>`"),
  subject: z.string().optional().describe("`<namespace>/<name>`, or `<name>` for a cluster-scoped object."),
  time: z.iso.datetime(),
  datacontenttype: z.literal("application/json"),
  data: eventData,
});
export type RemudaEvent = z.infer<typeof remudaEvent>;

export interface Occurrence {
  id: string;
  /** The service that publishes it. */
  service: string;
  time: string;
  data: EventData & { type: EventType };
}

export function toEvent({ id, service, time, data }: Occurrence): RemudaEvent {
  return {
    specversion: "1.0",
    id,
    source: `/remuda/${service}`,
    type: `dev.remuda.${data.type === "gap" ? "watcher" : data.kind.toLowerCase()}.${data.type}`,
    subject: data.name && [data.namespace, data.name].filter(Boolean).join("/"),
    time,
    datacontenttype: "application/json",
    data,
  };
}

export function subjectOf({ data }: RemudaEvent): string {
  return data.type === "gap" ? eventSubject("watcher", {}, "gap") : eventSubject(data.kind, data, data.type);
}
