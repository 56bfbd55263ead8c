import {
  addUp,
  columnsOf,
  type Prices,
  readPrice,
  readTime,
  readUsageKey,
  readZone,
  type UsageKey,
  type UsageQuery,
  type UsageRow,
} from "@remuda/client";
import { parseDuration } from "@remuda/core/resources";
import { z } from "zod";
import { inField, invalidFields } from "../failure.ts";
import { periodsAround } from "./periods.ts";
import { type Context, scope, type View } from "./view.ts";

/** The flags of `remuda usage`. */
export const usageParams = scope.extend({
  since: z.string().default("7d"),
  from: z.string().optional(),
  until: z.string().optional(),
  zone: z.string().default("UTC"),
  by: z.array(z.string()).min(1).max(4),
  /** As `H100=4.20, default=1`. They add to the console's own. */
  prices: z.string().max(1000).default(""),
});

export interface Usage {
  columns: UsageKey[];
  items: (UsageRow & { key: string })[];
  total: UsageRow | undefined;
  /** By day or, in a long period, by month. */
  overTime: UsageRow[];
  /** The one namespace that was read, if it was not all of them. */
  namespace: string | undefined;
  /** When the records begin, if that is after the start of the period. */
  beginsAt: string | undefined;
  hasPrices: boolean;
}

const MOST_DAYS_MS = 92 * 86_400_000;

export const usage: View<typeof usageParams, Usage> = {
  params: usageParams,
  everyMs: 5000,
  async read(context, params) {
    const query = await queryOf(context, params);
    const { periods, knownSince, namespace } = await periodsAround(context, { ...query, namespace: params.namespace });
    const columns = columnsOf(query.by);
    const from = Math.max(query.from, knownSince?.getTime() ?? 0);
    return {
      columns,
      items: addUp(periods, query).map((row) => ({ ...row, key: JSON.stringify(columns.map((key) => row[key])) })),
      total: addUp(periods, { ...query, by: [] })[0],
      overTime: addUp(periods, { ...query, by: [query.until - from > MOST_DAYS_MS ? "month" : "day"] }),
      namespace,
      beginsAt: from > query.from ? knownSince?.toISOString() : undefined,
      hasPrices: query.prices !== undefined,
    };
  },
};

async function queryOf({ options }: Context, params: z.output<typeof usageParams>): Promise<UsageQuery> {
  const now = Math.floor(Date.now() / 1000) * 1000;
  const zone = await inField("zone", () => readZone(params.zone));
  const timeOf = (field: "from" | "until"): Promise<number | undefined> =>
    inField(field, () => (params[field] ? readTime(params[field], zone) : undefined));
  const seconds = parseDuration(params.since);
  if (seconds === undefined) throw invalidFields({ since: `"${params.since}" must be a duration such as 12h or 7d` });
  const until = Math.min((await timeOf("until")) ?? now, now);
  const from = (await timeOf("from")) ?? Math.max(until - seconds * 1000, 0);
  if (from >= until) throw invalidFields({ from: `must be before ${until < now ? "the end" : "now"}` });

  const by = await inField("by", () => params.by.map(readUsageKey));
  const typed = params.prices.split(",").map((each) => each.trim());
  const given = await inField("prices", () => typed.filter(Boolean).map(readPrice));
  const prices: Prices = new Map([...(options.prices ?? []), ...given]);
  return { from, until, zone, by, prices: prices.size > 0 ? prices : undefined };
}
