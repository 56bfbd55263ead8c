import { isDeleting, type Pod } from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import type { ClusterState, DesiredGroup } from "./desired.ts";
import { GROUP_HASH } from "./group-hash.ts";
import { byGroup, isDead, isHead, type Replica, replicasOf } from "./replicas.ts";
import { HASH_VERSION, HASHED_BY, SPEC_HASH } from "./spec-hash.ts";

/** With `rollingUpdate`, the workers that were made from an earlier version of their group. */
export function workersToUpdate({ cluster, desired, pods }: ClusterState): Set<Pod> {
  if (!cluster.spec.upgradeStrategy?.rollingUpdate) return new Set();
  const specHashOf = (pod: Pod | undefined): string | undefined =>
    pod?.metadata.annotations?.[HASHED_BY] === HASH_VERSION ? pod.metadata.annotations[SPEC_HASH] : undefined;
  const ofHead = specHashOf(pods.find(isHead)) ?? desired.hash;
  const isOutdated = (pod: Pod, group: DesiredGroup): boolean => {
    const made = pod.metadata.annotations?.[GROUP_HASH];
    // Of a worker from KubeRay or an earlier release, all that is known is whether the cluster's spec has changed.
    return made ? made !== group.hash : (specHashOf(pod) ?? ofHead) !== desired.hash;
  };
  const own = byGroup(pods);
  return new Set(
    desired.workers.flatMap((group) => own.get(group.name)?.filter((pod) => isOutdated(pod, group)) ?? []),
  );
}

export interface Rollout {
  hosts: number;
  /** Replicas that the group should have running. */
  replicas: number;
  maxUnavailable: number | string | undefined;
  isOutdated(pod: Pod): boolean;
  /** Whether it is about to be deleted for another reason. */
  isLeaving(pod: Pod): boolean;
}

/** The outdated pods of one group to replace now: all that are unavailable anyway, and as many others as may be. */
export function nextToUpdate(rollout: Rollout, pods: readonly Pod[]): Set<Pod> {
  const { hosts, replicas, maxUnavailable = 1 } = rollout;
  const works = (pod: Pod): boolean => isPodReady(pod) && !isDeleting(pod) && !isDead(pod) && !rollout.isLeaving(pod);
  const isAvailable = (replica: Replica): boolean => replica.pods.length === hosts && replica.pods.every(works);
  const all = replicasOf(pods, hosts).sort((a, b) => (b.index ?? -1) - (a.index ?? -1));
  const outdated = all.filter((replica) => replica.pods.some((pod) => rollout.isOutdated(pod)));

  const allowed =
    typeof maxUnavailable === "number"
      ? maxUnavailable
      : Math.floor((replicas * Number.parseInt(maxUnavailable, 10)) / 100);
  const unavailable = Math.max(replicas - all.filter(isAvailable).length, 0);
  const room = Math.max(Math.max(allowed, 1) - unavailable, 0);
  const next = [...outdated.filter((replica) => !isAvailable(replica)), ...outdated.filter(isAvailable).slice(0, room)];
  return new Set(next.flatMap((replica) => replica.pods));
}
