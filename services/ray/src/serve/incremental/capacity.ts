import { parseJson, type RayCluster, sameJson, type WorkerGroupSpec } from "@remuda/core/resources";
import { z } from "zod";
import type { ServeConfig } from "../config.ts";

/** On a cluster below full capacity: each group's `minReplicas` at full capacity, as JSON. */
export const FULL_MINIMUMS = "remuda.dev/full-min-replicas";
const minimums = z.array(z.tuple([z.string(), z.int().min(0)]));

/** The config with that percentage of its replicas, on top of any `target_capacity` that it has itself. */
export function configAt(config: ServeConfig | undefined, capacity = 100): ServeConfig | undefined {
  if (!config || capacity === 100) return config;
  const { target_capacity: own } = config.value;
  const value = { ...config.value, target_capacity: ((typeof own === "number" ? own : 100) * capacity) / 100 };
  return { ...config, value, hash: `${config.hash}@${capacity}` };
}

/** `minReplicas` follows the capacity. Otherwise both clusters would hold all of their minimum from start to end. */
export function groupsAt(
  groups: readonly WorkerGroupSpec[],
  capacity: number,
): { groups: WorkerGroupSpec[]; fullMinimums: string | undefined } {
  const scaled = groups.map((group) => ({ ...group, minReplicas: Math.floor((group.minReplicas * capacity) / 100) }));
  const full = groups.map(({ groupName, minReplicas }) => [groupName, minReplicas]);
  return { groups: scaled, fullMinimums: sameJson(scaled, groups) ? undefined : JSON.stringify(full) };
}

/** The cluster's groups as they would be at full capacity. */
export function fullGroups({ metadata, spec }: RayCluster): WorkerGroupSpec[] {
  const full = new Map(parseJson(minimums, metadata.annotations?.[FULL_MINIMUMS]));
  return (spec.workerGroupSpecs ?? []).map((group) => {
    const minimum = full.get(group.groupName);
    return minimum === undefined ? group : { ...group, minReplicas: Math.min(minimum, group.maxReplicas) };
  });
}
