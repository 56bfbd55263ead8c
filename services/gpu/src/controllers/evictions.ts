import { Controller, type Problem } from "@remuda/core/controller";
import type { Log } from "@remuda/core/kube";
import { ignore, inParallel, isNotFound, isTransient, Recorder } from "@remuda/core/kube";
import { controllerOf, type GpuClaim, GpuQueue, isTrue, keyOf, Pod, timestamp } from "@remuda/core/resources";
import { injectController, tokens } from "@remuda/core/service";
import { isPodFinished, QUEUE_DISRUPTIONS } from "@remuda/core/workload";
import { inject, injectable } from "tsyringe";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { evicting, shrinking } from "../ledger/claim-status.ts";
import { graceFor, MAX_GRACE_SECONDS, withCappedGrace } from "../ledger/stopping.ts";
import { noticeFor } from "../scheduler/time-limits.ts";
import { causeOf, type Eviction, statusAfterEviction } from "../scheduler/victims/eviction.ts";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";

import { spareBackoffLimit } from "./pod-deletion.ts";

const WIDTH = 16;

/** Carries out the scheduler's evictions, and tells the victims. */
@injectable()
export class Evictions {
  /** By `waitId`. */
  private noticed = new Set<string>();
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
    await this.markAll(pods, eviction.preemptor ? QUEUE_DISRUPTIONS.Preemption : QUEUE_DISRUPTIONS.TimeLimit, message);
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

  private async markAll(pods: readonly Pod[], reason: string, message: string): Promise<void> {
    const now = await this.serverTime();
    await inParallel(pods, WIDTH, (pod) => this.markDisrupted(pod, { reason, message }, now));
  }

  /** kube-controller-manager withdraws a `DisruptionTarget` that seems two minutes old, so our own clock will not do. */
  private async serverTime(): Promise<Date> {
    const answer = await this.pods.controllers.kube.transport
      .open({ method: "GET", path: "/version" })
      .catch(ignore(isTransient));
    return new Date(answer?.resume().headers.date ?? Date.now());
  }

  /** As kube-scheduler marks its own victims. A pod that cannot be marked is evicted all the same. */
  private async markDisrupted({ metadata, status }: Pod, cause: Problem, now: Date): Promise<void> {
    if (isTrue(status?.conditions, "DisruptionTarget")) return;
    const condition = { type: "DisruptionTarget", status: "True", ...cause };
    const patch = { status: { conditions: [{ ...condition, lastTransitionTime: timestamp(now) }] } };
    await this.pods.client
      .patch(metadata, patch, { type: "strategic", subresource: "status" })
      .catch((err: unknown) => {
        if (!isTransient(err) && !isNotFound(err))
          this.log.warn({ pod: keyOf(metadata), err }, "could not mark a victim");
      });
  }

  private async deleteOrphan(pod: Pod, limitSeconds: number, message: string): Promise<void> {
    const gracePeriodSeconds = graceFor(pod, limitSeconds);
    if (gracePeriodSeconds === undefined) return;
    await this.pods.client.delete(pod.metadata, { gracePeriodSeconds });
    this.recorder.warning(pod, "Preempted", message);
  }
}
