import { type Child, createOnly } from "@remuda/core/apply";
import { Job, type TrainJob } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { jobManifest } from "../plan/manifests.ts";
import { jobName } from "../plan/names.ts";
import type { Group } from "../plan/outline.ts";
import type { Plan } from "../plan/plan.ts";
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
