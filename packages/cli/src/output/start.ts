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
