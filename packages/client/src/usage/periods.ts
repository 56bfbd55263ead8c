import { type Bus, history, Meter, type NamespacedPeriod } from "@remuda/core/events";
import { ignore, isForbidden, isNotFound, type Kube } from "@remuda/core/kube";
import {
  ClusterUsageRecord,
  type Kind,
  RECORD_FROM,
  RECORD_NAMESPACE,
  RECORD_UNTIL,
  UsageRecord,
} from "@remuda/core/resources";

export interface Periods {
  periods: NamespacedPeriod[];
  /** Nothing is known of the time before this. Undefined if nothing is known at all. */
  knownSince: Date | undefined;
  /** The one namespace that was read, if it was not all of them. */
  namespace: string | undefined;
  /** Whether changes were missed within the time asked for. */
  hasGap: boolean;
}

export interface Span {
  from: number;
  until: number;
  /** Undefined for every namespace. */
  namespace: string | undefined;
}

/** From the cluster's records. A user who may not read those gets the namespace that they named, or else `own`. */
export async function recordedPeriods(kube: Kube, span: Span, own: string): Promise<Periods> {
  const everywhere = await readRecords(kube, ClusterUsageRecord, span).catch(ignore(isForbidden));
  return everywhere ?? readRecords(kube, UsageRecord, { ...span, namespace: span.namespace ?? own });
}

async function readRecords(kube: Kube, kind: Kind<UsageRecord>, { from, until, namespace }: Span): Promise<Periods> {
  const client = kube.client(kind);
  const scope = namespace ? [`${RECORD_NAMESPACE}=${namespace}`] : [];
  const overlap = [
    `${RECORD_UNTIL}>${Math.max(Math.floor(from / 1000) - 1, 0)}`,
    `${RECORD_FROM}<${Math.ceil(until / 1000) + 1}`,
  ];
  const listing = client.list({ namespace, labelSelector: [...scope, ...overlap].join(","), pageSize: 100 });
  const records = (await listing.catch(ignore(isNotFound)))?.items ?? [];
  // Any record says when recording began.
  const any =
    records[0] ?? (await client.pages({ namespace, pageSize: 1 }).next().catch(ignore(isNotFound)))?.value?.items[0];
  const periods = records.flatMap(({ spec }) =>
    spec.periods.map((period) => ({ ...period, namespace: spec.namespace })),
  );
  return { periods, knownSince: any && new Date(any.spec.recordedSince), namespace, hasGap: false };
}

/** From the events on NATS, which begin at `knownSince`. They know of no user, label or model. */
export async function periodsFromEvents(bus: Bus, { from, namespace }: Span, knownSince: Date): Promise<Periods> {
  const meter = new Meter();
  // A period may have begun long before the time that is asked for.
  for await (const event of history(bus, { namespace })) meter.add(event);
  let hasGap = false;
  for await (const { data } of history(bus, { type: "gap", since: new Date(from) }))
    hasGap ||= data.kind !== "GPUDevice";
  return { periods: meter.read(), knownSince, namespace, hasGap };
}
