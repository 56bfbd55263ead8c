import type { Controller } from "@remuda/core/controller";
import {
  hashJson,
  type InvalidSpec,
  orInvalid,
  type PodTemplate,
  RayCluster,
  refuseIf,
  sameJson,
} from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import { checkName } from "../checks.ts";
import { ORIGIN_KIND } from "../names.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { type Demand, demandOf } from "./demand.ts";
import type { Group } from "./groups.ts";
import { finalTemplate } from "./pod/template.ts";
import { servePorts, wantsServeService } from "./services.ts";
import { specHash } from "./spec-hash.ts";
import { readClusterSpec } from "./validate.ts";

export interface DesiredGroup extends Group {
  /** The user's template with all that Remuda adds. */
  final: PodTemplate;
  /** A digest of `final`. */
  digest: string;
}

/** All that follows from a cluster's spec, labels and annotations. */
export interface DesiredCluster {
  head: DesiredGroup;
  workers: DesiredGroup[];
  hash: string;
  demand: Demand;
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
  const complete = (group: Group): DesiredGroup => {
    const final = finalTemplate(cluster, group, settings);
    return { ...group, final, digest: hashJson(final) };
  };
  const [head, workers] = [complete(groups.head), groups.workers.map(complete)];
  return { head, workers, hash: specHash(cluster.spec), demand: demandOf(groups) };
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
