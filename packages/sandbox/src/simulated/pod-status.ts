import { type Pod, timestamp } from "@remuda/core/resources";

/** How a container, or every container, ends. */
export interface Exit {
  code: number;
  container?: string;
  reason?: string;
  message?: string;
}

const IMAGE = { image: "simulated", imageID: "" };

function conditions(ready: boolean, now: string): object[] {
  const holds = Object.entries({ Initialized: true, ContainersReady: ready, Ready: ready });
  return holds.map(([type, status]) => ({ type, status: status ? "True" : "False", lastTransitionTime: now }));
}

/** The statuses of a pod's containers, all in one state. */
function allIn(pod: Pod, state: object, more?: object): object[] {
  return pod.spec.containers.map(({ name }) => ({ name, ready: false, restartCount: 0, state, ...IMAGE, ...more }));
}

export function runningStatus(pod: Pod, podIP: string, ready: boolean): object {
  const now = timestamp(new Date());
  const containerStatuses = allIn(pod, { running: { startedAt: now } }, { ready, started: true });
  const addresses = { podIP, podIPs: [{ ip: podIP }] };
  return { phase: "Running", ...addresses, startTime: now, conditions: conditions(ready, now), containerStatuses };
}

/** The pod ends once all its containers have. Nothing is restarted, whatever its policy. */
export function exitedStatus(pod: Pod, { code, container, reason, message }: Exit): object {
  const now = timestamp(new Date());
  const usualReason = code === 0 ? "Completed" : "Error";
  const terminated = { exitCode: code, reason: reason ?? usualReason, message, finishedAt: now };
  const containerStatuses = pod.spec.containers.map(({ name }) => {
    const before = pod.status?.containerStatuses?.find((status) => status.name === name);
    const spared = before && (before.state?.terminated || (container !== undefined && container !== name));
    if (spared) return { ...IMAGE, ...before };
    return { ...IMAGE, name, ready: false, restartCount: before?.restartCount ?? 0, state: { terminated } };
  });
  const codes = containerStatuses.map(({ state }) => state?.terminated?.exitCode);
  const phase = codes.includes(undefined) ? "Running" : codes.some(Boolean) ? "Failed" : "Succeeded";
  return { phase, conditions: conditions(false, now), containerStatuses };
}

export function waitingStatus(pod: Pod, reason: string, message: string): object {
  return { containerStatuses: allIn(pod, { waiting: { reason, message } }) };
}
