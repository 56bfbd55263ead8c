import { type PodTemplate, parseJson, podSpec, type RayCluster } from "@remuda/core/resources";
import { requestsOf } from "@remuda/core/workload";
import { z } from "zod";
import type { Group } from "../cluster/groups.ts";
import type { LiveChild } from "../cluster/live/child.ts";
import type { RaySettings } from "../settings.ts";
import { kai } from "./kai.ts";
import { type BatchScheduler, type Member, type PodNeeds, SUBMITTER_GROUP } from "./scheduler.ts";
import { schedulerPlugins } from "./scheduler-plugins.ts";
import { volcano } from "./volcano.ts";
import { yunikorn } from "./yunikorn.ts";

const SCHEDULERS = { volcano, yunikorn, "kai-scheduler": kai, "scheduler-plugins": schedulerPlugins };

/** On a RayJob's cluster: the `PodNeeds` of its submitter as JSON, while a batch scheduler should hold room for that. */
export const SUBMITTER_NEEDS = "remuda.dev/submitter-needs";

const podNeeds = podSpec
  .pick({ nodeSelector: true, tolerations: true, affinity: true })
  .extend({ requests: z.record(z.string(), z.int().min(0)) });

/** A cluster as the batch scheduler is told of it. */
export interface Gang {
  podGroup: LiveChild | undefined;
  /** A group's template as a member of the gang. */
  join(group: string, template: PodTemplate): PodTemplate;
}

export function batchScheduler({ RAY_BATCH_SCHEDULER: name }: RaySettings): BatchScheduler | undefined {
  return name && SCHEDULERS[name];
}

export function needsOf(template: PodTemplate): PodNeeds {
  const { nodeSelector, tolerations, affinity } = template.spec;
  return { requests: requestsOf(template), nodeSelector, tolerations, affinity };
}

export function gangOf(
  scheduler: BatchScheduler,
  cluster: RayCluster,
  groups: readonly (Group & { withoutGang: PodTemplate })[],
): Gang {
  const members: Member[] = groups.map(({ name, withoutGang, replicas, hosts, worker }) => ({
    group: name,
    needs: needsOf(withoutGang),
    count: replicas * hosts,
    minCount: Math.min(worker?.minReplicas ?? 1, replicas) * hosts,
  }));
  const needs = scheduler.takesSubmitter && parseJson(podNeeds, cluster.metadata.annotations?.[SUBMITTER_NEEDS]);
  if (needs) members.push({ group: SUBMITTER_GROUP, needs, count: 1, minCount: 1 });

  return {
    podGroup: podGroupOf(scheduler, cluster, members),
    join(group, template) {
      if (group === SUBMITTER_GROUP && !scheduler.takesSubmitter) return template;
      const { metadata, spec } = template;
      const { labels, annotations } = scheduler.marks(cluster, members, group);
      return {
        metadata: {
          ...metadata,
          labels: { ...metadata?.labels, ...labels },
          annotations: { ...metadata?.annotations, ...annotations },
        },
        spec: { ...spec, schedulerName: scheduler.schedulerName },
      };
    },
  };
}

function podGroupOf(
  { podGroup }: BatchScheduler,
  cluster: RayCluster,
  members: readonly Member[],
): LiveChild | undefined {
  if (!podGroup) return undefined;
  const name = podGroup.name(cluster);
  const contents = podGroup.contents(cluster, members);
  const manifest = contents && { metadata: { name, annotations: contents.annotations }, spec: contents.spec };
  return { kind: podGroup.kind, name, manifest };
}
