import { type Child, ChildRefused, createOnly } from "@remuda/core/apply";
import { problemOf } from "@remuda/core/controller";
import { ApiError, type Client, isAlreadyExists, isTransient } from "@remuda/core/kube";
import { controllerReference, Job, type PodTemplate } from "@remuda/core/resources";
import { type Booking, mayRun } from "@remuda/core/workload";
import { jobName } from "../template/names.ts";
import type { Group } from "../template/outline.ts";
import { asGranted } from "./elastic.ts";
import { podOf } from "./exclusive.ts";
import { isClaimed, podSetName, podSetsOf, unfinishedIndexes } from "./gang.ts";
import { jobManifest } from "./manifests.ts";
import { type GroupProgress, isRunning } from "./progress.ts";
import type { JobProblem, Plan, Run } from "./run.ts";

/** The Jobs of a group, if some are missing and nothing holds them back. */
export function dueJobs(run: Run, plan: Plan, progress: GroupProgress, booking: Booking | undefined): Child[] {
  const { group, jobs } = progress;
  if (jobs.length >= group.replicas || !mayStart(run, progress, booking)) return [];
  return unfinishedIndexes(progress).map((index) =>
    createOnly(Job, { name: jobName(run, group.name, index) }, () =>
      jobManifest(run, plan, asGranted(group, booking), index, templateOf(run, group, index, booking)),
    ),
  );
}

/** Whether a group has its dependencies and its cards. A suspended run needs no booking. */
export function mayStart(run: Run, progress: GroupProgress, booking: Booking | undefined): boolean {
  const { group, jobs, awaits, complete } = progress;
  if (complete || awaits.length > 0) return false;
  if (!booking || booking.state === "unmanaged") return true;
  const runsUnbooked = booking.claim && !isClaimed(group, booking.claim) && jobs.some(isRunning);
  if (!mayRun(booking)) return false;
  return (
    runsUnbooked ||
    podSetsOf(run, progress).every(({ name, count, minCount = count }) => booking.granted(name) >= minCount)
  );
}

/** The pod template of one Job, with the gate if it is booked. */
export function templateOf(run: Run, group: Group, index: number, booking: Booking | undefined): PodTemplate {
  const pod = podOf(run, group, index);
  return booking?.prepare(podSetName(group, index), pod) ?? pod;
}

/** Asks the API server whether it would accept a Job of each group, so that a typo is not found after hours of waiting. */
export async function dryRunJobs(
  jobs: Client<Job>,
  run: Run,
  plan: Plan,
  booking: Booking | undefined,
): Promise<JobProblem | undefined> {
  for (const group of plan.groups.filter(({ replicas }) => replicas > 0)) {
    const { metadata, ...rest } = jobManifest(run, plan, group, 0, templateOf(run, group, 0, booking));
    const owned = { ...metadata, namespace: run.metadata.namespace, ownerReferences: [controllerReference(run)] };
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
