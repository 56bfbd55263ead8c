import type { NamespacedPeriod } from "@remuda/core/events";
import { type Activity } from "@remuda/core/resources";
import { DateTime } from "luxon";
import { label } from "../workloads/kinds.ts";
import { type Prices, priceOf } from "./prices.ts";

export const USAGE_KEYS = ["namespace", "queue", "workload", "user", "model", "activity", "day", "month"] as const;
export type UsageKey = (typeof USAGE_KEYS)[number] | `label:${string}`;

export interface UsageQuery {
  /** In epoch milliseconds. `until` is the first moment that does not count. */
  from: number;
  until: number;
  /** The time zone whose midnights divide days and months. */
  zone: string;
  by: readonly UsageKey[];
  prices?: Prices | undefined;
}

export type UsageRow = Partial<Record<UsageKey, string>> & {
  gpuHours: number;
  /** The hours of which it was recorded what the cards did. */
  split?: Record<Activity, number>;
  /** With prices: the cost of the hours that have one, and the hours that have none. */
  cost?: number;
  unpricedGpuHours?: number;
};

const HOUR_MS = 3_600_000;

export function readUsageKey(text: string): UsageKey {
  if (/^label:./.test(text)) return `label:${text.slice("label:".length)}`;
  const key = USAGE_KEYS.find((each) => each === text);
  if (!key) throw new Error(`"${text}" is not one of ${USAGE_KEYS.join(", ")} or label:KEY`);
  return key;
}

/** The keys that a row has. A workload's name means nothing without its namespace. */
export function columnsOf(by: readonly UsageKey[]): UsageKey[] {
  return [...new Set(by.flatMap((key): UsageKey[] => (key === "workload" ? ["namespace", key] : [key])))];
}

/** One row for each combination of keys: in order of time if that is a key, and then the most hours first. */
export function addUp(periods: Iterable<NamespacedPeriod>, query: UsageQuery): UsageRow[] {
  const { by, prices } = query;
  const columns = columnsOf(by);
  const unit = by.includes("day") ? "day" : by.includes("month") ? "month" : undefined;
  const calendar = unit && new Calendar(unit, query.zone);
  const rows = new Map<string, UsageRow>();

  for (const period of periods) {
    const price = prices && priceOf(prices, period.model);
    const end = Math.min(period.until ? Date.parse(period.until) : Infinity, query.until);
    for (let start = Math.max(Date.parse(period.from), query.from); start < end; ) {
      const { date, next } = calendar?.at(start) ?? { date: "", next: end };
      const keys = columns.map((key): [UsageKey, string | undefined] => [key, valueOf(key, period, date)]);
      const id = JSON.stringify(keys);
      const row = rows.get(id) ?? { ...Object.fromEntries(keys), gpuHours: 0 };
      const hours = (period.gpus * (Math.min(next, end) - start)) / HOUR_MS;
      row.gpuHours += hours;
      if (period.activity) (row.split ??= { starting: 0, working: 0, idle: 0, lost: 0 })[period.activity] += hours;
      if (price !== undefined) row.cost = (row.cost ?? 0) + hours * price;
      else if (prices) row.unpricedGpuHours = (row.unpricedGpuHours ?? 0) + hours;
      rows.set(id, row);
      start = next;
    }
  }
  const when = (row: UsageRow): string => row.day ?? row.month ?? "";
  return [...rows.values()].sort((a, b) => when(a).localeCompare(when(b)) || b.gpuHours - a.gpuHours);
}

function valueOf(key: UsageKey, period: NamespacedPeriod, date: string): string | undefined {
  switch (key) {
    case "namespace":
    case "queue":
    case "user":
    case "model":
    case "activity":
      return period[key];
    case "workload":
      return label(period.kind, period.name);
    case "day":
      return date;
    case "month":
      return date.slice(0, "2026-11".length);
    default:
      return new Map(Object.entries(period.labels ?? {})).get(key.slice("label:".length));
  }
}

/** Finds the day or month of a time. Asking a time zone is slow, so each is worked out once. */
class Calendar {
  private readonly known: { start: number; date: string; next: number }[] = [];

  constructor(
    private readonly unit: "day" | "month",
    private readonly zone: string,
  ) {}

  at(time: number): { date: string; next: number } {
    const found = this.known.findLast(({ start, next }) => start <= time && time < next);
    if (found) return found;
    const moment = DateTime.fromMillis(time, { zone: this.zone });
    const next = Math.max(moment.endOf(this.unit).toMillis(), time) + 1;
    const span = { start: moment.startOf(this.unit).toMillis(), date: moment.toISODate() ?? "", next };
    this.known.push(span);
    return span;
  }
}
