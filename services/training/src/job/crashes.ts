import type { Job, Pod, TrainJobStatus } from "@remuda/core/resources";
import { type PodProblem, podProblem } from "@remuda/core/workload";

// Under `restartPolicy: OnFailure`, Kubernetes deletes a Job's pods before it marks the Job failed. So why they crashed
// is put in the TrainJob's status while they live, and is taken from there at the end.

/** How a container that has since been restarted ended. */
export function lastCrash(pod: Pod): PodProblem | undefined {
  const crashed = pod.status?.containerStatuses?.find(({ lastState }) => lastState?.terminated?.exitCode);
  const before =
    crashed && podProblem({ ...pod, status: { containerStatuses: [{ ...crashed, state: crashed.lastState }] } });
  return before && { ...before, reason: "ContainerRestarted" };
}

/** The status message, if it tells of a crash in one of this Job's pods. */
export function rememberedCrash(status: TrainJobStatus | undefined, { metadata }: Job): string | undefined {
  const message = status?.message;
  return message?.startsWith(`pod ${metadata.name}-`) && message.includes(" exited with code ") ? message : undefined;
}
