import { type Summary, withStarts } from "@remuda/client";
import { messageOf } from "@remuda/core/resources";
import type { Session } from "../session.ts";

/** The rows with their estimated starts. Only the gpu service has those, and it is asked over NATS. */
export async function estimated(
  session: Session,
  namespace: string | undefined,
  rows: readonly Summary[],
): Promise<Summary[]> {
  const without = (unknown: string): Summary[] =>
    rows.map((row) => (row.state === "Queued" ? { ...row, start: { unknown } } : row));
  if (!session.natsUrl) return without("estimates come over NATS, and NATS_URL is not set");
  try {
    return await withStarts(await session.bus(), namespace, rows);
  } catch (error) {
    return without(messageOf(error));
  }
}

/** `in 3h`, `now` or `unknown`. */
export function startsIn({ start }: Summary, now = Date.now()): string | undefined {
  if (!start?.startsAt) return start && "unknown";
  const minutes = Math.round((Date.parse(start.startsAt) - now) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 120) return `in ${minutes}m`;
  return minutes < 2880 ? `in ${Math.round(minutes / 60)}h` : `in ${Math.round(minutes / 1440)}d`;
}
