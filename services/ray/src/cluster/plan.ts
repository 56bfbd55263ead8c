import { isDeleting, isTrue, type Pod, type RayCluster, sumBy } from "@remuda/core/resources";
import { type Booking, mayRun, podProblem } from "@remuda/core/workload";
import { SUBMISSION_MODE } from "../names.ts";
import type { RaySettings } from "../settings.ts";
import { PROVISIONED } from "./conditions.ts";
import type { ClusterState, DesiredCluster, DesiredGroup } from "./desired.ts";
import { encodeIncarnations, historyOf } from "./incarnations.ts";
import { type GroupPlan, planGroup } from "./plan-group.ts";
import { byGroup, isDead, isHead, replicasOf, withIncarnations } from "./replicas.ts";
import { nextToUpdate, workersToUpdate } from "./rolling-update.ts";
import { HASH_VERSION, HASHED_BY, SPEC_HASH } from "./spec-hash.ts";

export const TEMPLATE_DIGEST = "remuda.dev/template";
export const NO_NEW_HEAD = "ray.io/disable-provisioned-head-restart";

export type PodPlans = Map<DesiredGroup, GroupPlan>;

/** The pods that stay and the pods to add, by group. Any other pod, such as one of a removed group, is deleted. */
export function planPods(seen: ClusterState, booking: Booking, settings: RaySettings, now: Date): PodPlans {
  const { cluster, desired } = seen;
  const pods = byGroup(seen.pods);
  const outdated = outdatedPods(seen);
  const toUpdate = workersToUpdate(seen);
  const plan: PodPlans = new Map();

  for (const group of [desired.head, ...desired.workers]) {
    const own = pods.get(group.name) ?? [];
    const history = historyOf(cluster, group.name);
    if (!group.worker && mayRun(booking) && outdated.size === 0 && isHeadLeftAlone(cluster, own, history)) {
      plan.set(group, { keep: own, add: [], broken: [], history: withIncarnations(history, replicasOf(own, 1), 1) });
      continue;
    }
    const granted = mayHaveAll(cluster, booking) ? Infinity : Math.floor(booking.granted(group.name) / group.hosts);
    const named = new Set(group.worker?.scaleStrategy?.workersToDelete);
    const isLeaving = (pod: Pod): boolean =>
      named.has(pod.metadata.name) ||
      outdated.has(pod) ||
      booking.isPreempted?.(pod) ||
      isStuckOnOldTemplate(pod, group);
    const rollout = {
      hosts: group.hosts,
      replicas: Math.min(group.replicas, Math.floor(booking.granted(group.name) / group.hosts)),
      maxUnavailable: cluster.spec.upgradeStrategy?.rollingUpdate?.maxUnavailable,
      isOutdated: (pod: Pod) => toUpdate.has(pod),
      isLeaving,
    };
    const updating = nextToUpdate(rollout, toUpdate.size > 0 ? own : []);
    const goal = {
      hosts: group.hosts,
      fillTo: outdated.size > 0 ? 0 : Math.min(group.replicas, granted),
      trimTo: Math.min(autoscalerTrims(cluster, group, settings) ? Infinity : group.replicas, granted),
      mustDelete: (pod: Pod) => isLeaving(pod) || updating.has(pod),
      history,
    };
    plan.set(group, planGroup(goal, own, now));
  }
  return plan;
}

/**
 * Under the autoscaler, workers beyond the grant are made too, and wait behind their gate. Version 2 takes a worker
 * with no pod for one that failed to launch, and would keep adding to `replicas`.
 */
function mayHaveAll({ spec }: RayCluster, { state }: Booking): boolean {
  return state === "unmanaged" || (state === "admitted" && spec.enableInTreeAutoscaling === true);
}

/** The autoscaler knows which workers are idle, so under it only those that it names are removed. */
export function autoscalerTrims({ spec }: RayCluster, { worker }: DesiredGroup, settings: RaySettings): boolean {
  return worker !== undefined && spec.enableInTreeAutoscaling === true && !settings.ENABLE_RANDOM_POD_DELETE;
}

/** No head is created or deleted while there are two, as either may hold the work, or if none may be replaced. */
function isHeadLeftAlone(cluster: RayCluster, heads: readonly Pod[], history: readonly number[]): boolean {
  return liveHeads(heads).length > 1 || isLastHead(cluster, heads.length > 0 || history.length > 0);
}

export function liveHeads(pods: readonly Pod[]): Pod[] {
  return pods.filter((pod) => isHead(pod) && !isDeleting(pod) && !isDead(pod));
}

/** Whether the cluster must not get another head once this one is gone. */
export function isLastHead({ metadata, status }: RayCluster, hasHadOne: boolean): boolean {
  // A head with a submitter inside would run the job again.
  if (metadata.labels?.[SUBMISSION_MODE] === "SidecarMode" && hasHadOne) return true;
  return metadata.annotations?.[NO_NEW_HEAD] === "true" && isTrue(status?.conditions, PROVISIONED);
}

/** Under the Recreate strategy, the pods from before an edit. No pod is added until all of them are gone. */
function outdatedPods({ cluster, desired, pods }: ClusterState): Set<Pod> {
  if (cluster.spec.upgradeStrategy?.type !== "Recreate") return new Set();
  const isStamped = ({ metadata }: Pod): boolean => metadata.annotations?.[HASHED_BY] === HASH_VERSION;
  const differs = (pod: Pod): boolean => isStamped(pod) && pod.metadata.annotations?.[SPEC_HASH] !== desired.hash;
  if (!pods.some((pod) => isHead(pod) && differs(pod))) return new Set(pods.filter(differs));
  // KubeRay's workers have no hash of ours. Only the head's shows that they are outdated, so it is deleted last.
  const unstamped = pods.some((pod) => !isHead(pod) && !differs(pod) && !isDeleting(pod));
  return new Set(unstamped ? pods.filter((pod) => !isHead(pod)) : pods);
}

/** A pod that never started loses nothing by making way for the corrected template. */
function isStuckOnOldTemplate(pod: Pod, { digest }: DesiredGroup): boolean {
  const made = pod.metadata.annotations?.[TEMPLATE_DIGEST];
  return pod.status?.phase === "Pending" && made !== undefined && made !== digest && podProblem(pod) !== undefined;
}

/** What `status.incarnations` should be once a plan has been carried out, and these pods exist. */
export function incarnationsAfter({ status }: RayCluster, plan: PodPlans, pods: Pod[]): Record<string, string> {
  const existing = byGroup(pods);
  const histories = [...plan].flatMap(([{ name, hosts }, { history, add }]) => {
    const counts =
      add.length > 0 ? withIncarnations(history, replicasOf(existing.get(name) ?? [], hosts), hosts) : history;
    return counts.length > 0 ? [[name, encodeIncarnations(counts)] as const] : [];
  });
  return { ...status?.incarnations, ...Object.fromEntries(histories) };
}

/** How many pods a running cluster wants beyond what its claim has been granted. */
export function ungranted({ workers }: DesiredCluster, booking: Booking): number {
  if (booking.state !== "admitted") return 0;
  return sumBy(workers, ({ name, replicas, hosts }) => Math.max(replicas * hosts - booking.granted(name), 0));
}
