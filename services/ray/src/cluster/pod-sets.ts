import { isDeleting, Pod, parseJson, podTemplate, RayCluster } from "@remuda/core/resources";
import { type PodSet } from "@remuda/core/workload";
import type { RaySettings } from "../settings.ts";
import type { ClusterState, DesiredGroup } from "./desired.ts";
import { autoscalerTrims } from "./plan.ts";
import { byGroup, isDead, replicasOf } from "./replicas.ts";

/** On a RayJob's cluster: the JSON of its submitter's pod template, if that has GPUs, which are booked with the rest. */
export const SUBMITTER_TEMPLATE = "remuda.dev/submitter-template";
export const SUBMITTER_POD_SET = "remuda.dev/submitter";

/** The cluster as one gang. A `stuck` pod keeps what was booked for it, so its replacement needs a place of its own. */
export function podSetsOf(state: ClusterState, settings: RaySettings, stuck: readonly Pod[] = []): PodSet[] {
  const { cluster, desired } = state;
  const existing = byGroup(cluster.spec.enableInTreeAutoscaling ? state.pods : []);
  const holding = byGroup(stuck);
  const groups = [desired.head, ...desired.workers].map((group): PodSet => {
    const { name, final: template, hosts, replicas, worker } = group;
    const held = replicas > 0 ? replicasOf(holding.get(name) ?? [], hosts).length : 0;
    const podSet = { name, template, field: `${group.field}.template`, count: (replicas + held) * hosts };
    if (!worker) return podSet;

    // Workers that the autoscaler has not named stay, even beyond `replicas`.
    const staying = autoscalerTrims(cluster, group, settings) ? stayingReplicas(group, existing.get(name) ?? []) : 0;
    const least = leastReplicas(cluster, group);
    const minCount = least === undefined ? undefined : (least + held) * hosts;
    return { ...podSet, step: hosts, count: (Math.max(replicas, staying) + held) * hosts, minCount };
  });
  return [...groups, ...submitterOf(cluster)];
}

/**
 * A first start needs every worker. Later, a cluster can be shrunk to `minReplicas`, and under the autoscaler it also
 * starts again from that. Without the autoscaler, 0 is the default and says nothing of what the work can bear.
 */
function leastReplicas({ spec, status }: RayCluster, { worker, replicas }: DesiredGroup): number | undefined {
  const least = worker?.minReplicas ?? 0;
  if (spec.enableInTreeAutoscaling) return status?.lifecycle?.counts?.running ? least : undefined;
  return status?.lifecycle?.phase === "Running" && least > 0 && least < replicas ? least : undefined;
}

function stayingReplicas({ worker, hosts }: DesiredGroup, pods: readonly Pod[]): number {
  const named = new Set(worker?.scaleStrategy?.workersToDelete);
  const isGoing = (pod: Pod): boolean => isDeleting(pod) || isDead(pod) || named.has(pod.metadata.name);
  return replicasOf(pods, hosts).filter((replica) => !replica.pods.some(isGoing)).length;
}

function submitterOf({ metadata }: RayCluster): PodSet[] {
  const template = parseJson(podTemplate, metadata.annotations?.[SUBMITTER_TEMPLATE]);
  return template ? [{ name: SUBMITTER_POD_SET, template, field: "spec.submitterPodTemplate", count: 1 }] : [];
}
