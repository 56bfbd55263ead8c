import { readFileSync } from "node:fs";
import {
  addUp,
  columnsOf,
  type Periods,
  type Prices,
  periodsFromEvents,
  readPrice,
  readPricesFile,
  readTime,
  readUsageKey,
  readZone,
  recordedPeriods,
  type Span,
  type TracedJob,
  traceOf,
  type UsageQuery,
  type UsageRow,
} from "@remuda/client";
import { ACTIVITIES, isRecord, messageOf, sumBy, timestamp } from "@remuda/core/resources";
import { historyStart, secondsAgo } from "../history.ts";
import { note, type Output, print } from "../output/print.ts";
import { type Column, csv, table } from "../output/table.ts";
import { rounded } from "../output/text.ts";
import { inFlag } from "../program/options.ts";
import type { Session } from "../session.ts";

interface Options extends Output {
  since: number;
  from?: string;
  until?: string;
  timeZone: string;
  by?: string[];
  price?: string[];
  prices?: string;
}

const TRACE_COLUMNS: Column<TracedJob>[] = [
  { title: "job", cell: (row) => row.job },
  { title: "team", cell: (row) => row.team },
  { title: "submit_seconds", cell: (row) => row.submitSeconds },
  { title: "duration_seconds", cell: (row) => row.durationSeconds },
  { title: "gpus", cell: (row) => row.gpus },
];

export async function usage(session: Session, options: Options): Promise<void> {
  const query = queryOf(options, Date.now());
  const { from, until, by, zone, prices } = query;
  const asked = session.options.allNamespaces ? undefined : session.options.namespace;
  const needsRecords =
    Boolean(prices) ||
    by.some((key) => key === "user" || key === "model" || key === "activity" || key.startsWith("label:"));
  const { periods, knownSince, namespace, hasGap } = await periodsOf(
    session,
    { from, until, namespace: asked },
    needsRecords,
  );
  const rows = addUp(periods, query);

  const short = !knownSince || knownSince.getTime() > from;
  const unpriced = sumBy(rows, (row) => row.unpricedGpuHours ?? 0);
  if (namespace !== asked) note(`This is namespace ${namespace} only, as you may not read the whole cluster's usage.`);
  if (!knownSince) note("No usage has been recorded. The gc service records it, from the first job that holds a GPU.");
  else if (short) note(`The history is shorter than the period: it begins at ${timestamp(knownSince)}.`);
  if (hasGap) note("The watcher missed changes during the period, so some hours may be wrong.");
  if (options.output === "trace") return console.log(csv(traceOf(periods, query), TRACE_COLUMNS));
  if (unpriced > 0)
    note(
      `${rounded(unpriced, 6)} GPU hours are of a model with no price, and are not in the cost. --by model shows which.`,
    );

  const columns = (digits: number, costDigits: number): Column<UsageRow>[] => [
    ...columnsOf(by).map((key): Column<UsageRow> => ({ title: key, cell: (row) => row[key] })),
    { title: "GPU hours", cell: (row) => rounded(row.gpuHours, digits) },
    ...ACTIVITIES.map(
      (activity): Column<UsageRow> => ({
        title: activity,
        cell: ({ split }) => split && rounded(split[activity], digits),
        when: options.output !== "csv" && !by.includes("activity") && rows.some(({ split }) => split),
      }),
    ),
    { title: "Cost", cell: ({ cost }) => cost && rounded(cost, costDigits), when: Boolean(prices) },
  ];
  const period = {
    from: timestamp(new Date(from)),
    until: timestamp(new Date(until)),
    timeZone: zone,
    historyBegins: knownSince && timestamp(knownSince),
  };
  print(options, { ...period, complete: !short && !hasGap, by: by.join(","), rows: rows.map(withoutNoise) }, () =>
    options.output === "csv" ? csv(rows, columns(6, 6)) : table(rows, columns(3, 2)),
  );
}

function withoutNoise(row: object): object {
  const clean = (value: unknown): unknown =>
    typeof value === "number" ? rounded(value, 6) : isRecord(value) ? withoutNoise(value) : value;
  return Object.fromEntries(Object.entries(row).map(([key, value]) => [key, clean(value)]));
}

function queryOf(options: Options, now: number): UsageQuery {
  const zone = inFlag("--time-zone", () => readZone(options.timeZone));
  const timeOf = (flag: string, text: string | undefined): number | undefined =>
    text === undefined ? undefined : inFlag(flag, () => readTime(text, zone));
  const until = Math.min(timeOf("--until", options.until) ?? now, now);
  const from = timeOf("--from", options.from) ?? secondsAgo(options.since, until).getTime();
  if (options.from && from >= until)
    throw new Error(
      `--from: ${options.from} must be before ${until < now ? "--until, which does not count itself" : "now"}`,
    );
  const keys = (options.by ?? ["namespace"]).flatMap((text) => text.split(","));
  return {
    from,
    until,
    zone,
    by: keys.map((key) => inFlag("--by", () => readUsageKey(key.trim()))),
    prices: pricesOf(options),
  };
}

function pricesOf({ price = [], prices: file }: Options): Prices | undefined {
  if (!file && price.length === 0) return undefined;
  const listed = file
    ? readPricesFile(
        file,
        inFlag("--prices", () => readFileSync(file, "utf8")),
      )
    : [];
  return new Map([...listed, ...price.map((text) => inFlag("--price", () => readPrice(text)))]);
}

/** The records that the gc service keeps. Where there are none to read, the events on NATS, if that is within reach. */
async function periodsOf(session: Session, span: Span, needsRecords: boolean): Promise<Periods> {
  const read = (): Promise<Periods> => recordedPeriods(session.kube, span, session.contextNamespace);
  if (!session.natsUrl) return read();
  const recorded = session.hasCluster
    ? await read().catch((error: unknown) => note(`Counting from NATS, without the records: ${messageOf(error)}`))
    : undefined;
  if (recorded?.knownSince && recorded.namespace === span.namespace) return recorded;
  if (needsRecords) note("This is counted from the events on NATS, which know of no user, label or model.");
  const bus = await session.bus();
  return periodsFromEvents(bus, span, await historyStart(bus));
}
