import { type ClaimGroup, type ClaimMember, type ClaimStatus, type Pod, timestamp } from "@remuda/core/resources";
import { grantOf, minimumOf, podProblem } from "@remuda/core/workload";
import { demandOf } from "../placement/demand.ts";
import { asksAsBooked, digestOf, groupOf, hasArrived, isGated, isRejected, type Roster, UNGATED_AT } from "./roster.ts";
import { type Cause, membersOf } from "./status.ts";

export interface Surroundings {
  roster: Roster;
  /** Whether a member's node and cards can take a new pod. */
  isIntact(member: ClaimMember): boolean;
  /** How long a pod may take to reach its node. */
  timeoutMs: number;
  now: Date;
}

export interface Tended {
  members: ClaimMember[];
  started: boolean;
  /** Whether pods wait for members that the group has lost. */
  short: boolean;
  /** Pods that have never run and never will. */
  hopeless: Pod[];
  /** Nodes on which a pod did not start. */
  blame: string[];
  /** Set if the whole gang must be rolled back. */
  failure?: Cause | undefined;
  deadline: number;
}

/** Seats an admitted group's pods, lets go of the members that it no longer needs, and watches it start. */
export function tendGroup(group: ClaimGroup, status: ClaimStatus, around: Surroundings): Tended {
  const { roster, timeoutMs, now } = around;
  const granted = grantOf(status, group.name);
  const before = membersOf(status, group.name);
  const started = status.started?.includes(group.name) || (granted > 0 && roster.arrivals(before) >= granted);
  const waiting = roster.unseated().filter((pod) => groupOf(pod) === group.name);

  // A pod that has arrived waits for the rest of its group, whose time runs from the last to be let through.
  const usable = started ? [] : before.filter((member) => !member.lost && around.isIntact(member));
  const seatsMore = seat(usable, waiting, status, around).left.length < waiting.length;
  const lastLetThrough = seatsMore ? Infinity : Math.max(...before.map((member) => letThroughAt(member, around)));
  const dueAt = (member: ClaimMember): number => {
    const pod = roster.occupantOf(member);
    if (!pod || member.lost || (started && hasArrived(pod))) return Number.POSITIVE_INFINITY;
    return (hasArrived(pod) ? lastLetThrough : letThroughAt(member, around)) + timeoutMs;
  };
  const isTurnedAway = (member: ClaimMember): boolean => [roster.podOf(member)].some((pod) => pod && isRejected(pod));
  const failed = before.filter((member) => !member.lost && (isTurnedAway(member) || dueAt(member) <= now.getTime()));
  const stuck = (failed.length > 0 ? before : []).filter((member) => {
    const pod = roster.podOf(member);
    return pod && !hasArrived(pod) && !awaitsUs(member, around) && (!started || failed.includes(member));
  });
  const blame = stuck.flatMap(({ node }) => node ?? []);
  const tolerated = failed.length === 0 || (started && group.step !== undefined);

  const marked = before.map((member) => (stuck.includes(member) ? { ...member, lost: true } : member));
  const kept = withoutSpare(group, marked, { ...around, started, waiting });
  const canStart = started || kept.length >= Math.min(granted, minimumOf(group));
  const { members, left } = canStart ? seat(kept, waiting, status, around) : { members: kept, left: waiting };
  const current = demandOf(group.shape).digest;
  const outdated = left.filter(
    (pod) => digestOf(pod) !== current && !kept.some(({ shape }) => shape === digestOf(pod)),
  );
  return {
    members,
    started,
    short: left.length > 0 && members.length < granted,
    hopeless: [...outdated, ...members.flatMap((member) => (member.lost && roster.occupantOf(member)) || [])],
    blame,
    failure: tolerated ? undefined : { ...startFailure(group, stuck, around), blame },
    deadline: Math.min(
      ...before.map(dueAt),
      members.some((each, i) => each !== kept[i]) ? now.getTime() + timeoutMs : Infinity,
    ),
  };
}

/** Whether nothing but our own gate keeps a member's pod from its node, which is no fault of either. */
function awaitsUs(member: ClaimMember, around: Surroundings): boolean {
  const pod = around.roster.occupantOf(member);
  return pod !== undefined && isGated(pod) && pod.spec.schedulingGates?.length === 1 && around.isIntact(member);
}

/** When a pod's time to reach its node began. For one that cannot be let through, that is when it was seated. */
function letThroughAt(member: ClaimMember, around: Surroundings): number {
  if (awaitsUs(member, around)) return Number.POSITIVE_INFINITY;
  const times = [member.pod?.since, around.roster.podOf(member)?.metadata.annotations?.[UNGATED_AT]];
  return Math.max(...times.map((time) => Date.parse(time ?? "") || 0));
}

function startFailure(group: ClaimGroup, stuck: readonly ClaimMember[], { roster, timeoutMs }: Surroundings): Cause {
  const [pod] = stuck.flatMap((member) => roster.podOf(member) ?? []);
  const within = `within ${timeoutMs / 1000} s`;
  const late = pod
    ? `pod ${pod.metadata.name} did not reach its node ${within}`
    : `some pods of ${group.name} were not made ${within}`;
  return { reason: "StartFailed", message: `the gang was rolled back: ${(pod && podProblem(pod)?.message) ?? late}` };
}

/** Only a vacant member is ever dropped. One whose pod has simply finished is kept for as long as the group wants it. */
function withoutSpare(
  group: ClaimGroup,
  members: readonly ClaimMember[],
  around: Surroundings & { started: boolean; waiting: readonly Pod[] },
): ClaimMember[] {
  const { roster, started, waiting } = around;
  const current = demandOf(group.shape).digest;
  const isOutdated = ({ shape }: ClaimMember): boolean =>
    shape !== current &&
    !waiting.some((pod) => digestOf(pod) === shape) &&
    (waiting.length > 0 || !members.some(({ pod }) => pod));
  const isUseless = (member: ClaimMember): boolean =>
    member.lost || isOutdated(member) || ((!started || waiting.length > 0) && !around.isIntact(member));

  const useful = members.filter((member) => roster.occupantOf(member) ?? !isUseless(member));
  const vacant = useful.filter((member) => !roster.occupantOf(member)).reverse();
  const surplus = new Set(vacant.slice(0, Math.max(useful.length - group.count, 0)));
  return useful.filter((member) => !surplus.has(member));
}

function seat(
  members: readonly ClaimMember[],
  pods: readonly Pod[],
  { shapes }: ClaimStatus,
  { roster, now }: Surroundings,
): { members: ClaimMember[]; left: Pod[] } {
  // Members that no pod has used come first, so that a gang's pods spread over all that was booked for them.
  const vacant = members
    .filter((member) => !roster.occupantOf(member))
    .sort((a, b) => Number(!!a.pod) - Number(!!b.pod));
  const seated = new Map<ClaimMember, ClaimMember>();
  const left = pods.filter((pod) => {
    const index = vacant.findIndex(({ shape }) => shape === digestOf(pod));
    const member = vacant[index];
    if (!member || !asksAsBooked(pod, shapes?.[member.shape])) return true;
    vacant.splice(index, 1);
    seated.set(member, { ...member, pod: { name: pod.metadata.name, uid: pod.metadata.uid, since: timestamp(now) } });
    return false;
  });
  return { members: members.map((member) => seated.get(member) ?? member), left };
}
