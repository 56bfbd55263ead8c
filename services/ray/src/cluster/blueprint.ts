import type { Factory } from "@remuda/core/controller";
import { hashJson, type InvalidSpec, type PodTemplate, type RayCluster, sameJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { checkName, orFault, refuseIf } from "../checks.ts";
import { ORIGIN_KIND } from "../names.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { type Demand, demandOf } from "./demand.ts";
import type { Group } from "./groups.ts";
import { finalTemplate } from "./pod/template.ts";
import { servePorts, wantsServeService } from "./services.ts";
import { specHash } from "./spec-hash.ts";
import { readClusterSpec } from "./validate.ts";

export interface GroupBlueprint extends Group {
  final: PodTemplate;
  /** A digest of `final`. */
  digest: string;
}

/** All that follows from a cluster's spec, labels and annotations. */
export interface Blueprint {
  head: GroupBlueprint;
  workers: GroupBlueprint[];
  hash: string;
  demand: Demand;
}

export function draw(cluster: RayCluster, settings: RaySettings): Blueprint {
  const { annotations, labels } = cluster.metadata;
  checkName(cluster, 53);
  const origin = labels?.[ORIGIN_KIND];
  const madeFor = origin === "RayJob" || origin === "RayService" ? origin : undefined;
  const groups = readClusterSpec(cluster.spec, { at: "spec", annotations, madeFor });
  refuseIf(
    wantsServeService(annotations) && servePorts(groups.head).length === 0,
    "spec.headGroupSpec.template.spec.containers[0].ports",
    "needs a port named serve, since the cluster asks for a serve Service",
  );
  const complete = (group: Group): GroupBlueprint => {
    const final = finalTemplate(cluster, group, settings);
    return { ...group, final, digest: hashJson(final) };
  };
  return {
    head: complete(groups.head),
    workers: groups.workers.map(complete),
    hash: specHash(cluster.spec),
    demand: demandOf(groups),
  };
}

/** Draws each cluster once per edit, however many turns its pods and its status cause. */
@injectable()
export class Blueprints {
  private readonly drawn = new WeakMap<RayCluster, Blueprint | InvalidSpec>();
  private readonly clusters: Factory["ray"]["rayCluster"];

  constructor(
    @inject(tokens.factory) factory: Factory,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {
    this.clusters = factory.ray.rayCluster;
    this.clusters.cache.listen((before, after) => {
      const known = before && this.drawn.get(before);
      if (known && after && sameJson(inputsOf(before), inputsOf(after))) this.drawn.set(after, known);
    });
  }

  of(cluster: RayCluster): Blueprint | InvalidSpec {
    const blueprint =
      this.drawn.get(cluster) ?? this.clusters.cache.faultOf(cluster) ?? orFault(() => draw(cluster, this.settings));
    this.drawn.set(cluster, blueprint);
    return blueprint;
  }
}

function inputsOf({ metadata: { generation, labels, annotations } }: RayCluster): unknown[] {
  return [generation, labels, annotations];
}
