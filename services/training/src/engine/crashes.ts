import { type ContainerStatus, controllerOf, isDeleting, type Pod } from "@remuda/core/resources";
import { isPodFinished, type PodProblem, podProblem } from "@remuda/core/workload";
import { isComplete, type Progress } from "./progress.ts";
import type { RunState } from "./run.ts";

// Under `restartPolicy: OnFailure`, Kubernetes deletes a Job's pods before it marks the Job failed. So why they crashed
// is put in the run's status while they live, and is taken from there at the end.

/** The last crash of one of the pod's containers, even if the kubelet has restarted it since. */
export function lastCrash(pod: Pod): PodProblem | undefined {
  const containers = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  const alone = (container: ContainerStatus): Pod => ({ ...pod, status: { containerStatuses: [container] } });
  const exited = containers.find(({ state }) => state?.terminated?.exitCode);
  if (exited) return podProblem(alone(exited));
  // An init container that crashed and then succeeded is not reported.
  const restarted = containers.find(({ state, lastState }) => !state?.terminated && lastState?.terminated?.exitCode);
  const problem = restarted && podProblem(alone({ ...restarted, state: restarted.lastState }));
  return problem && { ...problem, reason: "ContainerRestarted" };
}

/** The crash to keep in `status.lastCrash`: one that a pod shows now, or the stored one while its Job has no pods. */
export function crashToKeep(status: RunState | undefined, { jobs, pods }: Progress): RunState["lastCrash"] {
  const live = pods.filter((pod) => !isDeleting(pod));
  for (const pod of live.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))) {
    const crash = isPodFinished(pod) ? undefined : lastCrash(pod);
    if (crash) return { job: controllerOf(pod)?.name ?? "", reason: crash.reason, message: crash.message };
  }
  const job = jobs.find(({ metadata }) => metadata.name === status?.lastCrash?.job);
  const isEmptied = job && !isComplete(job) && !live.some((pod) => controllerOf(pod)?.uid === job.metadata.uid);
  return isEmptied ? status?.lastCrash : undefined;
}
