import type { Child } from "@remuda/core/apply";
import { type Factory, keptChildren } from "@remuda/core/controller";
import { InvalidSpec, type KubeObject, type RayCluster, Service } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { DesiredClusters } from "./cluster/desired.ts";
import { Heads } from "./cluster/heads.ts";
import { headService, stableHeadService } from "./cluster/services.ts";
import { type ServiceManifest, serviceChildren } from "./service-child.ts";
import { type RaySettings, raySettings } from "./settings.ts";

/** The Services of a RayJob or RayService, which keep their names and addresses from one cluster to the next. */
@injectable()
export class StableServices {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(DesiredClusters) private readonly desired: DesiredClusters,
    @inject(Heads) private readonly heads: Heads,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** The head Service, then those of `more`, leading to `cluster`. Without a valid cluster, they stay as they are. */
  of(owner: KubeObject, cluster: RayCluster | undefined, more?: (cluster: RayCluster) => ServiceManifest[]): Child[] {
    const desired = cluster && this.desired.of(cluster);
    if (!desired || desired instanceof InvalidSpec) return keptChildren(this.factory, owner, [Service]);
    const head = stableHeadService(owner, headService(cluster, desired, this.heads.of(cluster), this.settings));
    return serviceChildren(this.factory, owner, [head, ...(more?.(cluster) ?? [])]);
  }
}
