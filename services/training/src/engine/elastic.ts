import type { Booking } from "@remuda/core/workload";
import type { Group } from "../template/outline.ts";
import type { Progress } from "./progress.ts";

// A group with `minPods` runs as one Indexed Job whose size follows what its queue grants.

const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";

/** The group at the size that it may have now. */
export function asGranted(group: Group, booking: Booking | undefined): Group {
  if (group.minPods === undefined || booking?.state !== "admitted") return group;
  const granted = booking.granted(group.name);
  // It has no grant if it began without a booking.
  if (granted < group.minPods) return group;
  return {
    ...group,
    pods: granted,
    job: { ...group.job, spec: { ...group.job.spec, parallelism: granted, completions: granted } },
  };
}

/** Whether a preemption has taken a pod that a smaller Job would keep. A Job can drop only its last indexes. */
export function losesKeptRank({ groups, pods }: Progress, booking: Booking): boolean {
  const elastic = groups.find(({ group }) => group.minPods !== undefined)?.group;
  if (!elastic) return false;
  const size = asGranted(elastic, booking).pods;
  return pods.some((pod) => booking.isPreempted?.(pod) && Number(pod.metadata.annotations?.[COMPLETION_INDEX]) < size);
}
