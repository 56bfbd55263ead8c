import { type Child, kept } from "@remuda/core/apply";
import { type Factory, keptChildren } from "@remuda/core/controller";
import {
  Ingress,
  isDeleting,
  Pod,
  type RayCluster,
  Role,
  RoleBinding,
  Service,
  ServiceAccount,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { foreignChildren } from "../ownership.ts";
import { serviceChildren } from "../service-child.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { tokenSecret } from "./auth.ts";
import { autoscalerAccess } from "./autoscaler.ts";
import type { DesiredCluster } from "./desired.ts";
import { Heads } from "./heads.ts";
import { isRayNode } from "./replicas.ts";
import { furtherServices, headService, ingress } from "./services.ts";

/** A head that was made with the autoscaler needs these for as long as it runs, whatever the spec says by then. */
export const AUTOSCALER_KINDS = [ServiceAccount, Role, RoleBinding];

/** Every child of a RayCluster but Ray's pods and the GpuClaim. */
@injectable()
export class SupportingChildren {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(raySettings) private readonly settings: RaySettings,
    @inject(Heads) private readonly heads: Heads,
  ) {}

  of(cluster: RayCluster, desired: DesiredCluster): Child[] {
    const head = this.heads.of(cluster);
    const services = [
      headService(cluster, desired, head && !isDeleting(head) ? head : undefined, this.settings),
      ...furtherServices(cluster, desired),
    ];
    const otherPods = this.factory.core.pod.cache.ownedBy(cluster).filter((each) => !isRayNode(each));
    return [
      ...keptChildren(this.factory, cluster, AUTOSCALER_KINDS),
      ...foreignChildren(this.factory, cluster, [Service, Ingress]),
      ...otherPods.map((each) => kept(Pod, each)),
      ...tokenSecret(cluster),
      ...autoscalerAccess(cluster, desired.head),
      ...serviceChildren(this.factory, cluster, services),
      ...ingress(cluster, desired.head),
    ];
  }

  /** Those that exist, for a cluster whose spec cannot say what they should be. */
  asTheyAre(cluster: RayCluster): Child[] {
    return keptChildren(this.factory, cluster, [...AUTOSCALER_KINDS, Service, Ingress]);
  }
}
