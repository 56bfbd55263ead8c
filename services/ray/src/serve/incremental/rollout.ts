import type { RayCluster, RayService } from "@remuda/core/resources";
import { storedServeStatus } from "../status.ts";
import type { Clusters, Roles } from "../upgrade.ts";
import { type Backend, backendOf } from "./gateway.ts";
import type { IncrementalOptions } from "./options.ts";
import { ALL, isUnused, NONE, nextStep, type Share, storedShare, type Target } from "./shares.ts";

export interface Shares {
  active: Share;
  pending: Share;
}

/** Where an incremental upgrade stands, as the status has stored it. */
export interface Rollout extends Shares {
  roles: Roles;
  /** The pending cluster is no longer wanted, and is giving its share back. */
  isRollback: boolean;
  /** What the route should be. */
  backends: Backend[];
}

/** `wanted` are the roles that the config calls for. A pending cluster that has had requests is first rolled back. */
export function rolloutOf(service: RayService, wanted: Roles, clusters: Pick<Clusters, "active" | "pending">): Rollout {
  const { active, pending } = clusters;
  const shareOf = ({ metadata }: RayCluster, otherwise: Share): Share =>
    storedShare(storedServeStatus(service, metadata.name), otherwise);
  const isWanted = pending !== undefined && pending.metadata.name === wanted.pending;
  if (active && pending && (isWanted || !isUnused(shareOf(pending, NONE)))) {
    const shares = { active: shareOf(active, ALL), pending: shareOf(pending, NONE) };
    return {
      ...shares,
      roles: { active: active.metadata.name, pending: pending.metadata.name },
      isRollback: !isWanted,
      backends: [backendOf(active, shares.active.traffic), backendOf(pending, shares.pending.traffic)],
    };
  }
  const only = active ?? (isWanted ? pending : undefined);
  return {
    active: ALL,
    pending: active ? NONE : ALL,
    roles: wanted,
    isRollback: false,
    backends: only ? [backendOf(only, 100)] : [],
  };
}

/** The shares to store next. `target` is the pending cluster, or in a rollback the active one. */
export function advance(
  { active, pending, isRollback }: Rollout,
  target: Target,
  options: IncrementalOptions,
  now: Date,
): Shares & { requeueAt?: number | undefined } {
  const move = isRollback ? { from: pending, to: active } : { from: active, to: pending };
  const { from, to, requeueAt } = nextStep(move, target, options, now);
  return isRollback ? { active: to, pending: from, requeueAt } : { active: from, pending: to, requeueAt };
}
