import { randomBytes } from "node:crypto";
import type { Factory } from "@remuda/core/controller";
import { LoopTimer } from "@remuda/core/controller";
import type { Log } from "@remuda/core/kube";
import { backoff, inParallel, isAlreadyExists, isNotFound, isTransient, pause } from "@remuda/core/kube";
import type { Ref } from "@remuda/core/resources";
import { GpuClaim, keyOf, messageOf } from "@remuda/core/resources";
import { tokens } from "@remuda/core/service";
import { inject, injectable } from "tsyringe";
import type { WaitReason } from "../claims/wait-reason.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { Ledger } from "../ledger/ledger.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { demandOf } from "../placement/demand.ts";
import { entryOf } from "../scheduler/commit.ts";
import type { CycleResult } from "../scheduler/cycle.ts";
import { schedule } from "../scheduler/cycle.ts";
import { History } from "../scheduler/order/history.ts";
import type { Snapshot } from "../scheduler/snapshot.ts";
import { SchedulerState } from "../scheduler/state.ts";
import { wantsMore } from "../scheduler/workload-info.ts";
import type { Settings } from "../settings.ts";
import { settingsToken } from "../settings.ts";
import { Autoscalers } from "./autoscalers.ts";
import { Evictions } from "./evictions.ts";
import { QueueStatuses } from "./queues.ts";
import { Snapshots } from "./snapshots.ts";
import { WaitReasons } from "./wait-reasons.ts";

const MOST_ADMISSIONS = 128;
const LONGEST_REST_MS = 25;
/** Changes that are not urgent, and all while nothing waits, are gathered for this long, or for ten cycles' time. */
const GATHER_MS = 250;

/** Runs a cycle whenever something has changed, one at a time, and writes what it decides. */
@injectable()
export class Scheduler {
  private readonly state = new SchedulerState();
  private readonly timer = new LoopTimer();
  private readonly writing = new Set<string>();
  private readonly setbacks = new Map<string, { count: number; until: number }>();
  private readonly reasons: WaitReasons;
  private anyPending = true;
  private gatherMs = GATHER_MS;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(settingsToken) private readonly settings: Settings,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(Snapshots) private readonly snapshots: Snapshots,
    @inject(Ledger) private readonly ledger: Ledger,
    @inject(Evictions) private readonly evictions: Evictions,
    @inject(QueueStatuses) private readonly queueStatuses: QueueStatuses,
    @inject(Autoscalers) private readonly autoscalers: Autoscalers,
  ) {
    this.reasons = new WaitReasons(factory.gpu.gpuClaim, snapshots.backlog);
  }

  register(): void {
    this.claims.cache.listen((before, after) => {
      if (after && !before && !this.claims.isTombstone(after))
        for (const { shape, count } of after.spec.groups) this.state.packing.observe(demandOf(shape), count);
      if (before && !after) this.setbacks.delete(before.metadata.uid);
      if (after && !this.anyPending && wantsMore(after)) {
        this.anyPending = true;
        this.timer.fire();
      }
    });
    this.snapshots.onChange((isUrgent) =>
      this.timer.fireAt(isUrgent && this.anyPending ? 0 : Date.now() + this.gatherMs),
    );
    this.autoscalers.onChange(() => this.timer.fire());
    this.factory.whileActive("scheduling", (signal) => this.run(signal));
  }

  /** Whether the scheduler is writing this claim. It wakes the claim when it is done. */
  isWriting(claim: Ref): boolean {
    return this.writing.has(keyOf(claim));
  }

  get history(): History {
    return this.state.history;
  }

  waitReason(claim: GpuClaim): WaitReason | undefined {
    return this.reasons.of(claim);
  }

  private async run(signal: AbortSignal): Promise<void> {
    this.ledger.release();
    // Another replica may have led since this one did, and the queues have what it counted.
    this.state.history = new History(1000 * this.settings.GPU_USAGE_HALF_LIFE_SECONDS);
    try {
      while (!signal.aborted) {
        this.timer.reset();
        const began = performance.now();
        const { backlog } = this.snapshots;
        const snapshot = this.snapshots.take(backlog.take());
        const outcome = schedule(snapshot, this.state, {
          backfillMs: 1000 * this.settings.GPU_BACKFILL_SECONDS,
          mostAdmissions: MOST_ADMISSIONS,
          notBefore: (uid) => this.setbacks.get(uid)?.until,
          mayScaleUp: this.autoscalers.mayScaleUp,
        });
        const wakeAt = Math.min(outcome.wakeAt, this.reasons.updateLines(backlog.learn(outcome), snapshot.now));
        this.anyPending = outcome.pending.length > 0;
        const took = performance.now() - began;
        this.gatherMs = Math.max(GATHER_MS, 10 * took);

        if (!this.ledger.isHeld && needsLedger(outcome, snapshot)) {
          await this.ledger.takeOver(signal);
          continue;
        }
        const due = performance.now() + (await this.carryOut(outcome, snapshot));
        await pause(Math.min(took, LONGEST_REST_MS), signal);
        await this.timer.wait(Date.now() + Math.min(due, began + wakeAt - snapshot.now) - performance.now(), signal);
        await this.letClaimsFinish(took, signal);
      }
    } finally {
      this.nodeCache.rebuild();
    }
  }

  /** A cycle holds up the whole process, so the reconciles that may be freeing cards for it get as long as it would take. */
  private async letClaimsFinish(ms: number, signal: AbortSignal): Promise<void> {
    const until = performance.now() + ms;
    while (!this.factory.gpu.gpuClaim.queue.idle && performance.now() < until) await pause(1, signal);
  }

  /** Gives how long it may be until the next cycle, in milliseconds. */
  private async carryOut(outcome: CycleResult, snapshot: Snapshot): Promise<number> {
    const { admissions, evictions } = outcome;
    this.evictions.giveNotice(outcome.nearTimeLimit);
    const claims = [
      ...admissions.map(({ workload }) => workload.claim),
      ...evictions.map(({ victim }) => victim.claim),
    ];
    for (const { metadata } of claims) this.writing.add(keyOf(metadata));
    try {
      await Promise.all([this.admit(outcome), inParallel(evictions, 16, (each) => this.evictions.evict(each))]);
    } finally {
      this.writing.clear();
      for (const { metadata } of claims) this.factory.gpu.gpuClaim.enqueue(metadata);
    }
    this.reasons.update(outcome, snapshot.now);
    if (outcome.isCutShort) return 0;
    this.autoscalers.update(outcome);
    return claims.length > 0 ? 0 : this.queueStatuses.write(outcome, snapshot.queues, this.state.history);
  }

  private async admit({ admissions, blocked, pending }: CycleResult): Promise<void> {
    const entries = admissions.map((each) => entryOf(each, randomBytes(6).toString("hex"), new Date()));
    const next = [...blocked, ...pending].map(({ claim }) => claim);
    const failures = await this.ledger.commit(entries, next);
    for (const entry of entries) {
      const { uid } = entry.claim.metadata;
      const count = (this.setbacks.get(uid)?.count ?? 0) + 1;
      const error = failures.get(entry);
      if (error === undefined) this.setbacks.delete(uid);
      // A claim that lost a race keeps its place. One that keeps failing must not hold up those behind it.
      else this.setbacks.set(uid, { count, until: count > 5 ? Date.now() + backoff(count - 5, 100, 8000) : 0 });

      const isGone = isNotFound(error) && !this.claims.cache.get(entry.claim.metadata);
      if (error === undefined || isTransient(error) || isAlreadyExists(error) || isGone) continue;
      this.log.warn({ claim: keyOf(entry.claim.metadata), err: error }, "could not admit a claim");
      this.factory.recorder.warning(entry.claim, "AdmissionFailed", messageOf(error));
    }
  }
}

/** A queue's status may list attempts of release 0.1.0, which writing it would forget. */
function needsLedger({ admissions, evictions }: CycleResult, { queues }: Snapshot): boolean {
  return admissions.length + evictions.length > 0 || queues.some(({ status }) => status?.reservations);
}
