import type { Manifest } from "@remuda/core/resources";

const resources = { cpu: "1", memory: "2Gi" };
const template = {
  spec: {
    containers: [
      { name: "ray", image: "rayproject/ray:2.54.0", resources: { requests: resources, limits: resources } },
    ],
  },
};

export function clusterSpec(replicas: number) {
  return {
    rayVersion: "2.54.0",
    headGroupSpec: { rayStartParams: {}, template },
    workerGroupSpecs: [
      { groupName: "workers", replicas, minReplicas: 0, maxReplicas: replicas, rayStartParams: {}, template },
    ],
  };
}

/** A head and four workers, unless told otherwise. */
export const rayCluster = (name: string, workers = 4): Manifest => ({ metadata: { name }, spec: clusterSpec(workers) });

export const names = (prefix: string, count: number) => Array.from({ length: count }, (_, i) => `${prefix}-${i}`);
