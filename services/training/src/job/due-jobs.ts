import { type Child, ChildRefused, createOnly } from "@remuda/core/apply";
import { problemOf } from "@remuda/core/controller";
import { ApiError, type Client, isAlreadyExists, isTransient } from "@remuda/core/kube";
import { controllerReference, Job, type TrainJob } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { jobManifest } from "../plan/manifests.ts";
import type { Plan } from "../plan/plan.ts";
import { jobName } from "../template/names.ts";
import type { Group } from "../template/outline.ts";
import type { JobProblem } from "./errors.ts";
import type { GroupProgress } from "./progress.ts";

/** The Jobs of a group, if some are missing and nothing holds them back. A suspended job needs no booking. */
export function dueJobs(job: TrainJob, plan: Plan, progress: GroupProgress, booking: Booking | undefined): Child[] {
  const { group, jobs, awaits, complete } = progress;
  if (complete || awaits.length > 0 || jobs.length >= group.replicas || !isGranted(group, booking)) return [];
  return Array.from({ length: group.replicas }, (_, index) =>
    createOnly(Job, { name: jobName(job, group.name, index) }, () =>
      jobManifest(job, plan, group, index, booking?.prepare(group.name, group.pod)),
    ),
  );
}

function isGranted({ name, replicas, pods }: Group, booking: Booking | undefined): boolean {
  return !booking || booking.state === "unmanaged" || booking.granted(name) >= replicas * pods;
}

/** Asks the API server whether it would accept a Job of each group, so that a typo is not found after hours of waiting. */
export async function dryRunJobs(
  jobs: Client<Job>,
  job: TrainJob,
  plan: Plan,
  booking: Booking | undefined,
): Promise<JobProblem | undefined> {
  for (const group of plan.groups.filter(({ replicas }) => replicas > 0)) {
    const { metadata, ...rest } = jobManifest(job, plan, group, 0, booking?.prepare(group.name, group.pod));
    const owned = { ...metadata, namespace: job.metadata.namespace, ownerReferences: [controllerReference(job)] };
    try {
      await jobs.dryRun({ ...rest, metadata: owned });
    } catch (error) {
      if (isTransient(error)) throw error;
      if (isAlreadyExists(error)) continue;
      const isFinal = error instanceof ApiError && [400, 422].includes(error.code);
      return { ...problemOf(new ChildRefused(Job, metadata, error)), retry: !isFinal };
    }
  }
  return undefined;
}
