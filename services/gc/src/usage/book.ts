import {
  groupBy,
  hashJson,
  type ObjectMeta,
  oncePerObject,
  sumBy,
  timestamp,
  type UsagePeriod,
} from "@remuda/core/resources";
import type { Holding, Payer } from "./holdings.ts";
import { type Loss } from "./losses.ts";

export interface Page {
  number: number;
  periods: UsagePeriod[];
  /** That of its ClusterUsageRecord, once there is one. */
  stored: ObjectMeta | undefined;
  /** Which of its two objects lack a change. */
  unwritten: Set<"record" | "copy">;
}

const PAGE_BYTES = 64 * 1024;
/** A page expires as a whole, so it takes new periods for only this long. */
const PAGE_MS = 31 * 86_400_000;

const bytesOf = oncePerObject((period: UsagePeriod): number => JSON.stringify(period).length);
const at = (time: number): string => timestamp(new Date(time));
const payerIn = ({ kind, name, user, submitted, labels }: Payer): Payer => ({ kind, name, user, submitted, labels });
const keyOf = oncePerObject(({ from: _, until: _end, ...period }: Partial<UsagePeriod>): string => hashJson(period));

/** One namespace's periods, in the pages that may still change. Times are in epoch milliseconds. */
export class Book {
  constructor(public pages: Page[] = []) {}

  get periods(): UsagePeriod[] {
    return this.pages.flatMap(({ periods }) => periods);
  }

  /**
   * Ends each open period that no longer holds, and opens one for whatever is new. Nothing is taken to have begun
   * before `earliest`, since it would have been seen then, perhaps under another holder.
   */
  observe(holdings: readonly Holding[], now: number, earliest: number): void {
    const byHolder = groupBy(this.periods, ({ holder }) => holder);
    const wanted = periodsOf(holdings, byHolder);
    const open = new Set(this.periods.filter(({ until }) => !until).map(keyOf));
    const starts = [...wanted]
      .filter(([key]) => !open.has(key))
      .map(([, { since, ...period }]) => {
        const lastEnd = Math.max(
          0,
          ...(byHolder.get(period.holder) ?? []).map(({ until }) => (until ? Date.parse(until) : now)),
        );
        const from =
          since !== undefined && since >= lastEnd ? Math.min(Math.max(since, earliest), now) : Math.max(now, lastEnd);
        return { ...period, from: at(from) };
      });
    this.end((period) => (wanted.has(keyOf(period)) ? undefined : now));
    for (const period of starts) this.add(period, now);
  }

  /** Ends the open periods for which `endOf` gives a time. One that lasted less than a second is dropped. */
  end(endOf: (period: UsagePeriod) => number | undefined): void {
    for (const page of this.pages) {
      page.periods = page.periods.flatMap((period) => {
        const time = period.until ? undefined : endOf(period);
        if (time === undefined) return [period];
        page.unwritten.add("record").add("copy");
        return at(time) > period.from ? [{ ...period, until: at(time) }] : [];
      });
    }
  }

  /** Counts a workload's work since a time as lost, and gives the periods that this changed. */
  lose({ kind, name, since }: Loss, now: number): UsagePeriod[] {
    const isLost = (period: UsagePeriod): boolean =>
      period.activity === "working" &&
      period.kind === kind &&
      period.name === name &&
      !(period.until && period.until <= since);
    this.end((period) => (isLost(period) ? now : undefined));
    const lost = this.periods.filter(isLost);
    for (const page of this.pages.filter(({ periods }) => periods.some(isLost))) {
      page.periods = page.periods.map((period) => (isLost(period) ? { ...period, activity: "lost" } : period));
      page.unwritten.add("record").add("copy");
    }
    return lost;
  }

  add(period: UsagePeriod, now: number): void {
    let page = this.pages.at(-1);
    const isOld = page?.stored && now - Date.parse(page.stored.creationTimestamp) > PAGE_MS;
    if (!page || isOld || sumBy(page.periods, bytesOf) >= PAGE_BYTES) {
      page = { number: (page?.number ?? 0) + 1, periods: [], stored: undefined, unwritten: new Set() };
      this.pages.push(page);
    }
    page.periods = [...page.periods, period];
    page.unwritten.add("record").add("copy");
  }

  /** Lets go of the pages that are written and whose holders all let go before `time`. The last stays, for its number. */
  forget(time: number): void {
    const recent = new Set(
      this.periods.filter(({ until }) => !until || Date.parse(until) >= time).map(({ holder }) => holder),
    );
    const isSettled = ({ periods, unwritten }: Page): boolean =>
      unwritten.size === 0 && !periods.some(({ holder }) => recent.has(holder));
    this.pages = this.pages.filter((page) => page === this.pages.at(-1) || !isSettled(page));
  }
}

type Wanted = Omit<UsagePeriod, "from" | "until"> & { since: number | undefined };

/** Adds up the holdings that differ only in their number of cards. */
function periodsOf(
  holdings: readonly Holding[],
  recorded: ReadonlyMap<string, readonly UsagePeriod[]>,
): Map<string, Wanted> {
  const parts = holdings.map(({ payer, isCertain, since, gpus, ...rest }) => {
    const earlier = isCertain ? undefined : recorded.get(rest.holder)?.at(-1);
    return { since, gpus, identity: { ...rest, ...payerIn(earlier ?? payer) } };
  });
  const wanted = new Map<string, Wanted>();
  for (const alike of groupBy(parts, ({ identity }) => JSON.stringify(identity)).values()) {
    const [first] = alike;
    if (!first) continue;
    const period = { ...first.identity, gpus: Number(sumBy(alike, ({ gpus }) => gpus).toFixed(6)) };
    // All of these cards have been held only since the last of them was taken.
    const since = alike.reduce((last, each) => Math.max(last, each.since ?? Infinity), 0);
    wanted.set(keyOf(period), { ...period, since: since === Infinity ? undefined : since });
  }
  return wanted;
}
