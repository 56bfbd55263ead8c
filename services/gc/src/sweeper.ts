import { inParallel, isTransient } from "@remuda/core/kube";
import { Job } from "@remuda/core/resources";
import type { Candidate, Search } from "./candidate.ts";
import { findExpired } from "./expiry.ts";
import { gpusHeldBy } from "./gpus.ts";
import { findOrphans } from "./orphans.ts";
import type { Reports } from "./reports.ts";
import type { GcSettings } from "./settings.ts";
import { findStuckPods } from "./stuck-pods.ts";
import type { Cached, Live } from "./views.ts";

/** Where a sweep tells of what it did. */
export type Reporter = Pick<Reports, keyof Reports>;

/** What a sweep knows beside the caches. */
export type Hints = Pick<Search, "labelled" | "deletedUids">;

const AT_ONCE = 8;
const RETRY_MS = 1000;

/** One sweep: it finds candidates in the caches, confirms each by live reads, and deletes the version that it confirmed. */
export class Sweeper {
  private allowance = 0;
  /** In a dry run, the UIDs of the candidates that have been reported. */
  private reported = new Set<string>();

  constructor(
    private readonly cached: Cached,
    private readonly live: Live,
    private readonly reporter: Reporter,
    private readonly settings: GcSettings,
    private readonly namespaces: readonly string[],
  ) {}

  /** The sweeps between two calls share one cap, so that a burst of events cannot multiply it. */
  renewAllowance(): void {
    this.allowance = this.settings.GC_MAX_DELETIONS;
  }

  /** Gives the time at which another sweep will have something to do. */
  async sweep(hints: Hints, now: number, signal: AbortSignal): Promise<number> {
    const { cached, live, settings, namespaces, reporter } = this;
    const search = { ...hints, cached, live, settings, namespaces, now };
    const stuck = findStuckPods(search);
    const findings = [stuck, findOrphans(search), findExpired(search)];
    const candidates = findings.flatMap((found) => found.candidates);
    for (const { object, reason, message } of findings.flatMap(({ warnings = [] }) => warnings))
      reporter.warn(object, reason, message);
    const uids = candidates.map(({ object }) => object.metadata.uid);
    this.reported = new Set(uids.filter((uid) => this.reported.has(uid)));

    let due = Math.min(...findings.map((found) => found.due ?? Infinity));
    const deferred: Candidate[] = [];
    const attempt = async (candidate: Candidate): Promise<void> => {
      if (signal.aborted || this.reported.has(candidate.object.metadata.uid)) return;
      if (this.allowance === 0) return void deferred.push(candidate);
      this.allowance--;
      const removed = await this.remove(candidate).catch((error: unknown) => {
        if (isTransient(error)) due = Math.min(due, now + RETRY_MS);
        else reporter.failed(candidate.object, error);
      });
      if (!removed) this.allowance++;
      // Its pods are the next orphans.
      else if (candidate.kind === Job) due = Math.min(due, now + RETRY_MS);
    };
    await inParallel(candidates, AT_ONCE, attempt);
    // Candidates that were not confirmed have given their part of the allowance back, so the deferred ones may fit now.
    for (const candidate of deferred.splice(0)) await attempt(candidate);
    reporter.swept({ deferred: deferred.length, stuck: stuck.warnings.length });
    return due;
  }

  private async remove({ kind, confirm }: Candidate): Promise<boolean> {
    const garbage = await confirm();
    if (!garbage) return false;
    const { object, force } = garbage;
    if (this.settings.GC_DRY_RUN) {
      this.reported.add(object.metadata.uid);
      this.reporter.wouldCollect(garbage);
      return true;
    }
    const gpus = gpusHeldBy(object, this.cached);
    if (!(await this.live.delete(kind, object, force ? { gracePeriodSeconds: 0 } : {}))) return false;
    await this.reporter.collected(garbage, gpus);
    return true;
  }
}
