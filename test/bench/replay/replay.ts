import { inPhase, withMembers } from "../../../services/gpu/src/ledger/claim-status.ts";
import { entryOf } from "../../../services/gpu/src/scheduler/commit.ts";
import { schedule } from "../../../services/gpu/src/scheduler/cycle.ts";
import { estimateStarts } from "../../../services/gpu/src/scheduler/estimates/estimates.ts";
import { SchedulerState } from "../../../services/gpu/src/scheduler/state.ts";
import { type Eviction, statusAfterEviction } from "../../../services/gpu/src/scheduler/victims/eviction.ts";
import { claimOf, ReplayCluster } from "./cluster.ts";
import type { QueueSpecs, TraceJob } from "./trace.ts";

const HOUR_MS = 3_600_000;
const CHECKPOINT_MS = 1_800_000;
const RESTART_MS = 120_000;
/** Where virtual time begins. */
const EPOCH = Date.parse("2020-01-01T00:00:00Z");

/** What became of a job. Times count from the start of the trace. */
export interface Outcome extends TraceJob {
  /** When it held its cards. */
  runs: { from: number; until: number }[];
  /** Its work up to its last checkpoint. */
  savedMs: number;
  end?: "finished" | "timed out";
  /** If it had to wait, when it was then expected to start. Infinity if that could not be told. */
  estimatedStartMs?: number;
}

/** Passes the jobs through the gpu service's own scheduling cycle, in virtual time. */
export function replay(trace: readonly TraceJob[], nodes: number, queues: QueueSpecs): Outcome[] {
  const cluster = new ReplayCluster(nodes, queues);
  const state = new SchedulerState();
  const jobs = trace.map((job): Outcome => ({ ...job, runs: [], savedMs: 0 }));
  const running = new Map<string, Outcome>();
  let [now, arrived, wakeAt, serial] = [0, 0, Infinity, 0];
  const nameOf = (index: number) => `j${String(index).padStart(8, "0")}`;
  const jobOf = (name: string) => jobs[Number(name.slice(1))]!;

  function start(name: string) {
    const job = jobOf(name);
    job.runs.push({ from: now, until: now + (job.runs.length > 0 ? RESTART_MS : 0) + job.durationMs - job.savedMs });
    running.set(name, job);
  }

  function end(name: string, how: Outcome["end"]) {
    jobOf(name).end = how;
    running.delete(name);
    cluster.set(name, undefined);
  }

  function evict(eviction: Eviction) {
    const { claim } = eviction.victim;
    const { name } = claim.metadata;
    const job = jobOf(name);
    const run = job.runs.at(-1)!;
    run.until = now;
    if (!eviction.preemptor) return end(name, "timed out");
    const workedMs = Math.max(now - run.from - (job.runs.length > 1 ? RESTART_MS : 0), 0);
    job.savedMs += workedMs - (workedMs % CHECKPOINT_MS);
    running.delete(name);
    const date = new Date(EPOCH + now);
    cluster.set(name, {
      ...claim,
      status: inPhase(withMembers(statusAfterEviction(eviction, date), [], date), "Queued", date),
    });
  }

  /** Runs cycles until one changes nothing, as the service does. */
  function settle() {
    for (;;) {
      const snapshot = cluster.snapshot(EPOCH + now);
      const result = schedule(snapshot, state, { backfillMs: 600_000, mostAdmissions: 128 });
      for (const admission of result.admissions) {
        const { claim, status } = entryOf(admission, `m${serial++}`, new Date(EPOCH + now));
        cluster.set(claim.metadata.name, { ...claim, status });
        start(claim.metadata.name);
      }
      result.evictions.forEach(evict);
      wakeAt = result.wakeAt - EPOCH;
      if (result.admissions.length + result.evictions.length === 0 && wakeAt > now) return { snapshot, result };
    }
  }

  for (;;) {
    now = Math.min(
      jobs[arrived]?.submitMs ?? Infinity,
      wakeAt,
      ...[...running.values()].map(({ runs }) => runs.at(-1)!.until),
    );
    if (now === Infinity) return jobs;
    for (const [name, { runs }] of running) if (runs.at(-1)!.until <= now) end(name, "finished");

    const fresh = new Set<Outcome>();
    for (; jobs[arrived] && jobs[arrived]!.submitMs <= now; arrived++) {
      const { team, gpus, durationMs } = jobs[arrived]!;
      const limitSeconds = 3600 * Math.max(Math.ceil((2 * durationMs) / HOUR_MS), 1);
      cluster.set(nameOf(arrived), claimOf(nameOf(arrived), team, gpus, limitSeconds, EPOCH + now));
      fresh.add(jobs[arrived]!);
    }

    const { snapshot, result } = settle();
    if ([...fresh].every(({ runs }) => runs.length > 0)) continue;
    for (const [{ uid }, { startsAt }] of estimateStarts(snapshot, state.history, (each) =>
      result.explanations.get(each.uid),
    ))
      if (fresh.has(jobOf(uid))) jobOf(uid).estimatedStartMs = (startsAt ?? Infinity) - EPOCH;
  }
}
