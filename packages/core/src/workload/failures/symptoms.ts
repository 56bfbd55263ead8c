// What a pod's status shows of a failure, before any log is read.
import { type ContainerStatus, type FailureCause, isDeleting, type Pod } from "../../resources/index.ts";
import { containersOf, podProblem, startProblemOf } from "../pod-problem.ts";

export interface Symptom {
  /** Differs between the runs of one container. */
  id: string;
  pod: Pod;
  cause: FailureCause;
  message: string;
  /** RFC 3339, in whole seconds. */
  time: string | undefined;
  exitCode?: number | undefined;
  /** It stands in for a log that cannot be read. */
  terminationMessage?: string | undefined;
  /** The container whose log tells more, and whether it has been started again since. */
  log?: { container: string; previous: boolean } | undefined;
}

/** A pod that is being deleted exits because it was told to, so it has a symptom only from before that. */
export function symptomOf(pod: Pod): Symptom | undefined {
  const { metadata, status } = pod;
  if (status?.phase === "Succeeded") return undefined;

  const [exit] = containersOf(pod)
    .flatMap((container) => exitOf(pod, container) ?? [])
    .sort((a, b) => (a.time ?? "").localeCompare(b.time ?? ""));
  if (status?.reason === "Evicted") {
    const cause = status.message?.includes("memory") ? "OutOfMemory" : "Program";
    return {
      time: undefined,
      ...exit,
      id: metadata.uid,
      pod,
      cause,
      message: `pod ${metadata.name}: ${status.message}`,
    };
  }
  if (exit) return isDeleting(pod) && !((exit.time ?? "") < deletedAt(pod)) ? undefined : exit;

  // One pull that fails is tried again within seconds.
  const problem = startProblemOf(pod);
  if (!problem || problem.reason === "ErrImagePull") return undefined;
  return { id: `${metadata.uid}/start`, pod, cause: "Image", message: problem.message, time: undefined };
}

function deletedAt({ metadata }: Pod): string {
  const endOfGrace = Date.parse(metadata.deletionTimestamp ?? "");
  return new Date(endOfGrace - 1000 * (metadata.deletionGracePeriodSeconds ?? 0)).toISOString();
}

function exitOf(pod: Pod, { name, state, lastState, restartCount }: ContainerStatus): Symptom | undefined {
  const ended = state?.terminated ?? lastState?.terminated;
  if (!ended?.exitCode) return undefined;
  const { exitCode, reason = "Error", finishedAt, message: terminationMessage } = ended;
  const alone = { name, restartCount, ready: false, state: { terminated: ended } };
  const previous = state?.running !== undefined;
  return {
    id: `${pod.metadata.uid}/${name}/${restartCount - Number(previous)}`,
    pod,
    cause: reason === "OOMKilled" ? "OutOfMemory" : reason === "StartError" ? "Image" : "Program",
    message: podProblem({ ...pod, status: { containerStatuses: [alone] } })?.message ?? "",
    terminationMessage,
    time: finishedAt ?? undefined,
    exitCode,
    log: { container: name, previous },
  };
}
