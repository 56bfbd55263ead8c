import type { Problem } from "@remuda/core/controller";
import {
  advance,
  type Condition,
  clip,
  isDeleting,
  isTrue,
  type Pod,
  type RayCluster,
  type RayClusterStatus,
  removeCondition,
  type Service,
  type Standing,
  sameJson,
  setCondition,
  timestamp,
  type Verdict,
} from "@remuda/core/resources";
import { firstPodProblem, isPodReady, podProblem } from "@remuda/core/workload";
import type { Demand } from "./demand.ts";
import { isLastHead, liveHeads } from "./plan.ts";
import { isHead } from "./replicas.ts";

export const SUSPENDING = "RayClusterSuspending";
const SUSPENDED = "RayClusterSuspended";
const PROVISIONED = "RayClusterProvisioned";
const HEAD_READY = "HeadPodReady";
const REPLICA_FAILURE = "ReplicaFailure";

/** What a turn found, after its writes. */
export interface Findings {
  pods: readonly Pod[];
  service: Service | undefined;
  /** Absent while the spec is invalid. */
  demand?: Demand | undefined;
  incarnations?: Record<string, string> | undefined;
  booking?: Partial<Standing> | undefined;
  /** Worker pods that are wanted, and that the GpuQueue has not granted. */
  ungranted?: number | undefined;
  /** What kept the turn from doing its work. */
  obstacle?: Problem | undefined;
}

/** A suspension that has begun is finished, even if the field flips back. */
export function isStopping({ spec, status }: RayCluster): boolean {
  return spec.suspend === true || isTrue(status?.conditions, SUSPENDING);
}

export function clusterStatus(cluster: RayCluster, found: Findings, now: Date): RayClusterStatus {
  const before = cluster.status ?? {};
  const live = found.pods.filter((pod) => !isDeleting(pod));
  const head = liveHeads(live)[0] ?? live.find(isHead);
  const workers = live.filter((pod) => !isHead(pod));
  const ready = workers.filter(isPodReady).length;

  const suspending = isStopping(cluster) && found.pods.length > 0;
  const suspended = isStopping(cluster) && !suspending;
  const queued = found.booking?.phase === "Queued";
  const whole =
    head !== undefined &&
    isPodReady(head) &&
    ready === workers.length &&
    ready >= (found.demand?.desiredWorkerReplicas ?? Infinity);
  const wasProvisioned = isTrue(before.conditions, PROVISIONED) || before.state === "ready";
  const provisioned = !suspended && !queued && (wasProvisioned || (whole && !suspending));
  const problem =
    found.obstacle ??
    (suspending ? undefined : (headProblem(cluster, live) ?? firstPodProblem(live) ?? shortage(found)));

  let conditions = removeCondition(before.conditions, REPLICA_FAILURE);
  const set = (verdict: Verdict): void => {
    conditions = setCondition(conditions, verdict, now);
  };
  set(headVerdict(head));
  set({
    type: PROVISIONED,
    status: provisioned,
    reason: provisioned ? "AllPodRunningAndReadyFirstTime" : "RayClusterPodsProvisioning",
  });
  set({ type: SUSPENDED, status: suspended, reason: SUSPENDED });
  set({ type: SUSPENDING, status: suspending, reason: SUSPENDING });
  if (problem && /^Failed(Create|Delete)/.test(problem.reason)) {
    const earlier = before.conditions?.filter(({ type }) => type === REPLICA_FAILURE);
    conditions.push(...setCondition(earlier, { type: REPLICA_FAILURE, status: true, ...problem }, now));
  }

  const state = suspended ? "suspended" : provisioned ? "ready" : undefined;
  const words = problem && { reason: problem.reason, message: problem.message };
  const waiting = provisioned ? {} : { reason: "Provisioning", message: "waiting for its pods to be ready" };
  const standing: Standing = isStopping(cluster)
    ? { phase: "Suspended", ...(suspending && { reason: "Suspending", message: "removing its pods" }), ...words }
    : { phase: provisioned ? "Running" : "Pending", ...waiting, ...words, ...found.booking, ...found.obstacle };

  const after: RayClusterStatus = {
    ...before,
    ...found.demand,
    state,
    stateTransitionTimes:
      state && state !== before.state
        ? { ...before.stateTransitionTimes, [state]: timestamp(now) }
        : before.stateTransitionTimes,
    reason: problem ? clip(problem.message) : queued ? found.booking?.message : undefined,
    availableWorkerReplicas: workers.filter(({ status }) => status?.phase === "Running").length,
    readyWorkerReplicas: ready,
    ...addressesOf(head, found.service),
    conditions,
    incarnations: found.incarnations ?? before.incarnations,
    observedGeneration: cluster.metadata.generation,
    lifecycle: advance(before.lifecycle, standing, now),
  };
  return sameJson(before, after) ? before : { ...after, lastUpdateTime: timestamp(now) };
}

function headProblem(cluster: RayCluster, live: readonly Pod[]): Problem | undefined {
  const heads = liveHeads(live).map(({ metadata }) => metadata.name);
  if (heads.length > 1) {
    return {
      reason: "MultipleHeadPods",
      message: `pods ${heads.sort().join(" and ")} are all heads; delete all but one`,
    };
  }
  if (
    live.some(isHead) ||
    isStopping(cluster) ||
    !isLastHead(cluster, Boolean(cluster.status?.incarnations?.headgroup))
  )
    return undefined;
  return { reason: "HeadPodNotFound", message: "its head pod is gone, and this cluster does not get a second" };
}

function shortage({ ungranted }: Findings): Problem | undefined {
  if (!ungranted) return undefined;
  const pods = ungranted === 1 ? "pod waits" : "pods wait";
  return { reason: "WaitingForGpus", message: `${ungranted} more worker ${pods} for GPUs` };
}

function headVerdict(head: Pod | undefined): Verdict {
  const type = HEAD_READY;
  if (!head) return { type, status: false, reason: "HeadPodNotFound", message: "there is no head pod" };
  if (isPodReady(head)) return { type, status: true, reason: "HeadPodRunningAndReady" };
  const { reason, message } = podProblem(head) ?? head.status?.conditions?.find((each) => each.type === "Ready") ?? {};
  return { type, status: false, reason: reason || "ContainersNotReady", message: message ?? "" };
}

function addressesOf(
  head: Pod | undefined,
  service: Service | undefined,
): Pick<RayClusterStatus, "head" | "endpoints"> {
  const { clusterIP, ports } = service?.spec ?? {};
  const podIP = head?.status?.podIP;
  const named = ports?.filter(({ name }) => name);
  return {
    head: {
      podName: head?.metadata.name,
      podIP,
      serviceName: service?.metadata.name,
      serviceIP: clusterIP === "None" ? podIP : clusterIP,
    },
    endpoints:
      named &&
      Object.fromEntries(named.map((each) => [each.name, String(each.nodePort || each.targetPort || each.port)])),
  };
}

/** Whether the only news is that pods are coming up, and more are yet to. Such news can wait for the rest. */
export function isMereProgress(before: RayClusterStatus, after: RayClusterStatus): boolean {
  const [headWas, headIs] = [isTrue(before.conditions, HEAD_READY), isTrue(after.conditions, HEAD_READY)];
  const { readyWorkerReplicas: ready = 0, availableWorkerReplicas: available = 0, desiredWorkerReplicas = 0 } = after;
  const lost =
    (headWas && !headIs) ||
    ready < (before.readyWorkerReplicas ?? 0) ||
    available < (before.availableWorkerReplicas ?? 0);
  return (
    !lost && !(headIs && ready >= desiredWorkerReplicas) && sameJson(withoutProgress(before), withoutProgress(after))
  );
}

function withoutProgress(status: RayClusterStatus): object {
  const others: Condition[] = removeCondition(status.conditions, HEAD_READY);
  return {
    ...status,
    readyWorkerReplicas: 0,
    availableWorkerReplicas: 0,
    head: status.head?.podName,
    conditions: others,
    lastUpdateTime: "",
  };
}

/** The copy that a RayJob or RayService shows. */
export function copyOfStatus({ status }: RayCluster): RayClusterStatus | undefined {
  return status && { ...status, incarnations: undefined };
}
