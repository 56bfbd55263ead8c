import type { ClaimMember } from "@remuda/core/resources";
import { podProblem } from "@remuda/core/workload";
import type { EvictionCause } from "../ledger/claim-status.ts";
import { isAccepted, isGated, isRejected, UNGATED_AT } from "../ledger/pods.ts";
import { assignPods, type PodSetState } from "./pod-set-state.ts";

export interface StartCheck {
  /** Whether a kubelet has rejected a pod, or a pod's time has run out. */
  failed: boolean;
  /** If so, the members whose own pods did not start. None, if the pods that are missing were never made. */
  stuck: ClaimMember[];
  /** When the next pod's time runs out, in epoch milliseconds. */
  deadline: number;
}

/** Checks that a pod set's pods reach their nodes within the start timeout. */
export function checkStart(podSet: PodSetState): StartCheck {
  const { members, gangPods, started, now } = podSet;
  const deadlineOf = deadlines(podSet);
  const failed = members.filter((member) => {
    const pod = gangPods.podOf(member);
    return !member.lost && ((pod && isRejected(pod)) || deadlineOf(member) <= now.getTime());
  });
  const isStuck = (member: ClaimMember): boolean => {
    const pod = gangPods.podOf(member);
    return pod !== undefined && !isAccepted(pod) && !waitsForOurGate(podSet, member);
  };
  // Until the pod set has started, one failure counts against every pod that is not there yet.
  const stuck = (started || failed.length === 0 ? failed : members).filter(isStuck);
  return { failed: failed.length > 0, stuck, deadline: Math.min(...members.map(deadlineOf)) };
}

/** A pod that has been accepted waits for the rest of its pod set, whose time runs from the last to be ungated. */
function deadlines(podSet: PodSetState): (member: ClaimMember) => number {
  const { members, gangPods, started, unassigned, timeoutMs } = podSet;
  const usable = started ? [] : members.filter((member) => !member.lost && podSet.isIntact(member));
  const moreAreComing = assignPods(podSet, usable).left.length < unassigned.length;
  const lastUngated = moreAreComing ? Infinity : Math.max(...members.map((member) => ungatedAt(podSet, member)));
  return (member) => {
    const pod = gangPods.occupantOf(member);
    if (!pod || member.lost) return Infinity;
    if (!isAccepted(pod)) return ungatedAt(podSet, member) + timeoutMs;
    return started ? Infinity : lastUngated + timeoutMs;
  };
}

/** Whether only our own gate keeps a member's pod from its node, for which neither the pod nor the node is to blame. */
function waitsForOurGate(podSet: PodSetState, member: ClaimMember): boolean {
  const pod = podSet.gangPods.occupantOf(member);
  return pod !== undefined && isGated(pod) && pod.spec.schedulingGates?.length === 1 && podSet.isIntact(member);
}

/** When a pod's start timeout began. For one that cannot be ungated, that is when it was given its member. */
function ungatedAt(podSet: PodSetState, member: ClaimMember): number {
  if (waitsForOurGate(podSet, member)) return Infinity;
  const times = [member.pod?.since, podSet.gangPods.podOf(member)?.metadata.annotations?.[UNGATED_AT]];
  return Math.max(...times.map((time) => Date.parse(time ?? "") || 0));
}

export function startFailure(
  { group, gangPods, timeoutMs }: PodSetState,
  stuck: readonly ClaimMember[],
): EvictionCause {
  const [pod] = stuck.flatMap((member) => gangPods.podOf(member) ?? []);
  const within = `within ${timeoutMs / 1000} s`;
  const late = pod
    ? `pod ${pod.metadata.name} did not reach its node ${within}`
    : `some pods of ${group.name} were not made ${within}`;
  const message = `the gang was rolled back: ${(pod && podProblem(pod)?.message) ?? late}`;
  return { reason: "StartFailed", message, failedNodes: stuck.flatMap(({ node }) => node ?? []) };
}
