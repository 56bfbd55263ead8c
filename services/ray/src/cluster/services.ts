import { applied, type Child } from "@remuda/core/apply";
import { Ingress, type KubeObject, type Pod, type PodTemplate, type RayCluster } from "@remuda/core/resources";
import {
  APP_LABELS,
  APP_NAME,
  CLUSTER,
  CREATED_BY,
  GATEWAY_BACKEND,
  headServiceName,
  IDENTIFIER,
  inherited,
  NODE_TYPE,
  originLabels,
  SERVE,
  serveServiceName,
  shortened,
} from "../names.ts";
import { readServiceTemplate, type ServiceManifest, type ServicePort } from "../service-child.ts";
import type { RaySettings } from "../settings.ts";
import { dashboardPort, type Group, type Groups, servePort } from "./groups.ts";

const DEFAULT_PORTS = { client: 10_001, dashboard: 8265, "gcs-server": 6379, metrics: 8080, serve: 8000 };
const SELECTED_BY = [CLUSTER, NODE_TYPE, IDENTIFIER, APP_NAME, CREATED_BY];

function portsOf({ ray: { ports = [] } }: Group): ServicePort[] {
  const declared = ports.map(({ name, containerPort: port, protocol }) => ({
    name: name || `${port}-port`,
    port,
    ...(protocol && protocol !== "TCP" && { protocol }),
  }));
  const all =
    declared.length > 0
      ? joined(declared, [{ name: "metrics", port: DEFAULT_PORTS.metrics }])
      : Object.entries(DEFAULT_PORTS).map(([name, port]) => ({ name, port }));
  return all.map((port) => ({ ...port, appProtocol: "tcp" })).sort((a, b) => (`${a.name}` < `${b.name}` ? -1 : 1));
}

/** A Service may not have a name or a number twice, so `first` wins. */
function joined(first: readonly ServicePort[], second: readonly ServicePort[]): ServicePort[] {
  const isNew = (added: ServicePort): boolean =>
    !first.some(({ name, port }) => name === added.name || port === added.port);
  return [...first, ...second.filter(isNew)];
}

export function servePorts(head: Group): ServicePort[] {
  return portsOf(head).filter(({ name = "" }) => name === "serve" || name.startsWith("serve-"));
}

/** The selector comes from the `running` head if there is one, since an edit of the template does not relabel it. */
export function headService(
  cluster: RayCluster,
  { head }: { head: Group & { final: PodTemplate } },
  running: Pod | undefined,
  settings: RaySettings,
): ServiceManifest {
  const { headGroupSpec, headServiceAnnotations } = cluster.spec;
  const template = readServiceTemplate(headGroupSpec.headService, "spec.headGroupSpec.headService");
  const labels = running?.metadata.labels ?? head.final.metadata?.labels ?? {};
  const selector = Object.fromEntries(Object.entries(labels).filter(([key]) => SELECTED_BY.includes(key)));
  const type = template?.spec.type || headGroupSpec.serviceType || "ClusterIP";
  const headless = !template && type === "ClusterIP" && !settings.ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE;
  return {
    metadata: {
      name: headServiceName(cluster),
      labels: { ...template?.metadata.labels, ...selector },
      annotations: { ...template?.metadata.annotations, ...headServiceAnnotations },
    },
    spec: {
      ...template?.spec,
      ...(headless && { clusterIP: "None", publishNotReadyAddresses: true }),
      type,
      selector,
      ports: joined(template?.spec.ports ?? [], portsOf(head)),
    },
  };
}

/** The head Service under the name of the RayJob or RayService, which outlasts each of its clusters. */
export function stableHeadService(owner: KubeObject, { metadata, spec }: ServiceManifest): ServiceManifest {
  // An address or node port that the template fixes is taken by the cluster's own Service.
  const { clusterIP, clusterIPs: _, loadBalancerIP: __, ports = [], ...rest } = spec;
  return {
    metadata: {
      name: `${owner.metadata.name}-head-svc`,
      labels: { ...originLabels(owner), ...APP_LABELS, [NODE_TYPE]: "head" },
      annotations: metadata.annotations,
    },
    spec: { ...rest, ...(clusterIP === "None" && { clusterIP }), ports: ports.map(({ nodePort: _, ...port }) => port) },
  };
}

/** The Services that a cluster has beside the head's. */
export function furtherServices(cluster: RayCluster, { head, workers }: Groups): ServiceManifest[] {
  const { name, annotations } = cluster.metadata;
  const services: ServiceManifest[] = [];
  if (workers.some(({ hosts }) => hosts > 1)) {
    services.push({
      metadata: { name: `${name}-headless`, labels: { "ray.io/headless-worker-svc": name } },
      spec: { clusterIP: "None", publishNotReadyAddresses: true, selector: { [CLUSTER]: name, [NODE_TYPE]: "worker" } },
    });
  }
  const metadata = { name: serveServiceName(cluster), labels: { [CLUSTER]: name } };
  if (annotations?.[GATEWAY_BACKEND]) {
    const ports = joined(servePorts(head), [{ name: "serve", port: servePort(head) }]).map(
      ({ appProtocol: _, ...port }) => port,
    );
    services.push({ metadata, spec: { selector: { [CLUSTER]: name, [SERVE]: "true" }, ports } });
  } else if (wantsServeService(annotations)) {
    services.push({ metadata, spec: { selector: { [CLUSTER]: name }, ports: servePorts(head) } });
  }
  return services;
}

export function wantsServeService(annotations: Readonly<Record<string, string>> | undefined): boolean {
  return annotations?.["ray.io/enable-serve-service"] === "true";
}

export function ingress(cluster: RayCluster, head: Group): Child[] {
  const { metadata, spec } = cluster;
  if (!spec.headGroupSpec.enableIngress) return [];
  const { host, path, pathType = "Prefix", tls } = spec.headGroupSpec.ingressOptions ?? {};
  const { "kubernetes.io/ingress.class": ingressClassName, ...annotations } = inherited(metadata.annotations);
  const backend = { service: { name: headServiceName(cluster), port: { number: dashboardPort(head) } } };
  return [
    applied(Ingress, {
      metadata: {
        name: shortened(`${metadata.name}-head-ingress`),
        labels: { [CLUSTER]: metadata.name, [IDENTIFIER]: `${metadata.name}-head`, ...APP_LABELS },
        annotations,
      },
      spec: { ingressClassName, tls, rules: [{ host, http: { paths: [{ path: path || "/", pathType, backend }] } }] },
    }),
  ];
}
