import { groupBy, isDeleting, type Pod } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { GROUP, HEAD_GROUP, NODE_TYPE, REPLICA_INDEX, REPLICA_NAME } from "../names.ts";
import { MOST_WORKERS } from "./limits.ts";

export const INCARNATION = "remuda.dev/incarnation";

/** Pods that live and die together: one, unless the group has several hosts. */
export interface Replica {
  /** Absent on a pod from an old KubeRay. */
  index: number | undefined;
  /** Absent on a pod from KubeRay. */
  incarnation: number | undefined;
  pods: Pod[];
}

export function isHead(pod: Pod): boolean {
  return pod.metadata.labels?.[NODE_TYPE] === "head";
}

export function isRayNode(pod: Pod): boolean {
  return isHead(pod) || pod.metadata.labels?.[NODE_TYPE] === "worker";
}

/** Whether the pod's Ray container has ended for good, even if a sidecar keeps the pod running. */
export function isDead(pod: Pod): boolean {
  if (isPodFinished(pod)) return true;
  if (pod.spec.restartPolicy !== "Never") return false;
  const ray = pod.status?.containerStatuses?.find(({ name }) => name === pod.spec.containers[0]?.name);
  return ray?.state?.terminated !== undefined;
}

export function byGroup(pods: readonly Pod[]): Map<string, Pod[]> {
  return groupBy(pods, (pod) => (isHead(pod) ? HEAD_GROUP : (pod.metadata.labels?.[GROUP] ?? "")));
}

export function replicasOf(pods: readonly Pod[], hosts: number): Replica[] {
  const guessed = guessedReplicas(pods, hosts);
  const replicaKey = (pod: Pod): string =>
    (hosts > 1 && pod.metadata.labels?.[REPLICA_NAME]) || guessed.get(pod) || pod.metadata.uid;
  return [...groupBy(pods, replicaKey).values()].map((together) => {
    const [first] = together;
    const { labels, annotations } = first?.metadata ?? {};
    return {
      index: first && isHead(first) ? 0 : wholeNumber(labels?.[REPLICA_INDEX], 2 * MOST_WORKERS),
      // A lone pod of a group that has since been given more hosts is not the start of a replica.
      incarnation: hosts > 1 && !labels?.[REPLICA_NAME] ? undefined : wholeNumber(annotations?.[INCARNATION], 1e9 - 1),
      pods: together,
    };
  });
}

/**
 * Without multi-host indexing, KubeRay did not say which workers belong together, so they are grouped by age. Dead and
 * terminating pods come last, or each one that went would shift a healthy pod into a replica that is being deleted.
 */
function guessedReplicas(pods: readonly Pod[], hosts: number): Map<Pod, string> {
  if (hosts <= 1) return new Map();
  const rank = (pod: Pod): string =>
    `${Number(isDeleting(pod) || isDead(pod))} ${pod.metadata.creationTimestamp} ${pod.metadata.name}`;
  const unlabelled = pods
    .filter(({ metadata: { labels } }) => !labels?.[REPLICA_NAME] && !labels?.[REPLICA_INDEX])
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  return new Map(unlabelled.map((pod, place) => [pod, `#${Math.floor(place / hosts)}`]));
}

/** The history of a group once these replicas are counted. One that is still being put together is not, yet. */
export function withIncarnations(history: readonly number[], replicas: readonly Replica[], hosts: number): number[] {
  const counts = [...history];
  for (const { index, incarnation, pods } of replicas) {
    if (index === undefined || (pods.length < hosts && !pods.some(isDeleting))) continue;
    counts[index] = Math.max(counts[index] ?? 0, (incarnation ?? 0) + 1);
  }
  return counts;
}

function wholeNumber(text: string | undefined, limit: number): number | undefined {
  return text !== undefined && /^\d+$/.test(text) && Number(text) < limit ? Number(text) : undefined;
}
