import { request } from "node:http";
import { text } from "node:stream/consumers";
import { type GroupOptions } from "./ray.ts";

const PROBE = { initialDelaySeconds: 2, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 30 };

/** A raylet exits if its agents take 15 s to choose these themselves. */
const AGENT_PORTS = { "dashboard-agent-grpc-port": "8266", "runtime-env-agent-port": "8267" };

/** A Ray node that is small, and is seen to be ready sooner than under the default probe. */
export function small(cpus: number, { gpus, container, pod, ...rest }: GroupOptions = {}): GroupOptions {
  const readinessProbe = { httpGet: { path: "/api/healthz", port: 52_365 }, ...PROBE };
  const rayStartParams = { "num-cpus": String(cpus), "object-store-memory": "100000000", ...AGENT_PORTS };
  const resources = { requests: { cpu: "300m" }, ...(gpus && { limits: { "nvidia.com/gpu": gpus } }) };
  return {
    rayStartParams,
    container: { readinessProbe, resources, ...container },
    pod: { terminationGracePeriodSeconds: 3, ...pod },
    ...rest,
  };
}

/** One request on a connection of its own, so that each is routed anew. */
export function get(port: number, path: string, headers = {}) {
  return new Promise<{ code: number | undefined; body: string }>((resolve, reject) => {
    const sent = request({ host: "127.0.0.1", port, path, headers, agent: false, timeout: 20_000 }, (response) => {
      text(response).then((body) => resolve({ code: response.statusCode, body }), reject);
    });
    sent
      .on("error", reject)
      .on("timeout", () => sent.destroy(new Error("timed out")))
      .end();
  });
}
