import { inParallel, isTransient } from "@remuda/core/kube";
import { Job, type KubeObject } from "@remuda/core/resources";
import { findExpired } from "./expiry.ts";
import { gpusHeldBy } from "./gpus.ts";
import { findOrphans, type OrphanSearch } from "./orphans.ts";
import type { GcSettings } from "./settings.ts";
import { findStuckPods } from "./stuck-pods.ts";
import type { Suspect, Verdict } from "./suspect.ts";
import type { Cached, Live } from "./views.ts";

/** Where a sweep tells of what it did. */
export interface Reporter {
  collected(verdict: Verdict, gpus: number): Promise<void>;
  wouldCollect(verdict: Verdict): void;
  warn(object: KubeObject, reason: string, message: string): void;
  failed(object: KubeObject, error: unknown): void;
  swept(left: { deferred: number; stuck: number }): void;
}

export type Leads = Pick<OrphanSearch, "labelled" | "rumoured">;

const AT_ONCE = 8;
const RETRY_MS = 1000;

/** One sweep: suspect from the caches, confirm from live reads, and delete the very version that was confirmed. */
export class Sweeper {
  private allowance = 0;
  /** In a dry run, the UIDs of the suspects that have been reported. */
  private rehearsed = new Set<string>();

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
  async sweep(leads: Leads, now: number, signal: AbortSignal): Promise<number> {
    const { cached, live, settings, namespaces, reporter } = this;
    const search = { ...leads, cached, live, settings, namespaces, now };
    const stuck = findStuckPods(search);
    const findings = [stuck, findOrphans(search), findExpired(search)];
    const suspects = findings.flatMap((found) => found.suspects);
    for (const { object, reason, message } of findings.flatMap(({ warnings = [] }) => warnings))
      reporter.warn(object, reason, message);
    this.rehearsed = new Set(
      suspects.map(({ object }) => object.metadata.uid).filter((uid) => this.rehearsed.has(uid)),
    );

    let due = Math.min(...findings.map((found) => found.due ?? Number.POSITIVE_INFINITY));
    const deferred: Suspect[] = [];
    const attempt = async (suspect: Suspect): Promise<void> => {
      if (signal.aborted || this.rehearsed.has(suspect.object.metadata.uid)) return;
      if (this.allowance === 0) return void deferred.push(suspect);
      this.allowance--;
      const removed = await this.remove(suspect).catch((error: unknown) => {
        if (isTransient(error)) due = Math.min(due, now + RETRY_MS);
        else reporter.failed(suspect.object, error);
      });
      if (!removed) this.allowance++;
      // Its pods are the next orphans.
      else if (suspect.kind === Job) due = Math.min(due, now + RETRY_MS);
    };
    await inParallel(suspects, AT_ONCE, attempt);
    // Suspects that proved innocent have given their share back, and must not starve those behind them.
    for (const suspect of deferred.splice(0)) await attempt(suspect);
    reporter.swept({ deferred: deferred.length, stuck: stuck.warnings.length });
    return due;
  }

  private async remove({ kind, confirm }: Suspect): Promise<boolean> {
    const verdict = await confirm();
    if (!verdict) return false;
    const { object, force } = verdict;
    if (this.settings.GC_DRY_RUN) {
      this.rehearsed.add(object.metadata.uid);
      this.reporter.wouldCollect(verdict);
      return true;
    }
    const gpus = gpusHeldBy(object, this.cached);
    if (!(await this.live.delete(kind, object, force ? { gracePeriodSeconds: 0 } : {}))) return false;
    await this.reporter.collected(verdict, gpus);
    return true;
  }
}
