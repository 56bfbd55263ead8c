import { endsHolding, Meter, type NamespacedPeriod, type RemudaEvent } from "@remuda/core/events";
import { groupBy, type KubeObject, lifecycleOf, type UsagePeriod } from "@remuda/core/resources";
import type { Book } from "./book.ts";
import type { Payer } from "./holdings.ts";
import { type Loss } from "./losses.ts";

/** What there is to know of a namespace's present, for settling its past. */
export interface Present {
  /** The holders that hold cards now. */
  holders: ReadonlySet<string>;
  workload(period: Pick<UsagePeriod, "kind" | "name">): (KubeObject & { payer: Payer }) | undefined;
  now: number;
}

const nameOf = ({ kind, name }: { kind: string; name?: string | undefined }): string => `${kind}/${name}`;

/** What the events say happened while no gc service was recording. */
export class Missed {
  /** The time of the first event, in epoch milliseconds. */
  first: number | undefined;
  private readonly meter = new Meter();
  /** By UID, and by namespace, kind and name. */
  private readonly endings = new Map<string, number[]>();
  private metered: Map<string, NamespacedPeriod[]> | undefined;

  /** Events from before `since` are those that the watcher published again, and have been recorded. */
  constructor(private readonly since: number) {}

  add(event: RemudaEvent): void {
    const { data } = event;
    const time = Date.parse(event.time);
    this.first ??= time;
    this.meter.add(event);
    if (!endsHolding(event)) return;
    for (const key of [data.uid ?? "", `${data.namespace}/${nameOf(data)}`])
      this.endings.set(key, [...(this.endings.get(key) ?? []), time]);
  }

  /** The periods that both began and ended, by namespace. Ask only once every event has been added. */
  get periods(): Map<string, NamespacedPeriod[]> {
    const isWhole = ({ from, until }: UsagePeriod): boolean =>
      Date.parse(from) >= this.since && Date.parse(until ?? from) > Date.parse(from);
    return (this.metered ??= groupBy(this.meter.read().filter(isWhole), ({ namespace }) => namespace));
  }

  /** Ends the book's periods that ended meanwhile, and adds those that it never saw. */
  settle(namespace: string, book: Book, present: Present): void {
    book.end((period) => {
      const after = (key: string): number | undefined =>
        this.endings.get(key)?.find((time) => time > Date.parse(period.from));
      if (present.holders.has(period.holder)) return after(period.holder);
      // With the events lost too, a workload that is still there says when it stopped running.
      const { phase = "Running", since = "" } = lifecycleOf(present.workload(period)) ?? {};
      const stopped = phase !== "Running" && since > period.from ? Date.parse(since) : undefined;
      return after(period.holder) ?? after(`${namespace}/${nameOf(period)}`) ?? stopped ?? present.now;
    });

    const recorded = groupBy(book.periods, nameOf);
    for (const { namespace: _, ...period } of this.periods.get(namespace) ?? []) {
      const earlier = recorded.get(nameOf(period)) ?? [];
      if (earlier.some(({ from, until }) => from < (period.until ?? "") && (!until || until > period.from))) continue;
      const workload = present.workload(period);
      const payer = workload && workload.metadata.creationTimestamp <= period.from ? workload.payer : undefined;
      book.add({ ...period, ...payer }, present.now);
    }
  }
}

/** The work that was under way when recording stopped, of the workloads that have since failed. */
export function missedLosses(book: Book, present: Present): Loss[] {
  return book.periods
    .filter((period) => !period.until && lifecycleOf(present.workload(period))?.phase === "Failed")
    .map(({ kind, name, from }) => ({ kind, name, since: from }));
}
