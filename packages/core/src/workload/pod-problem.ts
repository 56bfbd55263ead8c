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

export function podProblem({ metadata: { name }, status = {} }: Pod): PodProblem | undefined {
  const problem = (reason: string, detail: string): PodProblem => ({
    pod: name,
    reason,
    message: `pod ${name}: ${detail}`,
  });
  const scheduled = findCondition(status.conditions, "PodScheduled");
  if (scheduled?.reason === "Unschedulable") return problem("Unschedulable", scheduled.message ?? "no node fits");
  if (status.phase === "Succeeded") return undefined;
  if (status.phase === "Failed" && status.reason) return problem(status.reason, status.message ?? status.reason);

  for (const container of [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]) {
    const found = containerProblem(container);
    if (found) return problem(found.reason, `container ${container.name} ${found.detail}`);
  }
  return status.phase === "Failed" ? problem("Failed", status.message ?? "failed") : undefined;
}

/** The problem of the first pod by name that has one. */
export function firstPodProblem(pods: readonly Pod[]): PodProblem | undefined {
  return pods.reduce<PodProblem | undefined>(
    (first, pod) => (first && first.pod < pod.metadata.name ? first : (podProblem(pod) ?? first)),
    undefined,
  );
}

function containerProblem({ state, lastState }: ContainerStatus): { reason: string; detail: string } | undefined {
  const { reason, message } = state?.waiting ?? {};
  const ended = reason === "CrashLoopBackOff" ? lastState?.terminated : state?.terminated;
  if (ended && (ended.exitCode !== 0 || reason)) {
    const cause = ended.reason && ended.reason !== "Error" ? ` (${ended.reason})` : "";
    const last = ended.message ? `: ${ended.message.trim()}` : "";
    return { reason: reason ?? ended.reason ?? "Error", detail: `exited with code ${ended.exitCode}${cause}${last}` };
  }
  if (!reason || STARTING.has(reason)) return undefined;
  return { reason, detail: `cannot start: ${message ?? reason}` };
}
