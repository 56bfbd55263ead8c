import { type ClaimGroup, type ClaimStatus, type GpuClaim, type Pod, timestamp } from "@remuda/core/resources";
import { grantOf, minimumOf } from "@remuda/core/workload";
import { avoiding, type Cause, evicting, grantsOf, idleSince, inPhase, phaseOf, withMembers } from "./status.ts";
import { type Surroundings, type Tended, tendGroup } from "./tend-group.ts";

export interface Step {
  status: ClaimStatus | undefined;
  /** Pods to delete once that status is written. None of them has run. */
  hopeless?: Pod[];
  deadline?: number;
}

export interface Observed extends Surroundings {
  /** Whether a member's node is there and Ready. */
  isReachable: (node: string) => boolean;
  /** Whether nobody will acknowledge an eviction, as for a lone pod. */
  ownerless: boolean;
}

/** What a claim's pods call for. Every pod that a member names and `roster` lacks must be known to be gone. */
export function nextStep(claim: GpuClaim, seen: Observed): Step {
  const { status = {} } = claim;
  switch (phaseOf(status)) {
    case "Queued":
      return { status: claim.status };
    case "Admitted":
      return tend(claim, status, seen);
    case "Evicting":
    case "Released":
      return drain(claim, status, seen);
  }
}

/** A gang's cards go back together, unless a dead node would hold up the rest. */
function drain({ spec }: GpuClaim, status: ClaimStatus, { roster, isReachable, ownerless, now }: Observed): Step {
  const occupied = (status.members ?? []).filter((member) => roster.occupantOf(member));
  const hopeless = ownerless ? occupied.flatMap((member) => roster.occupantOf(member) ?? []) : [];
  if (occupied.some(({ node }) => !node || isReachable(node))) return { status, hopeless };
  const lighter = withMembers(status, occupied, now);
  if (occupied.length > 0) return { status: lighter, hopeless };
  const noticed = ownerless || spec.evictionsSeen === status.eviction?.count;
  return { status: inPhase(lighter, noticed ? "Queued" : "Released", now) };
}

function tend(claim: GpuClaim, status: ClaimStatus, seen: Observed): Step {
  const { roster, timeoutMs, now } = seen;
  const groups = claim.spec.groups.map((group) => ({ group, ...tendGroup(group, status, seen) }));
  const names = new Set(groups.map(({ group }) => group.name));
  const departing = (status.members ?? []).filter((member) => !names.has(member.group) && roster.occupantOf(member));
  const changed = new Map([...groups.flatMap(({ members }) => members), ...departing].map((each) => [each.id, each]));
  const members = (status.members ?? []).flatMap(({ id }) => changed.get(id) ?? []);

  // Pods with a step wait for their replacements as long as it takes, and hold up nobody meanwhile.
  const short = groups.filter(({ short, started, group }) => short && !(started && group.step));
  const shortUntil = short.length > 0 ? Date.parse(status.shortSince ?? timestamp(now)) + timeoutMs : Infinity;
  const overdue = shortUntil <= now.getTime() ? short : [];
  const granted = grantsOf(claim, members);
  const deserted =
    members.length > 0 && !members.some((each) => roster.occupantOf(each)) && roster.unseated().length === 0;
  // An owner that has no pods makes none until it is granted its minimum, so what it holds would never be used.
  const stranded = deserted ? groups.filter(({ group }) => grantOf({ granted }, group.name) < minimumOf(group)) : [];
  const idle = idleSince(status, members, now);
  const idleUntil = idle ? Date.parse(idle) + timeoutMs : Infinity;
  const failure =
    groups.find((each) => each.failure)?.failure ??
    shortfall(groups, [...overdue, ...stranded], status) ??
    (idleUntil <= now.getTime() ? noPods(timeoutMs) : undefined);
  if (failure) return { status: evicting(status, failure, now) };

  const started = groups.filter((each) => each.started).map(({ group }) => group.name);
  const shrunk = overdue.map(({ group, members }) => [group.name, members.length]);
  return {
    status: {
      ...withMembers(status, members, now),
      granted: { ...granted, ...Object.fromEntries(shrunk) },
      started: started.length > 0 ? started : undefined,
      shortSince: short.length > overdue.length ? (status.shortSince ?? timestamp(now)) : undefined,
      idleSince: idle,
      avoid: avoiding(
        status,
        groups.flatMap(({ blame }) => blame),
      ),
    },
    hopeless: groups.flatMap(({ hopeless }) => hopeless),
    deadline: Math.min(shortUntil, idleUntil, ...groups.map(({ deadline }) => deadline)),
  };
}

function noPods(timeoutMs: number): Cause {
  const message = `the gang was rolled back: none of its pods was made as booked within ${timeoutMs / 1000} s`;
  return { reason: "StartFailed", message, blame: [] };
}

type Group = Tended & { group: ClaimGroup };

/** A gang keeps at least its minimum or goes back to the queue whole. One that has not begun has nothing to wait for. */
function shortfall(groups: readonly Group[], overdue: readonly Group[], status: ClaimStatus): Cause | undefined {
  const begun = status.started !== undefined || status.members?.some(({ pod }) => pod);
  const lacking = (begun ? overdue : groups).find(({ group, members }) => members.length < minimumOf(group));
  if (!lacking) return undefined;
  const message = `the gang was queued again: it no longer has places for ${minimumOf(lacking.group)} of ${lacking.group.name}`;
  return { reason: "BelowMinimum", message };
}
