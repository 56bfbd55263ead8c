import { ask, type Bus, gpuEstimates } from "@remuda/core/events";
import { Kube } from "@remuda/core/kube";
import { QueueView } from "@remuda/core/resources";
import { listObjects } from "../reading.ts";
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

/** The same from the namespaces' QueueViews, which trail the gpu service by a few seconds and need no NATS. */
export async function withViewedStarts(
  kube: Kube,
  namespace: string | undefined,
  rows: readonly Summary[],
): Promise<Summary[]> {
  if (!rows.some(({ state }) => state === "Queued")) return [...rows];
  const views = await listObjects(kube, QueueView, { namespace });
  const waiters = new Map(
    views.flatMap(({ metadata, spec }) =>
      spec.waiters.toReversed().map((each) => [`${metadata.namespace}/${each.workload}`, each]),
    ),
  );
  return rows.map((row) => {
    if (row.state !== "Queued" || row.reason === "SweepLimit") return row;
    const own =
      waiters.get(`${row.namespace}/${label(row.kind, row.name)}`) ??
      (row.owner && waiters.get(`${row.namespace}/${row.owner}`));
    const { startsAt, unknown } = own || {
      startsAt: undefined,
      unknown: "its namespace's QueueView does not list it yet",
    };
    return { ...row, start: { startsAt, unknown } };
  });
}
