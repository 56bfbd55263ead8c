import type { Controller } from "@remuda/core/controller";
import {
  hashJson,
  type InvalidSpec,
  orInvalid,
  type Pod,
  type PodTemplate,
  RayCluster,
  refuseIf,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import { batchScheduler, type Gang, gangOf } from "../batch/gang.ts";
import { checkName } from "../checks.ts";
import { ORIGIN_KIND } from "../names.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { type Demand, demandOf } from "./demand.ts";
import { groupHash } from "./group-hash.ts";
import type { Group } from "./groups.ts";
import { finalTemplate } from "./pod/template.ts";
import { servePorts, wantsServeService } from "./services.ts";
import { specHash } from "./spec-hash.ts";
import { readClusterSpec } from "./validate.ts";

export interface DesiredGroup extends Group {
  /** The user's template with all that Remuda adds. */
  final: PodTemplate;
  /** The same, less what a batch scheduler is told. */
  withoutGang: PodTemplate;
  /** A digest of `withoutGang`. */
  digest: string;
  /** A digest of what the user wrote for the group's pods. It is the same in every release. */
  hash: string;
}

/** All that follows from a cluster's spec, labels and annotations. */
export interface DesiredCluster {
  head: DesiredGroup;
  workers: DesiredGroup[];
  hash: string;
  demand: Demand;
  /** Absent without a batch scheduler. */
  gang: Gang | undefined;
}

export interface ClusterState {
  cluster: RayCluster;
  desired: DesiredCluster;
  /** Its head and workers. Those being deleted are included until they are stuck. */
  pods: readonly Pod[];
}

export function desiredCluster(cluster: RayCluster, settings: RaySettings): DesiredCluster {
  const { annotations, labels } = cluster.metadata;
  checkName(cluster, 53);
  const origin = labels?.[ORIGIN_KIND];
  const madeFor = origin === "RayJob" || origin === "RayService" ? origin : undefined;
  const groups = readClusterSpec(cluster.spec, "spec", annotations, madeFor);
  refuseIf(
    wantsServeService(annotations) && servePorts(groups.head).length === 0,
    "spec.headGroupSpec.template.spec.containers[0].ports",
    "needs a port named serve, since the cluster asks for a serve Service",
  );
  const draw = (group: Group): Omit<DesiredGroup, "final"> => {
    const withoutGang = finalTemplate(cluster, group, settings);
    return { ...group, withoutGang, digest: hashJson(withoutGang), hash: groupHash(group, annotations) };
  };
  const [head, workers] = [draw(groups.head), groups.workers.map(draw)];
  const scheduler = batchScheduler(settings);
  const gang = scheduler && gangOf(scheduler, cluster, [head, ...workers]);
  const join = (group: typeof head): DesiredGroup => ({
    ...group,
    final: gang?.join(group.name, group.withoutGang) ?? group.withoutGang,
  });
  return { head: join(head), workers: workers.map(join), hash: specHash(cluster.spec), demand: demandOf(groups), gang };
}

/** Works out each cluster once per edit, however many reconciles its pods and its status cause. */
@injectable()
export class DesiredClusters {
  private readonly computed = new WeakMap<RayCluster, DesiredCluster | InvalidSpec>();

  constructor(
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {
    this.clusters.cache.listen((before, after) => {
      const known = before && this.computed.get(before);
      if (known && after && sameJson(inputsOf(before), inputsOf(after))) this.computed.set(after, known);
    });
  }

  of(cluster: RayCluster): DesiredCluster | InvalidSpec {
    const desired =
      this.computed.get(cluster) ??
      this.clusters.cache.schemaProblemOf(cluster) ??
      orInvalid(() => desiredCluster(cluster, this.settings));
    this.computed.set(cluster, desired);
    return desired;
  }
}

function inputsOf({ metadata: { generation, labels, annotations } }: RayCluster): unknown[] {
  return [generation, labels, annotations];
}
