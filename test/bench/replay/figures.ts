import { groupBy, sumBy } from "@remuda/core/resources";
import { percentile } from "../measure.ts";
import { CARDS } from "./cluster.ts";
import type { Outcome } from "./replay.ts";

const round = (value: number, digits = 0) => Number(value.toFixed(digits));
const mean = (values: number[]) => (values.length > 0 ? round(sumBy(values, (value) => value) / values.length) : 0);
const at = (values: number[], part: number) => (values.length > 0 ? round(percentile(values, part)) : 0);

/** All the time from its submission to its end that is not its duration, in seconds. */
const waitOf = ({ runs, submitMs, durationMs }: Outcome) => (runs.at(-1)!.until - submitMs - durationMs) / 1000;

/** The GPU time that ran before `until`, in GPU milliseconds. */
export function gpuTimeOf(jobs: readonly Outcome[], until = Infinity) {
  return sumBy(
    jobs,
    ({ runs, gpus }) => gpus * sumBy(runs, (run) => Math.max(Math.min(run.until, until) - run.from, 0)),
  );
}

/** Waits are those of the jobs that finished. Utilisation is over the time from the first submission to the last. */
export function figuresOf(jobs: readonly Outcome[], nodes: number) {
  const finished = jobs.filter(({ end }) => end === "finished");
  const [first, last] = [jobs[0]!.submitMs, jobs.at(-1)!.submitMs];
  const useful = sumBy(finished, ({ gpus, durationMs }) => gpus * durationMs);
  const spent = gpuTimeOf(finished);

  const waited = jobs.filter(({ estimatedStartMs, runs }) => estimatedStartMs !== undefined && runs.length > 0);
  const estimated = waited.filter(({ estimatedStartMs }) => Number.isFinite(estimatedStartMs));
  const errors = estimated.map(({ estimatedStartMs, runs }) => Math.abs(estimatedStartMs! - runs[0]!.from) / 1000);
  const byTeam = [...groupBy(finished, ({ team }) => team)].map(([team, own]) => {
    return [
      team,
      { jobs: own.length, gpuHours: round(gpuTimeOf(own) / 3_600_000), meanWaitSeconds: mean(own.map(waitOf)) },
    ];
  });
  return {
    meanWaitSeconds: mean(finished.map(waitOf)),
    p99WaitSeconds: at(finished.map(waitOf), 0.99),
    largeMeanWaitSeconds: mean(finished.filter(({ gpus }) => gpus > CARDS).map(waitOf)),
    longestWaitSeconds: at(finished.map(waitOf), 1),
    utilisationPercent: last > first ? round((100 * gpuTimeOf(jobs, last)) / (nodes * CARDS * (last - first)), 2) : 0,
    preemptions: sumBy(jobs, ({ runs }) => Math.max(runs.length - 1, 0)),
    lostGpuPercent: spent > 0 ? round((100 * (spent - useful)) / spent, 2) : 0,
    timedOut: jobs.filter(({ end }) => end === "timed out").length,
    neverFinished: jobs.filter(({ end }) => !end).length,
    estimates: {
      waited: waited.length,
      unknown: waited.length - estimated.length,
      medianWaitSeconds: at(
        estimated.map(({ runs, submitMs }) => (runs[0]!.from - submitMs) / 1000),
        0.5,
      ),
      medianErrorSeconds: at(errors, 0.5),
      p90ErrorSeconds: at(errors, 0.9),
    },
    teams: Object.fromEntries(byTeam),
  };
}
