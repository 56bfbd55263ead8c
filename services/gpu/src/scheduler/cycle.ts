import type { ClaimGroup } from "@remuda/core/resources";
import { type CycleOptions, type Decided, Decisions } from "./decisions.ts";
import type { Entitlement, Quota } from "./quota.ts";
import { type QueueUsage, queueUsage, type Snapshot } from "./snapshot.ts";
import type { SchedulerState } from "./state.ts";
import type { WorkloadInfo } from "./workload-info.ts";

export type CycleResult = QueueUsage & Decided & Pick<Snapshot, "behind">;

const always = (): boolean => true;
const hasStep = ({ step }: ClaimGroup): boolean => step !== undefined;

/** One scheduling cycle: decides who is admitted and who is evicted. It writes nothing, and leaves the snapshot as it was. */
export function schedule(snapshot: Snapshot, state: SchedulerState, options: CycleOptions): CycleResult {
  // 1. Sum each queue's use, and stop the gangs that have reached their time limits.
  const usage = queueUsage(snapshot);
  state.history.observe(usage, snapshot.queues, snapshot.now);
  const cycle = new Decisions(snapshot, usage, state, options);
  cycle.enforceTimeLimits();

  // 2. Set aside the workloads that are backing off, and those that no amount of waiting would admit.
  const pending = usage.pending.filter((workload) => cycle.isEligible(workload));
  const depth = Math.max(1, ...[...usage.tree.quotas.values()].map(({ path }) => path.length));

  // 3. Consider the admitted gangs that lack nodes, those for which others were evicted, and those that were moved.
  cycle.reclaimForUnplaced();
  for (const workload of pending) if (workload.state === "admitted") cycle.consider(workload);
  servePreemptors(cycle, pending, depth);
  for (const workload of pending) if (workload.eviction?.moved) cycle.consider(workload);

  // 4. Consider the workloads that stay within a model's guarantee, then their queue's, and then a parent's.
  for (const workload of cycle.inTurn(pending.filter(({ quota }) => quota.countsModels)))
    cycle.admitOnGuaranteedModel(workload);
  for (let level = 0; level < depth; level++) serveGuarantees(cycle, pending, level);

  // 5. Grow the running gangs as far as their guarantees go.
  for (const workload of pending) cycle.grow(workload, always, always);

  // 6. Consider those that must borrow, by fair shares. Groups with a step grow in their turn.
  for (const workload of cycle.inTurn(pending, (each) => cycle.refuseIfAlike(each))) {
    cycle.consider(workload);
    cycle.grow(workload, hasStep, "borrowing");
  }

  // 7. Give what is left to the other elastic groups.
  for (const workload of pending) cycle.grow(workload, (group) => !hasStep(group), "borrowing");
  return { ...usage, ...cycle.finish(), ...(snapshot.behind && { behind: snapshot.behind }) };
}

/**
 * A model's guarantee outranks a total, and a queue's outranks its parent's. Growth goes in that order, or a victim
 * with a weaker guarantee would take its cards straight back.
 */
function servePreemptors(cycle: Decisions, pending: readonly WorkloadInfo[], depth: number): void {
  const preemptors = pending.filter((workload) => cycle.hasEvictedOthers(workload));
  for (const workload of preemptors) cycle.consider(workload);
  const rankOf = ({ quota, model }: Entitlement): number => (model ? depth + 1 : quota.path.length);
  for (let rank = depth + 1; rank >= 1; rank--)
    for (const workload of preemptors) cycle.grow(workload, always, (entitlement) => rankOf(entitlement) === rank);
}

/** Goes through each queue until a workload would pass the guarantee at this level, so that no later one jumps ahead of that. */
function serveGuarantees(cycle: Decisions, pending: readonly WorkloadInfo[], level: number): void {
  const borrowing = new Set<Quota>();
  const entitled = pending.filter(({ quota }) => cycle.hasGuaranteeLeft(quota, level));
  for (const workload of cycle.inTurn(entitled, ({ quota }) => borrowing.has(quota))) {
    if (workload.state === "waiting" && !cycle.isWithinGuarantee(workload, level)) borrowing.add(workload.quota);
    if (!borrowing.has(workload.quota)) cycle.consider(workload);
  }
}
