import { type ServeStatus, timestamp } from "@remuda/core/resources";
import type { IncrementalOptions } from "./options.ts";

/** One cluster's part of the service, in percent. It is stored in status one reconcile before it is acted on. */
export interface Share {
  /** Of the Serve replicas that the config asks for. */
  capacity: number;
  /** Of the requests. It never exceeds the capacity. */
  traffic: number;
  /** When traffic last moved to or from this cluster. */
  movedAt?: string | undefined;
}

export const ALL: Share = { capacity: 100, traffic: 100 };
export const NONE: Share = { capacity: 0, traffic: 0 };

export function storedShare(status: ServeStatus | undefined, otherwise: Share): Share {
  return {
    capacity: status?.targetCapacity ?? otherwise.capacity,
    traffic: status?.trafficRoutedPercent ?? otherwise.traffic,
    movedAt: status?.lastTrafficMigratedTime,
  };
}

/** Whether the cluster can be deleted with no request lost and no step left to undo. */
export function isUnused({ capacity, traffic, movedAt }: Share): boolean {
  return traffic === 0 && (capacity === 0 || !movedAt);
}

/** A Gateway accepts a route before its proxies have it, and requests that they have already sent must be answered. */
const DRAIN_MS = 5000;

/** While a cluster may still get requests that have moved away from it: when that ends, in epoch milliseconds. */
export function drainsUntil({ movedAt }: Share, now: Date): number | undefined {
  const end = Date.parse(movedAt ?? "") + DRAIN_MS;
  return end > now.getTime() ? end : undefined;
}

/** An upgrade moves from the active cluster to the pending one, and a rollback the other way. */
export interface Move {
  from: Share;
  to: Share;
}

/** What is known of the cluster that the service moves to. */
export interface Target {
  /** Ray has accepted the config at its present capacity. */
  hasConfig: boolean;
  /** Its applications run at that capacity, and it has a ready endpoint. */
  serves: boolean;
}

/**
 * One step, for a Gateway that routes by the present shares. Traffic catches up with the target's capacity, then the
 * other cluster gives up what it no longer needs, and only then does the target grow. So the two capacities together
 * never exceed 100 plus `maxSurgePercent`.
 */
export function nextStep(
  move: Move,
  target: Target,
  options: IncrementalOptions,
  now: Date,
): Move & { requeueAt?: number } {
  const { from, to } = move;
  if (to.traffic < to.capacity) {
    if (!target.serves || options.stepSizePercent === 0) return move;
    const requeueAt = Date.parse(to.movedAt ?? "") + options.intervalSeconds * 1000;
    if (requeueAt > now.getTime()) return { ...move, requeueAt };
    const [traffic, movedAt] = [Math.min(to.traffic + options.stepSizePercent, to.capacity), timestamp(now)];
    return { from: { ...from, traffic: 100 - traffic, movedAt }, to: { ...to, traffic, movedAt } };
  }
  if (from.capacity > from.traffic) {
    const requeueAt = drainsUntil(from, now);
    return requeueAt ? { ...move, requeueAt } : { from: { ...from, capacity: from.traffic }, to };
  }
  if (!target.hasConfig) return move;
  return { from, to: { ...to, capacity: Math.min(to.capacity + options.maxSurgePercent, 100) } };
}
