import {
  type ClaimGroup,
  type ClaimMember,
  type ClaimStatus,
  type GpuClaim,
  type Pod,
  timestamp,
} from "@remuda/core/resources";
import { grantOf, ifAny, minimumOf } from "@remuda/core/workload";
import {
  avoiding,
  type EvictionCause,
  evicting,
  grantsOf,
  idleSince,
  inPhase,
  LONGEST_RETRY_MS,
  notAfter,
  phaseOf,
  withMembers,
} from "../ledger/claim-status.ts";
import type { GangPods } from "./gang-pods.ts";
import { type GangContext, podSetState } from "./pod-set-state.ts";
import type { PodStop } from "./stop-pods.ts";
import { stopEvicted } from "./stop-pods.ts";
import { type SyncedPodSet, syncPodSet } from "./sync-pod-set.ts";

export interface ClaimUpdate {
  status: ClaimStatus | undefined;
  /** Pods to delete once that status is written. None of them has run. */
  podsToDelete?: Pod[];
  /** Pods of evicted members that their owner has not stopped, or not soon enough. */
  podsToStop?: PodStop[] | undefined;
  /** When to look again, in epoch milliseconds. */
  deadline?: number;
}

export interface ClaimContext extends GangContext {
  /** Whether a member's node is there and Ready. */
  isReachable: (node: string) => boolean;
  /** Whether nobody will acknowledge an eviction. */
  ownerless: boolean;
}

/** What a claim's pods call for. Every pod that a member names and `gangPods` lacks must be known to be gone. */
export function syncClaim(claim: GpuClaim, context: ClaimContext): ClaimUpdate {
  const { status = {} } = claim;
  switch (phaseOf(status)) {
    case "Queued":
      return syncQueued(claim, context.now);
    case "Admitted":
      return syncAdmitted(claim, status, context);
    case "Evicting":
    case "Released":
      return syncEvicted(claim, status, context);
  }
}

/**
 * A gang that cannot fit as its real pods last were makes no more pods, and so would never learn that the webhook that
 * changed them has been mended. It is tried as its dry run describes it again after a while, which counts as a failed start.
 */
function syncQueued({ status }: GpuClaim, now: Date): ClaimUpdate {
  const { reason, since } = status?.lifecycle ?? {};
  if (!status?.observed || (reason !== "NeverFits" && reason !== "AboveLimit")) return { status };
  const deadline = Date.parse(notAfter(since, now)) + LONGEST_RETRY_MS;
  if (now.getTime() < deadline) return { status, deadline };
  return { status: { ...status, observed: undefined, failedStarts: (status.failedStarts ?? 0) + 1 } };
}

/** A gang's cards go back together, unless a dead node or a stuck pod would hold up the rest. */
function syncEvicted(claim: GpuClaim, status: ClaimStatus, context: ClaimContext): ClaimUpdate {
  const { spec } = claim;
  const { gangPods, isReachable, ownerless, now } = context;
  const occupied = (status.members ?? []).filter((member) => gangPods.occupantOf(member));
  const { stops, anyStuck, deadline } = stopEvicted(claim, status, gangPods, now.getTime());
  const stopping = { podsToStop: ifAny(stops), deadline };
  if (!anyStuck && occupied.some(({ node }) => !node || isReachable(node))) return { status, ...stopping };

  const released = withMembers(status, occupied, now);
  if (occupied.length > 0) return { status: released, ...stopping };
  const acknowledged = ownerless || spec.evictionsSeen === status.eviction?.count;
  return { status: inPhase(released, acknowledged ? "Queued" : "Released", now) };
}

function syncAdmitted(claim: GpuClaim, status: ClaimStatus, context: ClaimContext): ClaimUpdate {
  const { gangPods, timeoutMs, now } = context;

  // 1. Sync each pod set.
  const podSets: SyncedPodSet[] = [];
  for (const group of claim.spec.groups) {
    const result = syncPodSet(podSetState(group, status, context));
    if ("rollBack" in result) return { status: evicting(status, result.rollBack, now) };
    podSets.push(result);
  }
  const members = remainingMembers(status, podSets, gangPods);
  const granted = grantsOf(claim, members);

  // 2. A pod set that has lost members has the start timeout to get new ones. With a step it has as long as it takes.
  const short = podSets.filter(({ short, started, group }) => short && !(started && group.step));
  const shortSince = notAfter(status.shortSince, now);
  const shortUntil = short.length > 0 ? Date.parse(shortSince) + timeoutMs : Infinity;
  const overdue = shortUntil <= now.getTime() ? short : [];

  // 3. Queue the gang again if it cannot have its minimum.
  const lacking = podSetBelowMinimum({ status, podSets, overdue, members, granted }, gangPods);
  const observations = podSets.flatMap(({ observed = {} }) => Object.entries(observed));
  const observed = observations.length > 0 ? Object.fromEntries(observations) : undefined;
  if (lacking) return { status: evicting({ ...status, observed }, belowMinimum(lacking.group), now) };

  // 4. Roll it back if its owner never makes a pod.
  const idle = idleSince(status, members, now);
  const idleUntil = idle ? Date.parse(idle) + timeoutMs : Infinity;
  if (idleUntil <= now.getTime()) return { status: evicting(status, noPods(timeoutMs), now) };

  const started = podSets.filter((podSet) => podSet.started).map(({ group }) => group.name);
  const shrunk = overdue.map((podSet) => [podSet.group.name, podSet.members.length]);
  const failedNodes = podSets.flatMap((podSet) => podSet.failedNodes);
  const stopping = stopEvicted(claim, status, gangPods, now.getTime());
  return {
    status: {
      ...withMembers(status, members, now),
      granted: { ...granted, ...Object.fromEntries(shrunk) },
      started: started.length > 0 ? started : undefined,
      shortSince: short.length > overdue.length ? shortSince : undefined,
      idleSince: idle,
      growsAt: podSets.some(({ pausesGrowth }) => pausesGrowth)
        ? timestamp(new Date(now.getTime() + LONGEST_RETRY_MS))
        : status.growsAt,
      observed,
      failedStarts: podSets.every((podSet) => podSet.started || podSet.members.length === 0)
        ? undefined
        : status.failedStarts,
      avoid: avoiding(status, failedNodes),
    },
    podsToDelete: podSets.flatMap(({ podsToDelete }) => podsToDelete),
    podsToStop: ifAny(stopping.stops),
    deadline: Math.min(shortUntil, idleUntil, stopping.deadline, ...podSets.map(({ deadline }) => deadline)),
  };
}

interface SyncedGang {
  /** As it is stored. */
  status: ClaimStatus;
  podSets: readonly SyncedPodSet[];
  /** The pod sets that have been short of members for the whole start timeout. */
  overdue: readonly SyncedPodSet[];
  members: readonly ClaimMember[];
  granted: Record<string, number>;
}

/** A pod set that has fewer members than its minimum, and is given no more time to get them. */
function podSetBelowMinimum(gang: SyncedGang, gangPods: GangPods): SyncedPodSet | undefined {
  const { status, podSets, overdue, members, granted } = gang;
  const isBelow = (podSet: SyncedPodSet): boolean => podSet.members.length < minimumOf(podSet.group);

  // Before the gang's first pod there is nothing to lose by queueing it again at once. One that is short has had pods,
  // though it may have given up all of their members.
  const hasBegun =
    status.started !== undefined || status.shortSince !== undefined || status.members?.some(({ pod }) => pod);
  const isBookedAgain = podSets.some(({ observed, short }) => observed && short);
  if (!hasBegun && !isBookedAgain) return podSets.find(isBelow);

  // An owner that has no pods makes none while it is granted less than its minimum, so waiting would not help.
  const hasPods = members.some((member) => gangPods.occupantOf(member)) || gangPods.unassigned().length > 0;
  const isUndergranted = ({ group }: SyncedPodSet): boolean => grantOf({ granted }, group.name) < minimumOf(group);
  const stalled = members.length > 0 && !hasPods ? podSets.filter(isUndergranted) : [];
  return [...overdue, ...stalled].find(isBelow);
}

/** In their stored order. Evicted members, and those of a pod set that has left the spec, stay until their pods stop. */
function remainingMembers(status: ClaimStatus, podSets: readonly SyncedPodSet[], gangPods: GangPods): ClaimMember[] {
  const names = new Set(podSets.map(({ group }) => group.name));
  const synced = new Map(podSets.flatMap(({ members }) => members).map((member) => [member.id, member]));
  return (status.members ?? []).flatMap((member) => {
    if (names.has(member.group) && !member.evicted) return synced.get(member.id) ?? [];
    return gangPods.occupantOf(member) ? member : [];
  });
}

function noPods(timeoutMs: number): EvictionCause {
  const message = `the gang was rolled back: none of its pods was made as booked within ${timeoutMs / 1000} s`;
  return { reason: "StartFailed", message, failedNodes: [] };
}

function belowMinimum(group: ClaimGroup): EvictionCause {
  const message = `the gang was queued again: it no longer has places for ${minimumOf(group)} of ${group.name}`;
  return { reason: "BelowMinimum", message };
}
