import { type ClaimGroup, type ClaimMember, type ClaimStatus, type Pod, timestamp } from "@remuda/core/resources";
import { grantOf } from "@remuda/core/workload";
import { membersOf } from "../ledger/claim-status.ts";
import { digestOf, groupOf } from "../ledger/pods.ts";
import { asksAsBooked, type GangPods } from "./gang-pods.ts";

/** What is known of an admitted claim beside its own status. */
export interface GangContext {
  gangPods: GangPods;
  /** Whether a member's node and cards can take a new pod. */
  isIntact(member: ClaimMember): boolean;
  /** How long a pod may take from losing its gate to being accepted by a kubelet. */
  timeoutMs: number;
  now: Date;
}

/** One pod set of an admitted claim, which the claim calls a group. */
export interface PodSetState extends GangContext {
  group: ClaimGroup;
  members: readonly ClaimMember[];
  shapes: ClaimStatus["shapes"];
  granted: number;
  /** Whether all of its pods have been accepted once. */
  started: boolean;
  /** Its gated pods that have no member, oldest first. */
  unassigned: readonly Pod[];
}

export function podSetState(group: ClaimGroup, status: ClaimStatus, context: GangContext): PodSetState {
  const { gangPods } = context;
  const members = membersOf(status, group.name);
  const granted = grantOf(status, group.name);
  const started = status.started?.includes(group.name) || (granted > 0 && gangPods.countAccepted(members) >= granted);
  const unassigned = gangPods.unassigned().filter((pod) => groupOf(pod) === group.name);
  return { ...context, group, members, shapes: status.shapes, granted, started, unassigned };
}

/** Gives each unassigned pod a vacant one of these members that was booked for its shape. */
export function assignPods(
  podSet: PodSetState,
  members: readonly ClaimMember[],
): { members: ClaimMember[]; left: Pod[] } {
  const { gangPods, shapes, now } = podSet;
  // Members that no pod has used come first, so that a gang's pods spread over all that was booked for them.
  const vacant = members
    .filter((member) => !gangPods.occupantOf(member))
    .sort((a, b) => Number(!!a.pod) - Number(!!b.pod));
  const assigned = new Map<ClaimMember, ClaimMember>();
  const left: Pod[] = [];
  for (const pod of podSet.unassigned) {
    const member = vacant.find(({ shape }) => shape === digestOf(pod));
    if (!member || !asksAsBooked(pod, shapes?.[member.shape])) {
      left.push(pod);
      continue;
    }
    vacant.splice(vacant.indexOf(member), 1);
    assigned.set(member, { ...member, pod: { name: pod.metadata.name, uid: pod.metadata.uid, since: timestamp(now) } });
  }
  return { members: members.map((member) => assigned.get(member) ?? member), left };
}
