import type { ClaimGroup, ClaimMember, ClaimStatus, Pod } from "@remuda/core/resources";
import { isDeleting } from "@remuda/core/resources";
import { minimumOf } from "@remuda/core/workload";
import type { EvictionCause } from "../ledger/claim-status.ts";
import { digestOf } from "../ledger/pods.ts";
import { observe } from "./as-booked.ts";
import { checkBlocked } from "./blocked-start.ts";
import { assignPods, type PodSetState } from "./pod-set-state.ts";
import { checkStart, startFailure } from "./start-timeout.ts";

export interface SyncedPodSet {
  group: ClaimGroup;
  members: ClaimMember[];
  started: boolean;
  /** Whether pods wait for members that the pod set has lost. */
  short: boolean;
  /** By its digest, what its real pods are like, if that is not its shape. */
  observed: ClaimStatus["observed"];
  /** Pods that have never run and never will. */
  podsToDelete: Pod[];
  /** Nodes on which a pod did not start. */
  failedNodes: string[];
  /** Whether it has given up pods that joined it and could not start. */
  pausesGrowth: boolean;
  /** When to look again, in epoch milliseconds. */
  deadline: number;
}

/** Matches a pod set's pods to its members. It gives the cause instead if the whole gang must be rolled back. */
export function syncPodSet(podSet: PodSetState): SyncedPodSet | { rollBack: EvictionCause } {
  const { group, gangPods, granted, started, digest, timeoutMs, now } = podSet;

  // 1. A pod that does not start fails the gang, unless its pod set can run without it.
  const { failed, stuck, deadline } = checkStart(podSet);
  const canRunWithout = started && group.step !== undefined;
  if (failed && !canRunWithout) return { rollBack: startFailure(podSet, stuck) };
  // Pods that were added to a running gang, as by an edit with a wrong image, never stop the rest of it.
  const blocked = checkBlocked(podSet);
  const joinedLater = ({ pod }: ClaimMember): boolean => Date.parse(pod?.since ?? "") > podSet.admittedAt + timeoutMs;
  if (blocked.message && !(canRunWithout && blocked.overdue.every(joinedLater))) {
    const message = `the gang gave up its GPUs after ${timeoutMs / 1000} s: ${blocked.message}`;
    return { rollBack: { reason: "StartFailed", message, failedNodes: [], waitsLong: true } };
  }
  const givenUp = new Set([...stuck, ...blocked.overdue]);
  const marked = podSet.members.map((member) => (givenUp.has(member) ? { ...member, lost: true } : member));

  // 2. Release the members that are no longer needed.
  const kept = withoutUnneeded(podSet, marked);

  // 3. Assign the gated pods, but none while too few members are left for the pod set to start.
  const canStart = started || kept.length >= Math.min(granted, minimumOf(group));
  const assigned = canStart
    ? assignPods(podSet, kept)
    : { members: kept, left: podSet.unassigned, mismatch: undefined };
  const { left, mismatch } = assigned;
  const assignedAny = assigned.members.some((member, i) => member !== kept[i]);

  // 4. If a pod is not as it was booked, release the vacant members. The scheduler then books them as that pod is.
  const observed = mismatch
    ? observe(mismatch, podSet.shapes?.[digest] ?? group.shape, podSet.observed)
    : podSet.observed;
  const members = assigned.members.filter(
    (member) => !mismatch || member.shape !== digest || gangPods.occupantOf(member),
  );

  // 5. Delete the pods that are stuck, or of a shape that will never be booked, so that their owner makes new ones.
  const comingFree = members.filter((member) => {
    const pod = gangPods.occupantOf(member);
    return !pod || isDeleting(pod);
  });
  const shapes = new Set<string | undefined>([digest, ...comingFree.map(({ shape }) => shape)]);
  const outdated = left.filter((pod) => !shapes.has(digestOf(pod)));
  const lost = members.flatMap((member) => (member.lost && gangPods.occupantOf(member)) || []);
  return {
    group,
    members,
    started,
    short: left.length > 0 && members.length < granted,
    observed: observed && { [digest]: observed },
    podsToDelete: [...outdated, ...lost],
    failedNodes: stuck.flatMap(({ node }) => node ?? []),
    pausesGrowth: blocked.overdue.length > 0,
    deadline: Math.min(deadline, blocked.deadline, assignedAny ? now.getTime() + timeoutMs : Infinity),
  };
}

/** Only a vacant member is ever released. One whose pod has simply finished is kept while the count asks for it. */
function withoutUnneeded(podSet: PodSetState, members: readonly ClaimMember[]): ClaimMember[] {
  const { group, gangPods, started, unassigned, digest: current } = podSet;
  const hasHadPods = members.some(({ pod }) => pod);
  const isOutdated = ({ shape }: ClaimMember): boolean =>
    shape !== current && !unassigned.some((pod) => digestOf(pod) === shape) && (unassigned.length > 0 || !hasHadPods);
  const isWanted = !started || unassigned.length > 0;
  // A pod set with a step has no right to a member that it gives up, and might get no other.
  const leavesFailedNode = (member: ClaimMember): boolean =>
    unassigned.length > 0 && member.pod !== undefined && !group.step && (podSet.shouldMove?.(member) ?? false);
  const isUnusable = (member: ClaimMember): boolean =>
    member.lost || isOutdated(member) || (isWanted && !podSet.isIntact(member)) || leavesFailedNode(member);

  const usable = members.filter((member) => gangPods.occupantOf(member) ?? !isUnusable(member));
  const vacant = usable.filter((member) => !gangPods.occupantOf(member)).reverse();
  const surplus = new Set(vacant.slice(0, Math.max(usable.length - group.count, 0)));
  return usable.filter((member) => !surplus.has(member));
}
