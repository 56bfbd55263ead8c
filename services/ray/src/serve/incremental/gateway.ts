import { applied, type Child, ChildRefused } from "@remuda/core/apply";
import type { Problem } from "@remuda/core/controller";
import { isNotFound } from "@remuda/core/kube";
import { Gateway, HTTPRoute, type RayCluster, type RayService, sameJson } from "@remuda/core/resources";
import { readHead, servePort } from "../../cluster/groups.ts";
import { originLabels, serveServiceName } from "../../names.ts";
import type { IncrementalOptions } from "./options.ts";

export interface Backend {
  name: string;
  port: number;
  weight: number;
}

export function gatewayName({ metadata }: RayService): string {
  return `${metadata.name}-gateway`;
}

export function routeName({ metadata }: RayService): string {
  return `${metadata.name}-httproute`;
}

export function backendOf(cluster: RayCluster, weight: number): Backend {
  return { name: serveServiceName(cluster), port: servePort(readHead(cluster.spec)), weight };
}

/** The Gateway, and once there is a cluster, the route that divides its requests. */
export function gatewayChildren(
  service: RayService,
  { gatewayClassName }: IncrementalOptions,
  backendRefs: readonly Backend[],
): Child[] {
  const labels = originLabels(service);
  const gateway = applied(Gateway, {
    metadata: { name: gatewayName(service), labels },
    spec: { gatewayClassName, listeners: [{ name: "http", protocol: "HTTP", port: 80 }] },
  });
  const route = applied(HTTPRoute, {
    metadata: { name: routeName(service), labels },
    spec: {
      parentRefs: [{ name: gatewayName(service), namespace: service.metadata.namespace }],
      rules: [{ matches: [{ path: { type: "PathPrefix", value: "/" } }], backendRefs }],
    },
  });
  return backendRefs.length > 0 ? [gateway, route] : [gateway];
}

/** Whether requests are divided as `backends` say. If not, a problem tells why, unless the route has only just changed. */
export function routing(
  service: RayService,
  gateway: Gateway | undefined,
  route: HTTPRoute | undefined,
  backends: readonly Backend[],
): { isCurrent: boolean; problem?: Problem } {
  const ofRoute = route?.status?.parents?.find(({ parentRef }) => parentRef.name === gatewayName(service))?.conditions;
  const required = [
    ...["Accepted", "Programmed"].map((type) => ({
      type,
      of: `Gateway ${gatewayName(service)}`,
      among: gateway?.status?.conditions,
    })),
    ...["Accepted", "ResolvedRefs"].map((type) => ({ type, of: `HTTPRoute ${routeName(service)}`, among: ofRoute })),
  ];
  for (const { type, of, among } of required) {
    const condition = among?.find((each) => each.type === type);
    const detail = condition?.message || "check that a controller serves its gatewayClassName";
    if (condition?.status !== "True")
      return { isCurrent: false, problem: { reason: "GatewayNotReady", message: `${of} is not ${type}: ${detail}` } };
  }
  const generation = route?.metadata.generation ?? 0;
  const isSeen = (ofRoute?.find(({ type }) => type === "Accepted")?.observedGeneration ?? generation) >= generation;
  return { isCurrent: isSeen && sameJson(route?.spec.rules?.[0]?.backendRefs, backends) };
}

export function missingGatewayApi(error: unknown): Problem | undefined {
  const isMissing = error instanceof ChildRefused && error.kind.group === Gateway.group && isNotFound(error.cause);
  const message =
    "spec.upgradeStrategy.type: an incremental upgrade needs the Gateway API, whose CRDs are not installed";
  return isMissing ? { reason: "GatewayNotReady", message } : undefined;
}
