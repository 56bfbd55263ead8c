import type { GpuQueue } from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";

/** A queue's terms, and its use as a scheduling cycle goes on. */
export interface Quota {
  /** Undefined for claims whose queue has been deleted. They have no limit and no guarantee. */
  name: string | undefined;
  guaranteed: number;
  limit: number;
  /** False if kube-scheduler chooses the nodes. */
  places: boolean;
  used: number;
  /** Kept back for workloads that wait. */
  reserved: number;
}

export function quotaOf(name: string | undefined, spec?: GpuQueue["spec"]): Quota {
  const { guaranteed = 0, limit = Infinity, placement } = spec ?? {};
  return { name, guaranteed, limit, places: placement !== "Scheduler", used: 0, reserved: 0 };
}

export function charge(quota: Quota, gpus: number): void {
  quota.used = roundGpus(quota.used + gpus);
}

export function withinLimit(quota: Quota, gpus: number): boolean {
  return gpus === 0 || roundGpus(quota.used + quota.reserved + gpus) <= quota.limit;
}

export function withinGuarantee(quota: Quota, gpus: number): boolean {
  return roundGpus(quota.used + gpus) <= quota.guaranteed;
}
