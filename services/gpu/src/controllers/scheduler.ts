import { randomBytes } from "node:crypto";
import { changed, type Factory, LoopTimer } from "@remuda/core/controller";
import {
  backoff,
  ignore,
  inParallel,
  isNotFound,
  isTransient,
  type Log,
  pause,
  type Recorder,
} from "@remuda/core/kube";
import { controllerOf, type GpuClaim, keyOf, messageOf, type Ref, sameJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { type WaitReason, withWaitReason } from "../claims/wait-reason.ts";
import { evicting, phaseOf } from "../ledger/claim-status.ts";
import { CardTaken, Ledger } from "../ledger/ledger.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { QueueWriter } from "../ledger/queue-writer.ts";
import { GRACE_MS } from "../ledger/sweep.ts";
import { demandOf } from "../placement/demand.ts";
import { entryOf } from "../scheduler/commit.ts";
import { type CycleResult, schedule } from "../scheduler/cycle.ts";
import { queueStatus } from "../scheduler/queue-status.ts";
import type { Snapshot } from "../scheduler/snapshot.ts";
import { SchedulerState } from "../scheduler/state.ts";
import type { Eviction } from "../scheduler/victims/preemption.ts";
import { type Settings, settingsToken } from "../settings.ts";

const MOST_ADMISSIONS = 128;
const REPORT_EVERY_MS = 500;
const LONGEST_REST_MS = 25;

/** Runs a cycle whenever something has changed, one at a time, and writes what it decides. */
@injectable()
export class Scheduler {
  private readonly state = new SchedulerState();
  private readonly timer = new LoopTimer();
  private readonly writing = new Set<string>();
  private readonly setbacks = new Map<string, { count: number; until: number }>();
  private readonly reasons = new Map<string, WaitReason>();
  private reportedAt = 0;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(settingsToken) private readonly settings: Settings,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(QueueWriter) private readonly quotas: QueueWriter,
    @inject(Ledger) private readonly ledger: Ledger,
  ) {}

  register(): void {
    const { gpu, scheduling } = this.factory;
    this.nodeCache.onNodeChanged(this.timer.fire);
    gpu.gpuQueue.cache.listen((before, after) => {
      // The reservation of a deleted claim is charged until it is cleared, so clearing one may free quota.
      const reserved = before?.status?.reservations ?? after?.status?.reservations;
      if (reserved || !sameJson(before?.spec, after?.spec)) this.timer.fire();
    });
    scheduling.priorityClass.cache.listen(this.timer.fire);
    const mattersToCycle = changed(({ spec, status }: GpuClaim) => [
      spec,
      phaseOf(status),
      status?.voided,
      status?.members?.length,
    ]);
    gpu.gpuClaim.cache.listen((before, after) => {
      if (!before)
        for (const { shape, count } of after?.spec.groups ?? []) this.state.packing.observe(demandOf(shape), count);
      if (!after) for (const byUid of [this.setbacks, this.reasons]) byUid.delete(before?.metadata.uid ?? "");
      if (!before || !after || mattersToCycle(before, after)) this.timer.fire();
    });
    this.factory.whileActive("scheduling", (signal) => this.run(signal));
  }

  /** Whether the scheduler is writing this claim. It wakes the claim when it is done. */
  isWriting(claim: Ref): boolean {
    return this.writing.has(keyOf(claim));
  }

  waitReason({ metadata }: GpuClaim): WaitReason | undefined {
    return this.reasons.get(metadata.uid);
  }

  snapshot(): Snapshot {
    const { gpu, scheduling } = this.factory;
    const { cache } = gpu.gpuClaim;
    return {
      nodes: this.nodeCache.nodes(),
      claims: cache.listValid(),
      queues: this.quotas.queues(),
      classes: scheduling.priorityClass.cache.list(),
      epoch: this.nodeCache.epoch,
      now: Date.now(),
    };
  }

  private async run(signal: AbortSignal): Promise<void> {
    try {
      while (!signal.aborted) {
        do await this.quotas.catchUp(signal);
        while (!this.quotas.isCaughtUp());
        this.timer.reset();
        const snapshot = this.snapshot();
        const outcome = schedule(snapshot, this.state, {
          backfillMs: 1000 * this.settings.GPU_BACKFILL_SECONDS,
          mostAdmissions: MOST_ADMISSIONS,
          notBefore: (uid) => this.setbacks.get(uid)?.until,
        });
        const took = Date.now() - snapshot.now;
        const wakeAt = await this.carryOut(outcome, snapshot);
        await pause(Math.min(took, LONGEST_REST_MS), signal);
        await this.timer.wait(Math.min(wakeAt, outcome.wakeAt), signal);
        await this.letClaimsFinish(took, signal);
      }
    } finally {
      this.nodeCache.rebuild();
    }
  }

  /** A cycle holds up the whole process, so the reconciles that may be freeing cards for it get as long as it would take. */
  private async letClaimsFinish(ms: number, signal: AbortSignal): Promise<void> {
    const until = Date.now() + ms;
    while (!this.factory.gpu.gpuClaim.queue.idle && Date.now() < until) await pause(1, signal);
  }

  /** Gives the time by which another cycle is needed. */
  private async carryOut(outcome: CycleResult, snapshot: Snapshot): Promise<number> {
    const { admissions, evictions } = outcome;
    const claims = [
      ...admissions.map(({ workload }) => workload.claim),
      ...evictions.map(({ victim }) => victim.claim),
    ];
    for (const { metadata } of claims) this.writing.add(keyOf(metadata));
    try {
      await Promise.all([this.admit(outcome, snapshot), inParallel(evictions, 16, (each) => this.evict(each))]);
    } finally {
      this.writing.clear();
      for (const { metadata } of claims) this.factory.gpu.gpuClaim.enqueue(metadata);
    }
    this.explain(outcome, snapshot.now);
    return claims.length > 0 ? 0 : this.report(outcome, snapshot);
  }

  private async admit({ admissions }: CycleResult, { queues }: Snapshot): Promise<void> {
    const entries = admissions.map((each) => entryOf(each, randomBytes(6).toString("hex"), new Date()));
    const failures = await this.ledger.enter(entries, queues);
    for (const entry of entries) {
      const { uid } = entry.claim.metadata;
      const count = (this.setbacks.get(uid)?.count ?? 0) + 1;
      const error = failures.get(entry);
      if (error === undefined) this.setbacks.delete(uid);
      // A claim that lost a race keeps its place. One that keeps failing must not hold up those behind it.
      else this.setbacks.set(uid, { count, until: count > 5 ? Date.now() + backoff(count - 5, 100, 8000) : 0 });
      if (error === undefined || isTransient(error) || isNotFound(error) || error instanceof CardTaken) continue;
      this.log.warn({ claim: keyOf(entry.claim.metadata), err: error }, "could not admit a claim");
      this.recorder.warning(entry.claim, "AdmissionFailed", messageOf(error));
    }
  }

  private async evict({ victim, preemptor }: Eviction): Promise<void> {
    const { namespace, name } = preemptor.claim.metadata;
    const owner = controllerOf(preemptor.claim) ?? { kind: "GpuClaim", name };
    const message =
      victim.quota === preemptor.quota
        ? `preempted by ${owner.kind} ${namespace}/${owner.name}, which has a higher priority`
        : `preempted because queue ${preemptor.quota.name} took back GPUs that queue ${victim.quota.name} had borrowed`;
    const cause = { reason: "Preempted", message, for: preemptor.waitId };
    const status = evicting(victim.claim.status ?? {}, cause, new Date());
    await this.factory.gpu.gpuClaim.client.updateStatus(victim.claim, status).catch(ignore(isTransient, isNotFound));
  }

  /** Wakes only the claims whose status should change. Their own reconciles write it, and no cycle waits for that. */
  private explain({ workloads, explanations }: CycleResult, now: number): void {
    const { gpuClaim: claims } = this.factory.gpu;
    const date = new Date(now);
    for (const { uid, claim } of workloads) {
      const old = this.reasons.get(uid);
      const fresh = explanations.get(uid);
      if (old?.message === fresh?.message && old?.queue === fresh?.queue && old?.gpus === fresh?.gpus) continue;
      const waitReason = fresh && { ...fresh, since: now };
      if (waitReason) this.reasons.set(uid, waitReason);
      else this.reasons.delete(uid);
      const { status, askAt } = withWaitReason(claim.status, waitReason, date);
      if (status !== claim.status) claims.enqueue(claim.metadata);
      else if (askAt) claims.enqueueAfter(claim.metadata, askAt - now);
    }
  }

  private async report(outcome: CycleResult, { queues, now }: Snapshot): Promise<number> {
    if (now < this.reportedAt + REPORT_EVERY_MS) return this.reportedAt + REPORT_EVERY_MS;
    let wakeAt = Infinity;
    await inParallel(queues, 16, async (queue) => {
      const reservations = await this.quotas.outstanding(queue);
      const status = queueStatus(queue, queues, outcome, reservations, new Date(now));
      if (reservations.length > 0) wakeAt = now + GRACE_MS;
      if (sameJson(queue.status, status)) return;
      this.reportedAt = now;
      await this.quotas.write(queue, status).catch((error: unknown) => {
        if (!isTransient(error) && !isNotFound(error))
          this.log.warn({ err: error }, "could not write a queue's status");
        wakeAt = now + REPORT_EVERY_MS;
      });
    });
    return wakeAt;
  }
}
