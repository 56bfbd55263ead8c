import type { RayCluster, RayClusterSpec, WorkerGroupSpec } from "@remuda/core/resources";

/** The group sizes last copied from the config. Only a change is copied again, so scaling done by hand lasts. */
export const SIZED_FROM = "remuda.dev/sized-from";

/** The two bounds go together, because one alone could cross the other. */
function sizesOf(group: WorkerGroupSpec): [string, Partial<WorkerGroupSpec>][] {
  const { groupName, minReplicas, maxReplicas, replicas, suspend } = group;
  return [
    [`${groupName}:bounds=${minReplicas}-${maxReplicas}`, { minReplicas, maxReplicas }],
    [`${groupName}:replicas=${replicas}`, { replicas }],
    [`${groupName}:suspend=${Boolean(suspend)}`, { suspend }],
  ];
}

export function sizesStamp({ workerGroupSpecs = [] }: RayClusterSpec): string {
  return workerGroupSpecs.flatMap((group) => sizesOf(group).map(([text]) => text)).join(" ");
}

/** The cluster's groups with the sizes that the config has changed. One adopted from KubeRay keeps all of its own. */
export function resized({ metadata, spec }: RayCluster, config: RayClusterSpec): WorkerGroupSpec[] {
  const taken = new Set((metadata.annotations?.[SIZED_FROM] ?? sizesStamp(config)).split(" "));
  return (spec.workerGroupSpecs ?? []).map((group) => {
    const goal = config.workerGroupSpecs?.find(({ groupName }) => groupName === group.groupName);
    const changes = (goal ? sizesOf(goal) : []).filter(([text]) => !taken.has(text)).map(([, fields]) => fields);
    return Object.assign({}, group, ...changes, spec.enableInTreeAutoscaling && { replicas: group.replicas });
  });
}
