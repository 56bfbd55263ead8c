import type { Problem } from "@remuda/core/controller";
import {
  clip,
  isDeleting,
  isTrue,
  type Lifecycle,
  type LifecycleUpdate,
  type Pod,
  type RayCluster,
  type RayClusterStatus,
  removeCondition,
  type Service,
  sameJson,
  timestamp,
} from "@remuda/core/resources";
import { firstPodProblem, isPodReady } from "@remuda/core/workload";
import { clusterConditions, HEAD_READY, PROVISIONED, SUSPENDING } from "./conditions.ts";
import type { Demand } from "./demand.ts";
import { isLastHead, liveHeads } from "./plan.ts";
import { isHead } from "./replicas.ts";

/** What a reconcile found, after its writes. */
export interface ClusterFindings {
  pods: readonly Pod[];
  service: Service | undefined;
  /** Absent while the spec is invalid. */
  demand?: Demand | undefined;
  incarnations?: Record<string, string> | undefined;
  /** Worker pods that are wanted, and that the GpuQueue has not granted. */
  ungranted?: number | undefined;
  /** Worker pods that a rolling update has yet to replace. */
  outdated?: number | undefined;
  /** What kept the reconcile from doing its work. */
  problem?: Problem | undefined;
}

/** A suspension that has begun is finished, even if the field flips back. */
export function isStopping({ spec, status }: RayCluster): boolean {
  return spec.suspend === true || isTrue(status?.conditions, SUSPENDING);
}

/** How far the cluster has got. Once all of its pods have been ready it is Running, whatever happens to them later. */
export function clusterPhase(cluster: RayCluster, found: ClusterFindings): LifecycleUpdate {
  if (isStopping(cluster)) {
    const suspending = found.pods.length > 0;
    return { phase: "Suspended", ...(suspending && { reason: "Suspending", message: "removing its pods" }) };
  }
  const { reason, message } = podsProblem(cluster, found) ?? rollout(found) ?? {};
  if (wasProvisioned(cluster) || allPodsReady(found)) return { phase: "Running", reason, message };
  return { phase: "Pending", reason: reason ?? "Provisioning", message: message ?? "waiting for its pods to be ready" };
}

/** KubeRay's fields, given the lifecycle that came of `clusterPhase` and the queue. */
export function clusterStatus(
  cluster: RayCluster,
  found: ClusterFindings,
  lifecycle: Lifecycle,
  now: Date,
): RayClusterStatus {
  const before = cluster.status ?? {};
  const { head, workers } = livePods(found);
  const suspending = isStopping(cluster) && found.pods.length > 0;
  const suspended = isStopping(cluster) && !suspending;
  const provisioned = lifecycle.phase === "Running" || (suspending && wasProvisioned(cluster));
  const state = suspended ? "suspended" : provisioned ? "ready" : undefined;
  const entered = state && state !== before.state && { [state]: timestamp(now) };
  const problem = found.problem ?? (isStopping(cluster) ? undefined : podsProblem(cluster, found));
  const whyQueued = lifecycle.phase === "Queued" ? lifecycle.message : undefined;

  const after: RayClusterStatus = {
    ...before,
    ...found.demand,
    ...addressesOf(head, found.service),
    state,
    stateTransitionTimes: entered ? { ...before.stateTransitionTimes, ...entered } : before.stateTransitionTimes,
    reason: problem ? clip(problem.message) : whyQueued,
    availableWorkerReplicas: workers.filter(({ status }) => status?.phase === "Running").length,
    readyWorkerReplicas: workers.filter(isPodReady).length,
    conditions: clusterConditions(before.conditions, { head, provisioned, suspending, suspended, problem }, now),
    incarnations: found.incarnations ?? before.incarnations,
    observedGeneration: cluster.metadata.generation,
    lifecycle,
  };
  return sameJson(before, after) ? before : { ...after, lastUpdateTime: timestamp(now) };
}

function livePods({ pods }: ClusterFindings): { live: Pod[]; head: Pod | undefined; workers: Pod[] } {
  const live = pods.filter((pod) => !isDeleting(pod));
  return { live, head: liveHeads(live)[0] ?? live.find(isHead), workers: live.filter((pod) => !isHead(pod)) };
}

function wasProvisioned({ status }: RayCluster): boolean {
  return isTrue(status?.conditions, PROVISIONED) || status?.state === "ready";
}

/** Whether the head is ready, and every worker that the spec asks for and the queue has granted. */
function allPodsReady(found: ClusterFindings): boolean {
  const { head, workers } = livePods(found);
  const ungranted = found.ungranted ?? 0;
  const wanted = Math.max(found.demand?.desiredWorkerReplicas ?? Infinity, workers.length);
  return head !== undefined && isPodReady(head) && workers.filter(isPodReady).length >= wanted - ungranted;
}

function podsProblem(cluster: RayCluster, found: ClusterFindings): Problem | undefined {
  const { live } = livePods(found);
  return headProblem(cluster, live) ?? firstPodProblem(live) ?? shortage(found);
}

function headProblem(cluster: RayCluster, live: readonly Pod[]): Problem | undefined {
  const heads = liveHeads(live).map(({ metadata }) => metadata.name);
  if (heads.length > 1) {
    const message = `pods ${heads.sort().join(" and ")} are all heads; delete all but one`;
    return { reason: "MultipleHeadPods", message };
  }
  const hasHadOne = Boolean(cluster.status?.incarnations?.headgroup);
  if (live.some(isHead) || !isLastHead(cluster, hasHadOne)) return undefined;
  return { reason: "HeadPodNotFound", message: "its head pod is gone, and this cluster does not get a second" };
}

function shortage({ ungranted }: ClusterFindings): Problem | undefined {
  if (!ungranted) return undefined;
  const pods = ungranted === 1 ? "pod waits" : "pods wait";
  return { reason: "WaitingForGpus", message: `${ungranted} more worker ${pods} for GPUs` };
}

function rollout({ outdated }: ClusterFindings): Problem | undefined {
  return outdated ? { reason: "UpdatingWorkers", message: `worker pods left to replace: ${outdated}` } : undefined;
}

function addressesOf(head: Pod | undefined, service?: Service): Pick<RayClusterStatus, "head" | "endpoints"> {
  const { clusterIP, ports } = service?.spec ?? {};
  const podIP = head?.status?.podIP;
  const serviceIP = clusterIP === "None" ? podIP : clusterIP;
  const named = ports?.filter(({ name }) => name);
  const endpoints = named?.map(({ name, nodePort, targetPort, port }) => [
    name,
    String(nodePort || targetPort || port),
  ]);
  return {
    head: { podName: head?.metadata.name, podIP, serviceName: service?.metadata.name, serviceIP },
    endpoints: endpoints && Object.fromEntries(endpoints),
  };
}

/** Whether the only change is that some pods have come up while more are to come. Such a write can wait. */
export function isOnlyProgress(before: RayClusterStatus, after: RayClusterStatus): boolean {
  const [headWas, headIs] = [isTrue(before.conditions, HEAD_READY), isTrue(after.conditions, HEAD_READY)];
  const { readyWorkerReplicas: ready = 0, availableWorkerReplicas: available = 0, desiredWorkerReplicas = 0 } = after;
  const lost =
    (headWas && !headIs) ||
    ready < (before.readyWorkerReplicas ?? 0) ||
    available < (before.availableWorkerReplicas ?? 0);
  const finished = headIs && ready >= desiredWorkerReplicas;
  return !lost && !finished && sameJson(withoutProgress(before), withoutProgress(after));
}

function withoutProgress(status: RayClusterStatus): object {
  const blanked = { readyWorkerReplicas: 0, availableWorkerReplicas: 0, lastUpdateTime: "" };
  const conditions = removeCondition(status.conditions, HEAD_READY);
  return { ...status, ...blanked, head: status.head?.podName, conditions };
}

/** The copy that a RayJob or RayService shows. */
export function copyOfStatus({ status }: RayCluster): RayClusterStatus | undefined {
  return status && { ...status, incarnations: undefined };
}
