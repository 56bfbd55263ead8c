import { type Summary, withStarts, withViewedStarts } from "@remuda/client";
import { messageOf } from "@remuda/core/resources";
import type { Session } from "../session.ts";

/** The rows with their estimated starts. A user who has NATS gets the gpu service's latest. */
export async function estimated(
  session: Session,
  namespace: string | undefined,
  rows: readonly Summary[],
): Promise<Summary[]> {
  const without = (unknown: string): Summary[] =>
    rows.map((row) => (row.state === "Queued" ? { ...row, start: { unknown } } : row));
  try {
    if (!session.natsUrl) return await withViewedStarts(session.kube, namespace, rows);
    return await withStarts(await session.bus(), namespace, rows);
  } catch (error) {
    return without(messageOf(error));
  }
}

/** `in 3h`, `now` or `unknown`. */
export function startsIn({ start }: Pick<Summary, "start">, now = Date.now()): string | undefined {
  if (!start?.startsAt) return start && "unknown";
  const minutes = Math.round((Date.parse(start.startsAt) - now) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 120) return `in ${minutes}m`;
  return minutes < 2880 ? `in ${Math.round(minutes / 60)}h` : `in ${Math.round(minutes / 1440)}d`;
}
