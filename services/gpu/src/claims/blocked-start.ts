import type { ClaimMember } from "@remuda/core/resources";
import type { PodSetState } from "./pod-set-state.ts";

export interface BlockedStart {
  /** The members whose pods have been blocked for the whole start timeout. */
  overdue: ClaimMember[];
  /** That of the first of them. */
  message: string | undefined;
  deadline: number;
}

export function checkBlocked({ members, blocked, timeoutMs, now }: PodSetState): BlockedStart {
  const waiting = members.flatMap((member) => {
    const blockage = member.lost ? undefined : blocked?.get(member.pod?.uid ?? "");
    return blockage ? { member, message: blockage.message, dueAt: blockage.since + timeoutMs } : [];
  });
  const overdue = waiting.filter(({ dueAt }) => dueAt <= now.getTime());
  const later = waiting.map(({ dueAt }) => dueAt).filter((time) => time > now.getTime());
  return { overdue: overdue.map(({ member }) => member), message: overdue[0]?.message, deadline: Math.min(...later) };
}
