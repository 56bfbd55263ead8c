import { bareKind } from "@remuda/core/resources";
import { type BatchScheduler, podGroupSize, wantsGang } from "./scheduler.ts";

export const schedulerPlugins: BatchScheduler = {
  schedulerName: "scheduler-plugins-scheduler",
  takesSubmitter: false,
  marks: (cluster) =>
    wantsGang(cluster) ? { labels: { "scheduling.x-k8s.io/pod-group": cluster.metadata.name } } : {},
  podGroup: {
    kind: bareKind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", "none"),
    name: ({ metadata }) => metadata.name,
    contents: (cluster, members) => (wantsGang(cluster) ? { spec: podGroupSize(cluster, members) } : undefined),
  },
};
