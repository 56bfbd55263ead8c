import { ask, type Bus, gpuEstimates } from "@remuda/core/events";
import { label } from "../workloads/kinds.ts";
import type { Summary } from "../workloads/summary.ts";

/** The rows, with when each that waits is expected to start. A RayJob or a RayService starts when its cluster among them does. */
export async function withStarts(
  bus: Bus,
  namespace: string | undefined,
  rows: readonly Summary[],
): Promise<Summary[]> {
  if (!rows.some(({ state }) => state === "Queued")) return [...rows];
  const { estimates } = await ask(bus, gpuEstimates, { namespace });
  const starts = new Map(estimates.toReversed().map((each) => [`${each.namespace}/${each.workload}`, each]));
  const keyOf = (row: Summary): string => `${row.namespace}/${label(row.kind, row.name)}`;
  for (const row of rows) {
    const own = starts.get(keyOf(row));
    if (own && row.owner) starts.set(`${row.namespace}/${row.owner}`, own);
  }
  return rows.map((row) => {
    const own = row.state === "Queued" ? starts.get(keyOf(row)) : undefined;
    return own ? { ...row, start: { startsAt: own.startsAt, unknown: own.unknown } } : row;
  });
}
