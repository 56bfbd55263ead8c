import type { PodShape } from "@remuda/core/resources";
import {
  type ClaimGroup,
  type ClaimMember,
  type ClaimStatus,
  groupBy,
  type Pod,
  timestamp,
} from "@remuda/core/resources";
import { grantOf } from "@remuda/core/workload";
import { membersOf } from "../ledger/claim-status.ts";
import { digestOf, groupOf, isPlainPod, rankOf } from "../ledger/pods.ts";
import { demandOf } from "../placement/demand.ts";
import type { ObservedPod } from "./as-booked.ts";
import { hasCardsOf, isAsBooked } from "./as-booked.ts";
import { type GangPods } from "./gang-pods.ts";

/** Why a kubelet that has accepted a pod cannot start it, and since when, in epoch milliseconds. */
export interface Blockage {
  since: number;
  message: string;
}

/** What is known of an admitted claim beside its own status. */
export interface GangContext {
  gangPods: GangPods;
  /** Whether a member's node and cards can take a new pod. */
  isIntact(member: ClaimMember): boolean;
  /** Whether a shape's selectors and tolerations allow a node. */
  mayUse: (shape: PodShape, node: string) => boolean;
  /** By UID, the pods that a kubelet has accepted and cannot start. */
  blocked?: ReadonlyMap<string, Blockage> | undefined;
  /** Whether a member is on a node that has failed the gang, while another has room for it. */
  shouldMove?: (member: ClaimMember) => boolean;
  /** How long a pod may take from losing its gate to being accepted by a kubelet. */
  timeoutMs: number;
  now: Date;
}

/** One pod set of an admitted claim, which the claim calls a group. */
export interface PodSetState extends GangContext {
  group: ClaimGroup;
  members: readonly ClaimMember[];
  shapes: ClaimStatus["shapes"];
  /** The digest of the group's present shape. */
  digest: string;
  /** What its real pods were like, if that differed from this shape. */
  observed: ObservedPod | undefined;
  granted: number;
  /** Whether all of its pods have been accepted once. */
  started: boolean;
  /** When the gang was admitted, in epoch milliseconds. */
  admittedAt: number;
  /** Its gated pods that have no member, oldest first. */
  unassigned: readonly Pod[];
}

export function podSetState(group: ClaimGroup, status: ClaimStatus, context: GangContext): PodSetState {
  const { gangPods } = context;
  const members = membersOf(status, group.name);
  const granted = grantOf(status, group.name);
  const started = status.started?.includes(group.name) || (granted > 0 && gangPods.countAccepted(members) >= granted);
  const { digest } = demandOf(group.shape);
  const belongs = (pod: Pod): boolean => (isPlainPod(pod) ? digestOf(pod) === digest : groupOf(pod) === group.name);
  const unassigned = gangPods.unassigned().filter(belongs);
  const observed = status.observed?.[digest];
  const admittedAt = Date.parse(status.lifecycle?.since ?? "");
  return {
    ...context,
    admittedAt,
    group,
    members,
    shapes: status.shapes,
    digest,
    observed,
    granted,
    started,
    unassigned,
  };
}

export interface AssignedPods {
  members: ClaimMember[];
  /** The pods that were given no member. */
  left: Pod[];
  /** One of those that is not as its group was booked, if that is why. */
  mismatch: Pod | undefined;
}

/** Gives each unassigned pod a vacant one of these members that was booked for it. */
export function assignPods(podSet: PodSetState, members: readonly ClaimMember[]): AssignedPods {
  const { gangPods, now } = podSet;
  // Members that no pod has used come first, so that a gang's pods spread over all that was booked for them.
  const vacant = members
    .filter((member) => !gangPods.occupantOf(member))
    .sort((a, b) => Number(!!a.pod) - Number(!!b.pod));

  const byRank = membersByRank(podSet, members, new Set(vacant));

  const assigned = new Map<ClaimMember, ClaimMember>();
  const ranked = new Set(byRank.values());
  const byDigest = groupBy<ClaimMember, string | undefined>(
    vacant.filter((member) => !ranked.has(member)),
    ({ shape }) => shape,
  );
  const left: Pod[] = [];
  let mismatch: Pod | undefined;
  for (const pod of podSet.unassigned) {
    const free = byDigest.get(digestOf(pod)) ?? [];
    const member = byRank.get(pod) ?? free[0];
    if (member && suits(podSet, pod, member)) {
      if (!byRank.has(pod)) free.shift();
      assigned.set(member, {
        ...member,
        pod: { name: pod.metadata.name, uid: pod.metadata.uid, since: timestamp(now) },
      });
    } else {
      left.push(pod);
      if (member?.shape === podSet.digest) mismatch ??= pod;
    }
  }
  return { members: members.map((member) => assigned.get(member) ?? member), left, mismatch };
}

/** Members are stored with neighbours together, so a pod that has a rank takes the member at that place if it can. */
function membersByRank(
  { unassigned, group }: PodSetState,
  members: readonly ClaimMember[],
  vacant: Set<ClaimMember>,
): Map<Pod, ClaimMember> {
  const byRank = new Map<Pod, ClaimMember>();
  for (const pod of unassigned) {
    const member = members[rankOf(pod, group.count) ?? -1];
    if (member && member.shape === digestOf(pod) && vacant.delete(member)) byRank.set(pod, member);
  }
  return byRank;
}

/** A pod of an earlier template cannot be booked again, so only its cards are checked. */
function suits({ shapes, digest, observed, group, mayUse }: PodSetState, pod: Pod, member: ClaimMember): boolean {
  const shape = shapes?.[member.shape] ?? {};
  if (member.shape !== digest) return hasCardsOf(pod, shape);
  return isAsBooked(pod, { shape, labels: observed?.labels ?? group.labels }, member.node, mayUse);
}
