import type { Child } from "@remuda/core/apply";
import type { Controller } from "@remuda/core/controller";
import { InvalidSpec, type KubeObject, type RayCluster, Service } from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import { DesiredClusters } from "./cluster/desired.ts";
import { Heads } from "./cluster/heads.ts";
import { headService, stableHeadService } from "./cluster/services.ts";
import { type ServiceManifest, serviceChild } from "./service-child.ts";
import { type RaySettings, raySettings } from "./settings.ts";

/** The Services of a RayJob or RayService, which keep their names and addresses from one cluster to the next. */
@injectable()
export class StableServices {
  constructor(
    @injectController(Service) private readonly services: Controller<Service>,
    @inject(DesiredClusters) private readonly desired: DesiredClusters,
    @inject(Heads) private readonly heads: Heads,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** Undefined if the cluster's spec is invalid, in which case the Service should stay as it is. */
  head(owner: KubeObject, cluster: RayCluster): Child[] | undefined {
    const desired = this.desired.of(cluster);
    if (desired instanceof InvalidSpec) return undefined;
    const original = headService(cluster, desired, this.heads.of(cluster), this.settings);
    return this.child(owner, stableHeadService(owner, original));
  }

  child({ metadata: { namespace } }: KubeObject, manifest: ServiceManifest): Child[] {
    return serviceChild(manifest, this.services.cache.get({ namespace, name: manifest.metadata.name }));
  }
}
