import { groupBy, sumBy } from "@remuda/core/resources";
import type { Periods, Span } from "./periods.ts";

/** One row of the job trace that the scheduler's replay reads. */
export interface TracedJob {
  job: string;
  team: string;
  submitSeconds: number;
  durationSeconds: number;
  gpus: number;
}

/** The workloads that were submitted within the span and have ended. One that changed its size counts at its largest, for the same GPU time. */
export function traceOf(periods: Periods["periods"], { from, until }: Pick<Span, "from" | "until">): TracedJob[] {
  const jobs = [...groupBy(periods, ({ holder }) => holder).values()].flatMap((own) => {
    const spans = own.map((period) => ({
      gpus: period.gpus,
      from: Date.parse(period.from),
      until: Date.parse(period.until ?? ""),
    }));
    const [first] = own;
    const submitted = Math.min(Date.parse(first?.submitted ?? "") || Infinity, ...spans.map((span) => span.from));
    if (!first || submitted < from || submitted >= until || spans.some((span) => Number.isNaN(span.until))) return [];

    const heldAt = (time: number): number =>
      sumBy(spans, (span) => (span.from <= time && time < span.until ? span.gpus : 0));
    const gpus = Math.max(...spans.map((span) => heldAt(span.from)));
    const gpuSeconds = sumBy(spans, (span) => (span.gpus * (span.until - span.from)) / 1000);
    const job = `${first.namespace}/${first.name}`;
    const team = first.queue ?? first.namespace;
    return gpus > 0
      ? { job, team, submitSeconds: submitted / 1000, durationSeconds: Math.round(gpuSeconds / gpus), gpus }
      : [];
  });
  jobs.sort((a, b) => a.submitSeconds - b.submitSeconds);
  const start = jobs[0]?.submitSeconds ?? 0;
  return jobs.map((job) => ({ ...job, submitSeconds: Math.round(job.submitSeconds - start) }));
}
