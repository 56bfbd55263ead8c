import type { ClaimGroup, ClaimMember, Pod } from "@remuda/core/resources";
import { minimumOf } from "@remuda/core/workload";
import type { EvictionCause } from "../ledger/claim-status.ts";
import { digestOf } from "../ledger/pods.ts";
import { demandOf } from "../placement/demand.ts";
import { assignPods, type PodSetState } from "./pod-set-state.ts";
import { checkStart, startFailure } from "./start-timeout.ts";

export interface SyncedPodSet {
  group: ClaimGroup;
  members: ClaimMember[];
  started: boolean;
  /** Whether pods wait for members that the pod set has lost. */
  short: boolean;
  /** Pods that have never run and never will. */
  podsToDelete: Pod[];
  /** Nodes on which a pod did not start. */
  failedNodes: string[];
  /** When to look again, in epoch milliseconds. */
  deadline: number;
}

/** Matches a pod set's pods to its members. It gives the cause instead if the whole gang must be rolled back. */
export function syncPodSet(podSet: PodSetState): SyncedPodSet | { rollBack: EvictionCause } {
  const { group, gangPods, granted, started, timeoutMs, now } = podSet;

  // 1. A pod that does not start fails the gang, unless its pod set can run without it.
  const { failed, stuck, deadline } = checkStart(podSet);
  const canRunWithout = started && group.step !== undefined;
  if (failed && !canRunWithout) return { rollBack: startFailure(podSet, stuck) };
  const marked = podSet.members.map((member) => (stuck.includes(member) ? { ...member, lost: true } : member));

  // 2. Release the members that are no longer needed.
  const kept = withoutUnneeded(podSet, marked);

  // 3. Assign the gated pods, but none while too few members are left for the pod set to start.
  const canStart = started || kept.length >= Math.min(granted, minimumOf(group));
  const { members, left } = canStart ? assignPods(podSet, kept) : { members: kept, left: podSet.unassigned };
  const assignedAny = members.some((member, i) => member !== kept[i]);

  // 4. Delete the pods that are stuck, or of a shape that will never be booked, so that their owner makes new ones.
  const shapes = [demandOf(group.shape).digest, ...kept.map(({ shape }) => shape)];
  const outdated = left.filter((pod) => !shapes.includes(digestOf(pod) ?? ""));
  const lost = members.flatMap((member) => (member.lost && gangPods.occupantOf(member)) || []);
  return {
    group,
    members,
    started,
    short: left.length > 0 && members.length < granted,
    podsToDelete: [...outdated, ...lost],
    failedNodes: stuck.flatMap(({ node }) => node ?? []),
    deadline: Math.min(deadline, assignedAny ? now.getTime() + timeoutMs : Infinity),
  };
}

/** Only a vacant member is ever released. One whose pod has simply finished is kept while the count asks for it. */
function withoutUnneeded(podSet: PodSetState, members: readonly ClaimMember[]): ClaimMember[] {
  const { group, gangPods, started, unassigned } = podSet;
  const current = demandOf(group.shape).digest;
  const hasHadPods = members.some(({ pod }) => pod);
  const isOutdated = ({ shape }: ClaimMember): boolean =>
    shape !== current && !unassigned.some((pod) => digestOf(pod) === shape) && (unassigned.length > 0 || !hasHadPods);
  const isWanted = !started || unassigned.length > 0;
  const isUnusable = (member: ClaimMember): boolean =>
    member.lost || isOutdated(member) || (isWanted && !podSet.isIntact(member));

  const usable = members.filter((member) => gangPods.occupantOf(member) ?? !isUnusable(member));
  const vacant = usable.filter((member) => !gangPods.occupantOf(member)).reverse();
  const surplus = new Set(vacant.slice(0, Math.max(usable.length - group.count, 0)));
  return usable.filter((member) => !surplus.has(member));
}
