import type { Container } from "@remuda/core/resources";
import { isAtLeast } from "../../version.ts";
import { type Group, portParameter, servePort } from "../groups.ts";

/** The probes that the Ray container lacks. A worker that `serves` is ready only while its Serve proxy is. */
export function probesFor(group: Group, rayVersion: string | undefined, serves: boolean): Partial<Container> {
  const agent = portParameter(group, "dashboard-agent-listen-port", 52_365);
  const checks = [answers(agent, "api/local_raylet_healthz", 2)];
  if (!group.worker) checks.push(answers(portParameter(group, "dashboard-port", 8265), "api/gcs_healthz", 10));
  const health = isAtLeast(rayVersion, 2, 53) ? { httpGet: { path: "/api/healthz", port: agent } } : shell(checks);
  const readiness =
    serves && group.worker
      ? { ...shell([...checks, answers(servePort(group), "-/healthz", 10)]), failureThreshold: 1 }
      : { ...health, failureThreshold: 10 };

  const pace = { periodSeconds: 5, timeoutSeconds: group.worker ? 2 : 5 };
  return {
    livenessProbe: group.ray.livenessProbe ?? { ...health, ...pace, initialDelaySeconds: 30, failureThreshold: 120 },
    readinessProbe: group.ray.readinessProbe ?? { ...readiness, ...pace, initialDelaySeconds: 10 },
  };
}

function answers(port: number, path: string, seconds: number): string {
  return `wget --tries 1 -T ${seconds} -q -O- http://localhost:${port}/${path} | grep success`;
}

function shell(checks: readonly string[]): object {
  return { exec: { command: ["bash", "-c", checks.join(" && ")] } };
}
