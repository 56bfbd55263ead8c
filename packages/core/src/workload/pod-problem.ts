import { type ContainerStatus, findCondition, isDeleting, isTrue, type Pod } from "../resources/index.ts";

/** Why a pod is not doing its work. The message holds no clock or counter, so it can stand in a status without churn. */
export interface PodProblem {
  pod: string;
  reason: string;
  message: string;
}

/** Waiting reasons that every healthy start passes through. */
const STARTING = new Set(["ContainerCreating", "PodInitializing"]);

export function isPodReady(pod: Pod): boolean {
  return pod.status?.phase === "Running" && isTrue(pod.status.conditions, "Ready") && !isDeleting(pod);
}

export function isPodFinished(pod: Pod): boolean {
  return pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
}

export function podProblem({ metadata: { name }, spec, status = {} }: Pod): PodProblem | undefined {
  const problem = (reason: string, detail: string): PodProblem => ({
    pod: name,
    reason,
    message: `pod ${name}: ${detail}`,
  });
  const scheduled = findCondition(status.conditions, "PodScheduled");
  if (scheduled?.reason === "Unschedulable") return problem("Unschedulable", scheduled.message ?? "no node fits");
  if (status.phase === "Succeeded") return undefined;
  if (status.phase === "Failed" && status.reason) return problem(status.reason, status.message ?? status.reason);

  for (const container of containersOf({ status })) {
    const declared = [...(spec.initContainers ?? []), ...spec.containers].find((each) => each.name === container.name);
    const found = containerProblem(container, declared?.terminationMessagePolicy === "FallbackToLogsOnError");
    if (found) return problem(found.reason, `container ${container.name} ${found.detail}`);
  }
  return status.phase === "Failed" ? problem("Failed", status.message ?? "failed") : undefined;
}

export function containersOf({ status }: Pick<Pod, "status">): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

const START_ERRORS =
  /^(CreateContainer(Config)?Error|ImagePullBackOff|ImageInspectError|ErrImage(Never)?Pull|RegistryUnavailable|InvalidImageName)$/;

/** Why the kubelet cannot get a container's image, or cannot create the container. */
export function startProblemOf(pod: Pod): PodProblem | undefined {
  const blocked = containersOf(pod).find(({ state }) => START_ERRORS.test(state?.waiting?.reason ?? ""));
  return blocked && podProblem({ ...pod, status: { containerStatuses: [blocked] } });
}

/** The problem of the first pod by name that has one. */
export function firstPodProblem(pods: readonly Pod[]): PodProblem | undefined {
  return pods.reduce<PodProblem | undefined>(
    (first, pod) => (first && first.pod < pod.metadata.name ? first : (podProblem(pod) ?? first)),
    undefined,
  );
}

/** A termination message that may be the end of the log is left out, since more people can read a status than a log. */
function containerProblem(
  { state, lastState }: ContainerStatus,
  mayQuoteLog: boolean,
): { reason: string; detail: string } | undefined {
  const { reason, message } = state?.waiting ?? {};
  const ended = reason === "CrashLoopBackOff" ? lastState?.terminated : state?.terminated;
  if (ended && (ended.exitCode !== 0 || reason)) {
    const cause = ended.reason && ended.reason !== "Error" ? ` (${ended.reason})` : "";
    const last = ended.message && (!mayQuoteLog || ended.reason === "StartError") ? `: ${ended.message.trim()}` : "";
    return { reason: reason ?? ended.reason ?? "Error", detail: `exited with code ${ended.exitCode}${cause}${last}` };
  }
  if (!reason || STARTING.has(reason)) return undefined;
  return { reason, detail: `cannot start: ${message ?? reason}` };
}
