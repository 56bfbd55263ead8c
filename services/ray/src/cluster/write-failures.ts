import { isChildError } from "@remuda/core/apply";
import { type Problem, problemOf } from "@remuda/core/controller";
import { Pod, type RayCluster } from "@remuda/core/resources";
import { HEAD_GROUP, podNameStem } from "../names.ts";
import { isHead } from "./replicas.ts";

/** KubeRay's reasons for the `ReplicaFailure` condition, each with that of its Event. */
const POD_FAILURES = new Map([
  ["FailedCreateHeadPod", "FailedToCreateHeadPod"],
  ["FailedCreateWorkerPod", "FailedToCreateWorkerPod"],
  ["FailedDeleteHeadPod", "FailedToDeleteHeadPod"],
  ["FailedDeleteWorkerPod", "FailedToDeleteWorkerPod"],
  ["FailedDeleteAllPods", "FailedToDeleteAllPods"],
]);

export function isReplicaFailure({ reason }: Problem): boolean {
  return POD_FAILURES.has(reason);
}

export function eventReason({ reason }: Problem): string {
  return reason === "InvalidSpec" ? "InvalidRayClusterSpec" : (POD_FAILURES.get(reason) ?? reason);
}

/** A failed write under KubeRay's reason for it. `undeleted` is a pod that should have gone and is still there. */
export function writeFailure({ metadata }: RayCluster, error: unknown, undeleted: Pod | undefined): Problem {
  const { reason, message } = problemOf(error);
  if (!isChildError(error))
    return { reason: undeleted ? `FailedDelete${isHead(undeleted) ? "Head" : "Worker"}Pod` : reason, message };
  if (error.kind !== Pod) return { reason: `FailedToCreate${error.kind.kind}`, message };
  // A head's name is its stem, with or without a dash and five characters.
  const wasHead = [error.ref.name, error.ref.name.slice(0, -6)].includes(podNameStem(metadata.name, HEAD_GROUP));
  return { reason: wasHead ? "FailedCreateHeadPod" : "FailedCreateWorkerPod", message };
}
