import { Controller, type Problem } from "@remuda/core/controller";
import type { Log } from "@remuda/core/kube";
import { ApiError, ignore, inParallel, isConflict, isNotFound, isTransient, pause, Recorder } from "@remuda/core/kube";
import { controllerOf, type GpuClaim, GpuQueue, isTrue, keyOf, Pod, timestamp } from "@remuda/core/resources";
import { injectController, tokens } from "@remuda/core/service";
import { isPodFinished, QUEUE_DISRUPTIONS } from "@remuda/core/workload";
import { LRUCache } from "lru-cache";
import { inject, injectable } from "tsyringe";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { evicting, shrinking } from "../ledger/claim-status.ts";
import { graceFor, MAX_GRACE_SECONDS, withCappedGrace } from "../ledger/stopping.ts";
import { noticeFor } from "../scheduler/time-limits.ts";
import { causeOf, type Eviction, statusAfterEviction } from "../scheduler/victims/eviction.ts";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";

import { spareBackoffLimit } from "./pod-deletion.ts";

const WIDTH = 16;
/** How long a preemption waits for an API server that fails to mark its pods. After that the guarantee matters more. */
const MARKING_MS = 30_000;
const MARK_AGAIN_MS = 100;

/** Carries out the scheduler's evictions, and tells the victims. */
@injectable()
export class Evictions {
  /** By `waitId`. */
  private noticed = new Set<string>();
  /** By `waitId`, when the marking of a victim's pods first failed. */
  private readonly unmarkedSince = new LRUCache<string, number>({ max: 1000, ttl: 2 * MARKING_MS });

  constructor(
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @injectController(GpuQueue) private readonly queues: Controller<GpuQueue>,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(tokens.log) private readonly log: Log,
    @inject(ClaimCache) private readonly claims: ClaimCache,
  ) {}

  async evict(eviction: Eviction): Promise<void> {
    const { victim, orphans } = eviction;
    const { reason, message, graceSeconds } = causeOf(eviction);
    const pods = orphans ?? this.podsOf(victim.claim, eviction.members);

    // The condition comes first, since the pods' owner deletes them as soon as it sees the claim.
    const disruption = eviction.preemptor ? QUEUE_DISRUPTIONS.Preemption : QUEUE_DISRUPTIONS.TimeLimit;
    const isDone = await this.markAll(pods, disruption, message);
    // The next cycle decides on the eviction again.
    if (!isDone && this.mayWaitToMark(victim)) return pause(MARK_AGAIN_MS);
    if (orphans) {
      await spareBackoffLimit(orphans, this.pods.client);
      await inParallel(orphans, WIDTH, (pod) => this.deleteOrphan(pod, graceSeconds, message));
      return;
    }

    const { claim } = victim;
    const status = withCappedGrace(statusAfterEviction(eviction, new Date()), pods, graceSeconds);
    const written = await this.claims.write(claim, status).catch(ignore(isTransient, isNotFound));
    const lost = eviction.members ? `${eviction.members.length} of its pods: ` : "";
    if (written) this.warn(claim, reason, lost + message);
  }

  /** Stops a gang, or only some `members` of its elastic groups, for a cause that is not another workload. */
  async stop(
    claim: GpuClaim,
    { reason, message }: Problem,
    options: { members?: string[] | undefined; toBackOfQueue?: boolean },
  ): Promise<void> {
    const { members, toBackOfQueue } = options;
    const pods = this.podsOf(claim, members);
    await this.markAll(pods, reason, message);

    const now = new Date();
    const queue = this.queues.cache.get({ name: claim.status?.lifecycle?.queue ?? "" });
    const cause = { reason, message, graceSeconds: queue?.spec.maxGraceSeconds ?? MAX_GRACE_SECONDS };
    const before = { ...claim.status, ...(toBackOfQueue && { requeuedAt: timestamp(now) }) };
    const after = members ? shrinking(before, new Set(members), cause, now) : evicting(before, cause, now);
    const written = await this.claims
      .write(claim, withCappedGrace(after, pods, cause.graceSeconds))
      .catch(ignore(isNotFound));
    if (written) this.warn(claim, reason, message);
  }

  /** Tells each workload once that its time limit is near. */
  giveNotice(near: readonly WorkloadInfo[]): void {
    const before = this.noticed;
    this.noticed = new Set(near.map(({ waitId }) => waitId));
    for (const { claim, limitMs } of near.filter(({ waitId }) => !before.has(waitId)))
      this.warn(
        claim,
        "TimeLimitNear",
        `it is stopped in about ${noticeFor(limitMs) / 1000} s, for its time limit of ${limitMs / 1000} s`,
      );
  }

  /** Records a Warning on a claim's workload, or on the claim if it has no owner. */
  warn(claim: GpuClaim, reason: string, message: string): void {
    const owner = controllerOf(claim);
    const workload = owner ? { ...owner, metadata: { ...claim.metadata, name: owner.name, uid: owner.uid } } : claim;
    this.recorder.warning(workload, reason, message);
  }

  private podsOf(claim: GpuClaim, members: readonly string[] | undefined): Pod[] {
    const ids = members && new Set(members);
    return (claim.status?.members ?? []).flatMap(({ id, pod }) => {
      const found =
        pod && (ids?.has(id) ?? true) && this.pods.cache.get({ namespace: claim.metadata.namespace, name: pod.name });
      return found && found.metadata.uid === pod.uid && !isPodFinished(found) ? found : [];
    });
  }

  /** False if another try may mark more of them. A pod that the API server refuses to mark is evicted all the same. */
  private async markAll(pods: readonly Pod[], reason: string, message: string): Promise<boolean> {
    const now = await this.serverTime();
    let isDone = true;
    await inParallel(pods, WIDTH, (pod) =>
      this.markDisrupted(pod, { reason, message }, now).catch((err: unknown) => {
        if (isNotFound(err) || isConflict(err)) return;
        if (isOutage(err)) isDone = false;
        else this.log.warn({ pod: keyOf(pod.metadata), err }, "could not mark a victim");
      }),
    );
    return isDone;
  }

  private mayWaitToMark({ waitId, claim }: WorkloadInfo): boolean {
    if (!this.unmarkedSince.has(waitId)) this.unmarkedSince.set(waitId, performance.now());
    if (performance.now() - (this.unmarkedSince.get(waitId) ?? 0) < MARKING_MS) return true;
    this.log.warn({ claim: keyOf(claim.metadata) }, "could not mark a victim");
    return false;
  }

  /** kube-controller-manager withdraws a `DisruptionTarget` that seems two minutes old, so our own clock will not do. */
  private async serverTime(): Promise<Date> {
    const answer = await this.pods.controllers.kube.transport
      .open({ method: "GET", path: "/version" })
      .catch(ignore(isOutage));
    return new Date(answer?.resume().headers.date ?? Date.now());
  }

  /** As kube-scheduler marks its own victims. */
  private async markDisrupted({ metadata, status }: Pod, cause: Problem, now: Date): Promise<void> {
    if (isTrue(status?.conditions, "DisruptionTarget")) return;
    const condition = { type: "DisruptionTarget", status: "True", ...cause };
    const patch = { status: { conditions: [{ ...condition, lastTransitionTime: timestamp(now) }] } };
    await this.pods.client.patch(metadata, patch, { type: "strategic", subresource: "status" });
  }

  private async deleteOrphan(pod: Pod, limitSeconds: number, message: string): Promise<void> {
    const gracePeriodSeconds = graceFor(pod, limitSeconds);
    if (gracePeriodSeconds === undefined) return;
    await this.pods.client.delete(pod.metadata, { gracePeriodSeconds });
    this.recorder.warning(pod, "Preempted", message);
  }
}

function isOutage(error: unknown): boolean {
  return isTransient(error) || (error instanceof ApiError && error.code >= 500);
}
