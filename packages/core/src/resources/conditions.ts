import { z } from "zod";
import { dateTime, int64, keyedBy } from "./fields.ts";
import { timestamp } from "./object.ts";

export const condition = z.object({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: dateTime,
  observedGeneration: int64.optional(),
});
export type Condition = z.infer<typeof condition>;

export const conditions = z.array(condition).meta(keyedBy("type"));

export interface ConditionUpdate {
  type: string;
  status: boolean;
  reason: string;
  message?: string;
}

const LONGEST_MESSAGE = 2000;

/** Keeps a message from outside (an API error, a traceback) to a size that suits a status or an event. */
export function clip(message: string): string {
  if (message.length <= LONGEST_MESSAGE) return message;
  const half = LONGEST_MESSAGE / 2 - 3;
  return `${message.slice(0, half)} ... ${message.slice(-half)}`.replace(/\p{Surrogate}/gu, "");
}

export function findCondition<C extends { type: string }>(all: readonly C[] | undefined, type: string): C | undefined {
  return all?.find((candidate) => candidate.type === type);
}

export function isTrue(all: readonly { type: string; status: string }[] | undefined, type: string): boolean {
  return findCondition(all, type)?.status === "True";
}

/** Sets one condition in place. Its transition time moves only when its status does. */
export function setCondition(all: readonly Condition[] | undefined, update: ConditionUpdate, now: Date): Condition[] {
  const before = findCondition(all, update.type);
  const status = update.status ? "True" : "False";
  const after: Condition = {
    type: update.type,
    status,
    reason: update.reason,
    message: clip(update.message ?? ""),
    lastTransitionTime: before?.status === status ? before.lastTransitionTime : timestamp(now),
  };
  return before ? (all ?? []).map((each) => (each === before ? after : each)) : [...(all ?? []), after];
}

export function setConditions(
  all: readonly Condition[] | undefined,
  updates: readonly ConditionUpdate[],
  now: Date,
): Condition[] {
  return updates.reduce((conditions, update) => setCondition(conditions, update, now), [...(all ?? [])]);
}

export function removeCondition<C extends { type: string }>(all: readonly C[] | undefined, type: string): C[] {
  return (all ?? []).filter((candidate) => candidate.type !== type);
}
