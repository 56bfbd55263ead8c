import type { Pod } from "@remuda/core/resources";

export const GPU_TAINT = { key: "nvidia.com/gpu", effect: "NoSchedule" };
export const DEFAULT_CPUS = 6;
export const PRIORITIES: Record<string, number> = { low: -10, high: 10 };

/** A stand-in for the admission plugins ExtendedResourceToleration, Priority and LimitRanger. */
export function admit(pod: Pod): Pod {
  const { spec } = pod;
  const containers = spec.containers.map(({ resources, ...container }) => ({
    ...container,
    resources: { ...resources, requests: { cpu: `${DEFAULT_CPUS}`, ...resources?.limits, ...resources?.requests } },
  }));
  const tolerations = [{ ...GPU_TAINT, operator: "Exists" }];
  const priority = PRIORITIES[spec.priorityClassName ?? ""] ?? 0;
  return { ...pod, spec: { ...spec, containers, tolerations, priority }, status: { phase: "Pending" } };
}
