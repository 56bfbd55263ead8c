import type { RayCluster, RayService } from "@remuda/core/resources";
import { readHead } from "../cluster/groups.ts";
import { servePorts } from "../cluster/services.ts";
import { CLUSTER, originLabels, SERVE } from "../names.ts";
import type { ServiceManifest, ServiceTemplate } from "../service-child.ts";

export function serveService(
  service: RayService,
  template: ServiceTemplate | undefined,
  cluster: RayCluster,
): ServiceManifest {
  const { name } = service.metadata;
  const own = template?.spec.ports ?? [];
  const declared = servePorts(readHead(cluster.spec)).map(({ appProtocol: _, ...port }) => port);
  // The head's ports decide, as in KubeRay. A port of the template with the same name and number may add to one.
  const ports = declared.map((port) => ({
    ...port,
    ...own.find((each) => each.name === port.name && each.port === port.port),
  }));
  return {
    metadata: {
      name: template?.metadata.name || `${name}-serve-svc`,
      labels: { ...template?.metadata.labels, ...originLabels(service), [SERVE]: `${name}-serve` },
      annotations: template?.metadata.annotations,
    },
    spec: {
      ...template?.spec,
      type: template?.spec.type || cluster.spec.headGroupSpec.serviceType || "ClusterIP",
      selector: { [CLUSTER]: cluster.metadata.name, [SERVE]: "true" },
      ports: ports.length > 0 ? ports : own,
    },
  };
}
