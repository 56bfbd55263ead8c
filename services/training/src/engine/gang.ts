import type { GpuClaim } from "@remuda/core/resources";
import type { PodSet } from "@remuda/core/workload";
import { jobSetLabels } from "../template/names.ts";
import type { Group } from "../template/outline.ts";
import { isExclusive, podOf } from "./exclusive.ts";
import { type GroupProgress, indexOf, isComplete, isRunning, type Progress } from "./progress.ts";
import type { Run } from "./run.ts";

/**
 * The groups whose GPUs are booked as one: those that may run now, and those that wait only for them to be ready, such
 * as an MPI launcher. A group that waits for another to complete holds no cards meanwhile.
 */
export function gangOf(run: Run, { groups }: Progress, claim: GpuClaim | undefined): GroupProgress[] {
  const together = new Map<string, GroupProgress>();
  for (const each of groups) {
    const joins = each.awaits.every(({ name, status }) => status === "Ready" && together.has(name));
    if (joins && !each.complete) together.set(each.group.name, each);
  }
  // Jobs that were made without a booking run on without one.
  const wasBooked = (group: Group): boolean =>
    claim ? isClaimed(group, claim) : run.status?.lifecycle?.queue !== undefined;
  return [...together.values()].filter(({ group, jobs }) => !jobs.some(isRunning) || wasBooked(group));
}

export function isClaimed(group: Group, claim: GpuClaim): boolean {
  return claim.spec.groups.some(({ name }) => name.split(".")[0] === group.name);
}

/** A group is one pod set, unless its Jobs' pods differ. A group's name has no dot. */
export function podSetName(group: Group, index: number): string {
  return isExclusive(group) ? `${group.name}.${index}` : group.name;
}

/** The indexes of a group's Jobs that have yet to complete. */
export function unfinishedIndexes({ group, jobs }: GroupProgress): number[] {
  const done = new Set(jobs.filter(isComplete).map(indexOf));
  return Array.from({ length: group.replicas }, (_, index) => index).filter((index) => !done.has(index));
}

/** The pods of the group's unfinished Jobs, so that a Job that completes gives its cards back. */
export function podSetsOf(run: Run, progress: GroupProgress): PodSet[] {
  const { group } = progress;
  const { name, uid } = run.metadata;
  const labels = jobSetLabels({ "jobset-name": name, "jobset-uid": uid, "replicatedjob-name": group.name });
  const podSet = (index: number, jobs: number): PodSet => ({
    name: podSetName(group, index),
    template: podOf(run, group, index),
    labels,
    field: `${group.field}.template.spec.template`,
    count: jobs * group.pods,
    ...(group.minPods !== undefined && { minCount: group.minPods, step: 1 }),
  });
  const indexes = unfinishedIndexes(progress);
  return isExclusive(group) ? indexes.map((index) => podSet(index, 1)) : [podSet(0, indexes.length)];
}
