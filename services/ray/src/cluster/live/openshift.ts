import type { Factory } from "@remuda/core/controller";
import { ignore, isNotFound, type Kube } from "@remuda/core/kube";
import { bareKind, Ingress, type RayCluster } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { APP_LABELS, CLUSTER, headServiceName, IDENTIFIER, inherited } from "../../names.ts";
import { type RaySettings, raySettings } from "../../settings.ts";
import { dashboardPort, type Group } from "../groups.ts";
import type { LiveChild } from "./child.ts";

const Route = bareKind("route.openshift.io/v1", "Route", "routes", "none");

/** On OpenShift, `enableIngress` gives a Route. */
@injectable()
export class OpenShift {
  /** Asked once, as in KubeRay: a Kubernetes cluster does not turn into OpenShift. */
  private servesRoutes: boolean | undefined;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.kube) private readonly kube: Kube,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** Undefined anywhere else. It has no manifest if the cluster should have an Ingress, or nothing. */
  async routeOf(cluster: RayCluster, head: Group): Promise<LiveChild | undefined> {
    this.servesRoutes ??=
      (await this.kube.transport.json({ method: "GET", path: `/apis/${Route.group}` }).catch(ignore(isNotFound))) !==
      undefined;
    if (!this.servesRoutes) return undefined;

    const { name: clusterName, annotations } = cluster.metadata;
    const name = `${clusterName}-head-route`;
    const manifest = {
      metadata: {
        name,
        labels: { [CLUSTER]: clusterName, [IDENTIFIER]: `${clusterName}-head`, ...APP_LABELS },
        annotations: inherited(annotations),
      },
      spec: {
        to: { kind: "Service", name: headServiceName(cluster), weight: 100 },
        port: { targetPort: dashboardPort(head) },
        wildcardPolicy: "None",
      },
    };
    return { kind: Route, name, manifest: this.wantsRoute(cluster) ? manifest : undefined };
  }

  /** A Route would drop the TLS of `ingressOptions`, and an Ingress that exists has an address that people use. */
  private wantsRoute(cluster: RayCluster): boolean {
    const { enableIngress, ingressOptions } = cluster.spec.headGroupSpec;
    if (!enableIngress || ingressOptions || this.settings.USE_INGRESS_ON_OPENSHIFT) return false;
    return this.factory.for(Ingress).cache.ownedBy(cluster).length === 0;
  }
}
