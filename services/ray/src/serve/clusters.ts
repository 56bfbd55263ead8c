import { type Child, createOnly, kept, patched } from "@remuda/core/apply";
import type { Controller } from "@remuda/core/controller";
import { RayCluster, RayService } from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import type { Shares } from "./incremental/rollout.ts";
import { ServeObserver } from "./observer.ts";
import { storedServeStatus } from "./status.ts";
import { inPlace, type Roles, serviceCluster } from "./upgrade.ts";

/** On a cluster that has been replaced. An annotation, so that the time survives a restart of this service. */
const DELETE_AT = "remuda.dev/delete-at";

/** The clusters that a RayService should have: the active one, the pending one, and those that it has replaced. */
@injectable()
export class ServiceClusters {
  constructor(
    @injectController(RayService) private readonly services: Controller<RayService>,
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @inject(ServeObserver) private readonly observer: ServeObserver,
  ) {}

  of(service: RayService, stored: Roles, roles: Roles, upgrades: boolean, shares: Shares | undefined): Child[] {
    const owned = this.clusters.cache.ownedBy(service);
    const children = owned.flatMap((cluster): Child[] => {
      const { metadata } = cluster;
      if (metadata.name === roles.active || metadata.name === roles.pending) {
        const capacity = shares?.[metadata.name === roles.active ? "active" : "pending"].capacity;
        return [patched(RayCluster, { metadata }, (existing) => inPlace(service, existing, !upgrades, capacity))];
      }
      // A pending cluster that has never had a request has none to wait for.
      const hadRequests = storedServeStatus(service, metadata.name)?.lastTrafficMigratedTime !== undefined;
      return metadata.name === stored.pending && !hadRequests ? [] : this.retiring(service, cluster);
    });
    const name = roles.pending;
    const isDue = name && name === stored.pending && !owned.some(({ metadata }) => metadata.name === name);
    return isDue
      ? [...children, createOnly(RayCluster, { name }, () => serviceCluster(service, name, shares?.pending.capacity))]
      : children;
  }

  /** A replaced cluster stays for `rayClusterDeletionDelaySeconds` after requests have moved away from it. */
  private retiring(service: RayService, cluster: RayCluster): Child[] {
    const { metadata } = cluster;
    if (this.observer.selected(service) === metadata.name) return [kept(RayCluster, cluster)];
    const left = Date.parse(metadata.annotations?.[DELETE_AT] ?? "") - Date.now();
    if (Number.isNaN(left)) {
      const at = new Date(Date.now() + (service.spec.rayClusterDeletionDelaySeconds ?? 60) * 1000);
      const annotations = { [DELETE_AT]: at.toISOString() };
      return [patched(RayCluster, { metadata }, () => ({ metadata: { annotations } }))];
    }
    if (left <= 0) return [];
    this.services.enqueueAfter(service.metadata, left);
    return [kept(RayCluster, cluster)];
  }
}
