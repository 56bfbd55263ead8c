import { bareKind, type RayCluster, refuseIf } from "@remuda/core/resources";
import { inherited, ORIGIN_KIND, ORIGIN_NAME } from "../names.ts";
import { type BatchScheduler, copiedLabels, podGroupSize } from "./scheduler.ts";

const QUEUE = "volcano.sh/queue-name";
const PRIORITY = "ray.io/priority-class-name";
const TOPOLOGY_MODE = "volcano.sh/network-topology-mode";
const TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier-allowed";

function name({ metadata: { name, labels } }: RayCluster): string {
  return `ray-${(labels?.[ORIGIN_KIND] === "RayJob" && labels[ORIGIN_NAME]) || name}-pg`;
}

function networkTopology({ metadata: { labels } }: RayCluster): object | undefined {
  const { [TOPOLOGY_MODE]: mode, [TOPOLOGY_TIER]: tier } = labels ?? {};
  if (!mode) return undefined;
  refuseIf(!/^\d{1,9}$/.test(tier ?? "0"), `metadata.labels[${TOPOLOGY_TIER}]`, `"${tier}" is not a whole number`);
  return { mode, highestTierAllowed: tier ? Number(tier) : undefined };
}

export const volcano: BatchScheduler = {
  schedulerName: "volcano",
  takesSubmitter: true,
  marks: (cluster, _, group) => ({
    labels: copiedLabels(cluster, { [QUEUE]: QUEUE, [PRIORITY]: PRIORITY }),
    annotations: { "scheduling.k8s.io/group-name": name(cluster), "volcano.sh/task-spec": group },
  }),
  podGroup: {
    kind: bareKind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", "none"),
    name,
    contents: (cluster, members) => ({
      annotations: inherited(cluster.metadata.annotations),
      spec: {
        ...podGroupSize(cluster, members),
        ...copiedLabels(cluster, { [QUEUE]: "queue", [PRIORITY]: "priorityClassName" }),
        networkTopology: networkTopology(cluster),
      },
    }),
  },
};
