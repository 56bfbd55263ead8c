import type { Pod } from "@remuda/core/resources";
import { readSettings } from "@remuda/core/service";
import { settings } from "./settings.ts";

export { rayCluster, rayCronJob, rayJob, rayService } from "../../../test/support/ray-manifests.ts";

export const NOW = new Date("2030-01-01T01:00:00Z");
export const secondsAgo = (seconds: number) =>
  `${new Date(NOW.getTime() - seconds * 1000).toISOString().slice(0, 19)}Z`;
export const settingsOf = (environment: Record<string, string> = {}) => readSettings(settings, environment);

/** A ready pod, unless `status` says otherwise. */
export function pod(name: string, metadata: Partial<Pod["metadata"]> = {}, status: Pod["status"] = {}): Pod {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      namespace: "test",
      uid: name,
      resourceVersion: "1",
      creationTimestamp: secondsAgo(600),
      ...metadata,
    },
    spec: { nodeName: "node", containers: [{ name: "ray" }] },
    status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }], ...status },
  };
}
