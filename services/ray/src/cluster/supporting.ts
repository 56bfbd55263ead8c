import { applied, type Child, kept } from "@remuda/core/apply";
import { type Factory, keptChildren } from "@remuda/core/controller";
import {
  APPLY_SET,
  Ingress,
  isDeleting,
  NetworkPolicy,
  Pod,
  type RayCluster,
  Role,
  RoleBinding,
  Service,
  ServiceAccount,
} from "@remuda/core/resources";
import { type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import { ORIGIN_KIND, serveServiceName } from "../names.ts";
import { foreignChildren } from "../ownership.ts";
import { serviceChildren } from "../service-child.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { tokenSecret } from "./auth.ts";
import { Authorities } from "./authority.ts";
import { autoscalerAccess } from "./autoscaler.ts";
import type { DesiredCluster } from "./desired.ts";
import { Heads } from "./heads.ts";
import { OpenShift } from "./live/openshift.ts";
import { networkPolicies, policyName } from "./network-policy.ts";
import { byGroup, isRayNode } from "./replicas.ts";
import { furtherServices, headService, ingress } from "./services.ts";

/** A head that was made with the autoscaler needs these for as long as it runs, whatever the spec says by then. */
export const AUTOSCALER_KINDS = [ServiceAccount, Role, RoleBinding];

/** Every child of a RayCluster but Ray's pods and the GpuClaim. */
@injectable()
export class SupportingChildren {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(tokens.settings) private readonly common: CommonSettings,
    @inject(Heads) private readonly heads: Heads,
    @inject(Authorities) private readonly authorities: Authorities,
    @inject(OpenShift) private readonly openShift: OpenShift,
  ) {}

  async of(cluster: RayCluster, desired: DesiredCluster): Promise<Child[]> {
    const authority = await this.authorities.of(cluster);
    const route = await this.openShift.routeOf(cluster, desired.head);
    const head = this.heads.of(cluster);
    const services = [
      headService(cluster, desired, head && !isDeleting(head) ? head : undefined, this.settings),
      ...furtherServices(cluster, desired),
    ];
    const isOfService = cluster.metadata.labels?.[ORIGIN_KIND] === "RayService";
    const otherPods = this.factory.core.pod.cache.ownedBy(cluster).filter((each) => !isRayNode(each));
    return [
      ...keptChildren(this.factory, cluster, AUTOSCALER_KINDS),
      ...foreignChildren(this.factory, cluster, [Service, Ingress, NetworkPolicy]),
      // A Gateway may lead to the one that KubeRay made, before the RayService has marked this cluster as its backend.
      ...keptChildren(
        this.factory,
        cluster,
        [Service],
        ({ metadata }) => isOfService && metadata.name === serveServiceName(cluster) && !metadata.labels?.[APPLY_SET],
      ),
      ...otherPods.map((each) => kept(Pod, each)),
      ...tokenSecret(cluster),
      ...authority,
      ...this.isolation(cluster, desired),
      ...autoscalerAccess(cluster, desired.head),
      ...serviceChildren(this.factory, cluster, services),
      ...(route?.manifest ? [] : ingress(cluster, desired.head)),
    ];
  }

  /** Those that exist, for a cluster whose spec cannot say what they should be. */
  asTheyAre(cluster: RayCluster): Child[] {
    return keptChildren(this.factory, cluster, [...AUTOSCALER_KINDS, Service, Ingress, NetworkPolicy]);
  }

  /** The policy of a group that has left the spec stays until its pods have gone. */
  private isolation(cluster: RayCluster, desired: DesiredCluster): Child[] {
    if (!cluster.spec.networkPolicy) return [];
    const groups = byGroup(this.factory.core.pod.cache.ownedBy(cluster).filter(isRayNode));
    const inUse = new Set([...groups.keys()].map((group) => policyName(cluster, group)));
    const ownNamespace = this.settings.RAY_DASHBOARD_ROUTE === "apiserver" ? undefined : this.common.POD_NAMESPACE;
    return [
      ...keptChildren(this.factory, cluster, [NetworkPolicy], ({ metadata }) => inUse.has(metadata.name)),
      ...networkPolicies(cluster, desired, ownNamespace).map((manifest) => applied(NetworkPolicy, manifest)),
    ];
  }
}
