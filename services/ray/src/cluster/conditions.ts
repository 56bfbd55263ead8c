import type { Problem } from "@remuda/core/controller";
import {
  type Condition,
  type ConditionUpdate,
  findCondition,
  type Pod,
  removeCondition,
  setConditions,
} from "@remuda/core/resources";
import { isPodReady, podProblem } from "@remuda/core/workload";
import { isReplicaFailure } from "./write-failures.ts";

export const SUSPENDING = "RayClusterSuspending";
export const HEAD_READY = "HeadPodReady";
export const PROVISIONED = "RayClusterProvisioned";
const SUSPENDED = "RayClusterSuspended";
const REPLICA_FAILURE = "ReplicaFailure";

export interface ClusterFacts {
  head: Pod | undefined;
  provisioned: boolean;
  suspending: boolean;
  suspended: boolean;
  problem: Problem | undefined;
}

/** KubeRay's conditions of a RayCluster. */
export function clusterConditions(before: Condition[] | undefined, facts: ClusterFacts, now: Date): Condition[] {
  const { head, provisioned, suspending, suspended, problem } = facts;
  const failure = problem && isReplicaFailure(problem) ? [{ type: REPLICA_FAILURE, status: true, ...problem }] : [];
  const provisioning = provisioned ? "AllPodRunningAndReadyFirstTime" : "RayClusterPodsProvisioning";
  const updates: ConditionUpdate[] = [
    headReady(head),
    { type: PROVISIONED, status: provisioned, reason: provisioning },
    { type: SUSPENDED, status: suspended, reason: SUSPENDED },
    { type: SUSPENDING, status: suspending, reason: SUSPENDING },
    ...failure,
  ];
  // ReplicaFailure is never False: it is removed instead.
  return setConditions(failure.length > 0 ? before : removeCondition(before, REPLICA_FAILURE), updates, now);
}

function headReady(head: Pod | undefined): ConditionUpdate {
  const type = HEAD_READY;
  if (!head) return { type, status: false, reason: "HeadPodNotFound", message: "there is no head pod" };
  if (isPodReady(head)) return { type, status: true, reason: "HeadPodRunningAndReady" };
  const { reason, message } = podProblem(head) ?? findCondition(head.status?.conditions, "Ready") ?? {};
  return { type, status: false, reason: reason || "ContainersNotReady", message: message ?? "" };
}
