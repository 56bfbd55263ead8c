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
  const is = (type: string, status: boolean): object => ({
    type,
    status: status ? "True" : "False",
    lastTransitionTime: now,
  });
  return [is("Initialized", true), is("ContainersReady", ready), is("Ready", ready)];
}

export function runningStatus(pod: Pod, podIP: string, ready: boolean): object {
  const now = timestamp(new Date());
  const state = { running: { startedAt: now } };
  const containerStatuses = pod.spec.containers.map(({ name }) => ({
    name,
    ready,
    started: true,
    restartCount: 0,
    state,
    ...IMAGE,
  }));
  return {
    phase: "Running",
    podIP,
    podIPs: [{ ip: podIP }],
    startTime: now,
    conditions: conditions(ready, now),
    containerStatuses,
  };
}

/** The pod ends once all its containers have. Nothing is restarted, whatever its policy. */
export function exitedStatus(pod: Pod, { code, container, reason, message }: Exit): object {
  const now = timestamp(new Date());
  const terminated = {
    exitCode: code,
    reason: reason ?? (code === 0 ? "Completed" : "Error"),
    message,
    finishedAt: now,
  };
  const containerStatuses = pod.spec.containers.map(({ name }) => {
    const before = pod.status?.containerStatuses?.find((status) => status.name === name);
    const spared = before && (before.state?.terminated || (container !== undefined && container !== name));
    return {
      ...IMAGE,
      ...(spared ? before : { name, ready: false, restartCount: before?.restartCount ?? 0, state: { terminated } }),
    };
  });
  const codes = containerStatuses.map(({ state }) => state?.terminated?.exitCode);
  const phase = codes.includes(undefined) ? "Running" : codes.some(Boolean) ? "Failed" : "Succeeded";
  return { phase, conditions: conditions(false, now), containerStatuses };
}

export function waitingStatus(pod: Pod, reason: string, message: string): object {
  const state = { waiting: { reason, message } };
  return {
    containerStatuses: pod.spec.containers.map(({ name }) => ({
      name,
      ready: false,
      restartCount: 0,
      state,
      ...IMAGE,
    })),
  };
}
