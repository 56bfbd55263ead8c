// Pods that were stopped by something other than their own program.
import { LRUCache } from "lru-cache";
import type { Cache } from "../../controller/cache.ts";
import {
  controllerOf,
  type FailureCause,
  findCondition,
  isDeleting,
  type KubeObject,
  type Pod,
} from "../../resources/index.ts";
import { isPodFinished } from "../pod-problem.ts";

export interface Disruption {
  cause: FailureCause;
  message: string;
  pod?: Pod | undefined;
}

/** The reasons that the GPU service gives the `DisruptionTarget` condition. */
export const QUEUE_DISRUPTIONS = {
  Preemption: "PreemptionByGpuQueue",
  TimeLimit: "TimeLimitOfGpuQueue",
  Hardware: "GpuFailed",
} as const;

const BY_KUBERNETES = new Map<string | undefined, [cause: FailureCause, what: string]>([
  ["EvictionByEvictionAPI", ["Drain", "was evicted from"]],
  ["PreemptionByScheduler", ["Preemption", "was preempted by kube-scheduler on"]],
  ["DeletionByTaintManager", ["NodeLost", "was removed from the unreachable or tainted"]],
  ["DeletionByDeviceTaintManager", ["Hardware", "lost a tainted device of"]],
  ["DeletionByPodGC", ["NodeLost", "was lost with"]],
  ["TerminationByKubelet", ["NodeLost", "was stopped by the kubelet of"]],
]);

/** A kubelet that is short of memory or disk evicts the pod that takes most, which is that program's own doing. */
function targetOf(pod: Pod): { reason?: string | undefined; message?: string | undefined } | undefined {
  const condition = findCondition(pod.status?.conditions, "DisruptionTarget");
  if (condition?.status !== "True" || pod.status?.reason === "Evicted") return undefined;
  // A drain also marks the pods that had finished before it.
  const ends = pod.status?.containerStatuses?.map(({ state }) => state?.terminated?.finishedAt) ?? [];
  const hadFinished = ends.length > 0 && ends.every((end) => end && end < (condition.lastTransitionTime ?? ""));
  return hadFinished ? undefined : condition;
}

/** How Kubernetes is stopping a pod, or has stopped it. */
export function disruptionOf(pod: Pod): Disruption | undefined {
  const known = (isDeleting(pod) || isPodFinished(pod)) && BY_KUBERNETES.get(targetOf(pod)?.reason);
  if (!known || !pod.spec.nodeName) return undefined;
  const [cause, what] = known;
  return { cause, message: `pod ${pod.metadata.name} ${what} node ${pod.spec.nodeName}`, pod };
}

/** Why its GpuQueue is stopping a pod. */
export function queueDisruptionOf(pod: Pod): Disruption | undefined {
  const { reason, message = "" } = targetOf(pod) ?? {};
  const cause =
    reason && (["Preemption", "TimeLimit", "Hardware"] as const).find((each) => QUEUE_DISRUPTIONS[each] === reason);
  return cause ? { cause, message, pod } : undefined;
}

const REMEMBERED = 5000;
/** A Job that has run on for this long after it lost a pod fails for a reason of its own. */
const EXPLAINS_FAILURE_MS = 300_000;

/** Remembers the last disruption among each owner's pods, since such a pod is soon gone. */
export class Disruptions {
  private readonly marked = new LRUCache<string, Disruption>({ max: REMEMBERED, ttl: EXPLAINS_FAILURE_MS });
  private readonly stopped = new LRUCache<string, Disruption>({ max: REMEMBERED });

  constructor(pods: Cache<Pod>) {
    const finishedAlone = new WeakSet<Pod>();
    pods.listen((before, after) => {
      const owner = after && controllerOf(after)?.uid;
      if (!after || !owner) return;
      const isUndisturbed = isPodFinished(after) && !isDeleting(after) && !disruptionOf(after);
      if (isUndisturbed || (before && finishedAlone.has(before))) return void finishedAlone.add(after);

      const disruption = disruptionOf(after);
      if (disruption) this.marked.set(owner, disruption);
      if (before && isDeleting(after) && after.status?.phase === "Succeeded")
        this.stopped.set(owner, disruption ?? stoppedFromOutside(after.metadata.name, after));
    });
  }

  /** A pod of this owner that Kubernetes has lately marked as disrupted. */
  of({ metadata }: KubeObject): Disruption | undefined {
    return this.marked.get(metadata.uid);
  }

  /** A pod of this owner that exited with code 0 because it was deleted. */
  stoppedWithSuccess({ metadata }: KubeObject): Disruption | undefined {
    return this.stopped.get(metadata.uid);
  }
}

export function stoppedFromOutside(name: string, pod?: Pod): Disruption {
  return { cause: "Drain", message: `pod ${name} was deleted while it ran`, pod };
}
