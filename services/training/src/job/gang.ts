import type { GpuClaim, TrainJob } from "@remuda/core/resources";
import type { PodSet } from "@remuda/core/workload";
import { jobSetLabels } from "../template/names.ts";
import type { GroupProgress, Progress } from "./progress.ts";

/**
 * The groups whose GPUs are booked as one: those that may run now, and those that wait only for them to be ready, such
 * as an MPI launcher. A group that waits for another to complete holds no cards meanwhile.
 */
export function gangOf(job: TrainJob, { groups }: Progress, claim: GpuClaim | undefined): GroupProgress[] {
  const together = new Map<string, GroupProgress>();
  for (const each of groups) {
    const joins = each.awaits.every(({ name, status }) => status === "Ready" && together.has(name));
    if (joins && !each.complete) together.set(each.group.name, each);
  }
  // Jobs that were made without a booking run on without one.
  const wasBooked = (name: string): boolean =>
    claim ? claim.spec.groups.some((group) => group.name === name) : job.status?.lifecycle?.queue !== undefined;
  return [...together.values()].filter(({ group, jobs }) => jobs.length === 0 || wasBooked(group.name));
}

export function podSetOf(
  { metadata }: TrainJob,
  { group: { name, pod, field, replicas, pods } }: GroupProgress,
): PodSet {
  const labels = jobSetLabels({ "jobset-name": metadata.name, "jobset-uid": metadata.uid, "replicatedjob-name": name });
  return { name, template: pod, labels, field: `${field}.template.spec.template`, count: replicas * pods };
}
