import type { GpuQueue } from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";
import { MAX_GRACE_SECONDS } from "../ledger/stopping.ts";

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
  /** The part of `reserved` for which others are being evicted. */
  promised: number;
  maxGraceSeconds: number;
}

export function quotaOf(name: string | undefined, spec?: GpuQueue["spec"]): Quota {
  const { guaranteed = 0, limit = Infinity, placement, maxGraceSeconds = MAX_GRACE_SECONDS } = spec ?? {};
  const places = placement !== "Scheduler";
  return { name, guaranteed, limit, places, maxGraceSeconds, used: 0, reserved: 0, promised: 0 };
}

export function charge(quota: Quota, gpus: number): void {
  quota.used = roundGpus(quota.used + gpus);
}

export function withinLimit(quota: Quota, gpus: number): boolean {
  return gpus === 0 || roundGpus(quota.used + quota.reserved + gpus) <= quota.limit;
}

export function withinGuarantee(quota: Quota, gpus: number): boolean {
  return roundGpus(quota.used + quota.promised + gpus) <= quota.guaranteed;
}
