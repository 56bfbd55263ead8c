import { ConfigMap } from "@remuda/core/resources";
import type { Session } from "../session.ts";
import { type CheckResult, failed, ok, warning } from "./finding.ts";
import { type Component, listComponents, settingOf } from "./installation.ts";

const USUAL = "cluster.local";

/** Compares the domain that the services use for NATS and for Ray's heads with those that CoreDNS serves. */
export async function checkDomain(session: Session): Promise<CheckResult> {
  const [config, components] = await Promise.all([
    session.kube.client(ConfigMap).get({ namespace: "kube-system", name: "coredns" }),
    listComponents(session),
  ]);
  const zones = /^\s*kubernetes\s+([^{\n]+)/m.exec(config?.data?.Corefile ?? "")?.[1] ?? "";
  const served = (zones.match(/\S*[^\s.]/g) ?? []).filter((zone) => !zone.endsWith(".arpa"));
  const used = [...new Set(components.flatMap(domainsOf))];

  if (served.length === 0) {
    return used.length > 1
      ? warning(`the services use both ${used.join(" and ")}; set clusterDomain in the chart, and not CLUSTER_DOMAIN`)
      : ok(`${used[0] ?? USUAL} is assumed, as kube-system has no CoreDNS configuration that names one`);
  }
  const remedy = `set clusterDomain: ${served[0]} in the chart`;
  const wrong = used.find((domain) => !served.includes(domain));
  if (wrong) return failed(`the services use ${wrong}, but CoreDNS serves ${served.join(", ")}; ${remedy}`);
  return used.length > 0 || served.includes(USUAL)
    ? ok(`CoreDNS serves ${served.join(", ")}`)
    : warning(`CoreDNS does not serve ${USUAL}; ${remedy}`);
}

function domainsOf(component: Component): string[] {
  const ofNats = /\.svc\.([^:,]+)/.exec(settingOf(component, "watcher", "NATS_URL") ?? "")?.[1];
  const runsRay = component.metadata.labels?.["app.kubernetes.io/component"] === "ray";
  const ofRay = settingOf(component, "ray", "CLUSTER_DOMAIN") ?? (runsRay ? USUAL : undefined);
  return [ofNats, ofRay].filter((domain) => domain !== undefined);
}
