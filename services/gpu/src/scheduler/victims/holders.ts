import type { ClaimGroup, ClaimMember } from "@remuda/core/resources";
import { groupBy, MOST_MEMBERS, Pod } from "@remuda/core/resources";
import { minimumOf } from "@remuda/core/workload";
import { heldBy, membersOf } from "../../ledger/claim-status.ts";
import type { Assignment, UnbookedAssignment } from "../../ledger/node-info.ts";
import { assume, forget } from "../../ledger/node-info.ts";
import { gangOfPod, isExemptPod, replicaOf, wasBooked } from "../../ledger/pods.ts";
import { evictionOf, graceFor, stuckAt } from "../../ledger/stopping.ts";
import { totalOf } from "../grant.ts";
import { modelsOn } from "../models.ts";
import type { Quota } from "../quota.ts";
import { add, type Cards } from "../quota.ts";
import type { QueueUsage, Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { claimReader, workloadInfo } from "../workload-info.ts";

/** What one pod holds. It may be part of both a step and its gang, and comes free once either is vacated. */
export interface Holding extends Cards {
  quota: Quota;
  assignment: (Assignment & { pod: Pod | undefined }) | undefined;
  /** How many times it is vacated now. */
  vacated: number;
}

/** The steps of one elastic group. */
export interface SpareSteps {
  /** How many can go before the group is at its minimum. */
  spare: number;
  /** How many are vacated now. */
  taken: number;
  /** What one of them counts as. */
  gpus: number;
}

/** What can be evicted as one: a whole gang, or one step of an elastic group. */
export interface Candidate {
  workload: WorkloadInfo;
  holdings: Holding[];
  gpus: number;
  /** When its work began, in epoch milliseconds. */
  since: number;
  /** Of a step, its members and the steps that it is one of. */
  step?: { members: string[]; of: SpareSteps };
  /** Of a gang, its elastic groups. */
  extras?: SpareSteps[];
  /** Of a gang whose claim is gone, its pods. */
  orphans?: Pod[];
}

/** Who holds the cluster's cards. */
export interface Holders {
  staying: Set<Candidate>;
  /** What will be free without another eviction. */
  leaving: Holding[];
  /** When the first of those will count as stuck. */
  stuckAt: number;
}

export function findHolders(snapshot: Snapshot, { workloads, unbooked, modelsOf }: QueueUsage): Holders {
  const holders: Holders = { staying: new Set(), leaving: [], stuckAt: Infinity };
  const leave = (holding: Holding, until: number): void => {
    if (until <= snapshot.now) return;
    holders.leaving.push(holding);
    holders.stuckAt = Math.min(holders.stuckAt, until);
  };

  const assignments = new Map(snapshot.nodes.flatMap(({ booked }) => booked).map((each) => [each.member, each]));
  for (const workload of workloads) {
    const { status = {} } = workload.claim;
    const holdings = new Map<ClaimMember, Holding>();
    const scaledAway = scaledAwayMembers(workload, ({ id }) => assignments.get(id)?.pod);
    for (const member of status.members ?? []) {
      const holding = {
        quota: workload.quota,
        gpus: member.gpus ?? 0,
        models: modelsOf(workload, member),
        assignment: assignments.get(member.id),
        vacated: 0,
      };
      const eviction = evictionOf(status, member);
      if (eviction || scaledAway.has(member)) leave(holding, stuckAt(holding.assignment?.pod, eviction));
      else holdings.set(member, holding);
    }
    if (workload.state === "admitted" && workload.held > 0)
      for (const candidate of candidatesOf(workload, holdings)) holders.staying.add(candidate);
  }

  const orphans: (Holding & { assignment: UnbookedAssignment })[] = [];
  for (const { quota, assignment } of unbooked) {
    const { pod, gpus } = assignment;
    const holding = { quota, gpus, models: modelsOn(assignment), assignment, vacated: 0 };
    if (graceFor(pod, quota.maxGraceSeconds) === undefined) leave(holding, stuckAt(pod));
    else if (wasBooked(pod)) orphans.push(holding);
  }
  for (const gang of groupBy(orphans, ({ assignment }) => gangOfPod(assignment.pod) ?? assignment.pod).values())
    for (const candidate of orphanedGang(gang, snapshot)) holders.staying.add(candidate);
  return holders;
}

/** The members that a group no longer asks for, and whose pods are already stopping within the queue's grace period. */
function scaledAwayMembers(
  { claim, quota }: WorkloadInfo,
  podOf: (member: ClaimMember) => Pod | undefined,
): Set<ClaimMember> {
  const isStopping = (member: ClaimMember): boolean => {
    const pod = podOf(member);
    return !member.evicted && pod !== undefined && graceFor(pod, quota.maxGraceSeconds) === undefined;
  };
  const stopping = groupBy(claim.status?.members?.filter(isStopping) ?? [], ({ group }) => group);
  return new Set(
    [...stopping].flatMap(([name, members]) => {
      const count = claim.spec.groups.find((group) => group.name === name)?.count ?? 0;
      return members.slice(0, Math.max(membersOf(claim.status, name).length - count, 0));
    }),
  );
}

function candidatesOf(workload: WorkloadInfo, holdings: ReadonlyMap<ClaimMember, Holding>): Candidate[] {
  const { spec, status } = workload.claim;
  const since = Date.parse(status?.lifecycle?.since ?? "") || 0;
  const steps = spec.groups.flatMap((group) => stepsOf(workload, group, holdings));
  const extras = [...new Set(steps.flatMap(({ step }) => step?.of ?? []))];
  return [
    ...steps,
    { workload, holdings: [...holdings.values()], gpus: totalOf([...holdings.values()]), since, extras },
  ];
}

/** Any of a group's steps may be the one to go, since the cards of a certain node may be wanted. */
function stepsOf(workload: WorkloadInfo, group: ClaimGroup, holdings: ReadonlyMap<ClaimMember, Holding>): Candidate[] {
  const members = membersOf(workload.claim.status, group.name).filter((member) => holdings.has(member));
  const size = group.step ?? 1;
  const spare = Math.floor((members.length - minimumOf(group)) / size);
  if (spare <= 0) return [];

  const replicaOfMember = (member: ClaimMember): string => {
    const pod = holdings.get(member)?.assignment?.pod;
    return size > 1 && pod ? replicaOf(pod) : "";
  };
  const ordered = [...groupBy(members, replicaOfMember).values()].flat();
  const of = { spare, taken: 0, gpus: heldBy(ordered.slice(-size)) };
  return Array.from({ length: Math.floor(ordered.length / size) }, (_, i): Candidate => {
    const own = ordered.slice(i * size, (i + 1) * size);
    // Among those of one second, the last goes first, as it would if the owner chose.
    const since = (Date.parse(own[0]?.pod?.since ?? "") || Number.MAX_SAFE_INTEGER / MOST_MEMBERS) + i / MOST_MEMBERS;
    const step = { members: own.map(({ id }) => id), of };
    return { workload, holdings: own.flatMap((member) => holdings.get(member) ?? []), gpus: heldBy(own), since, step };
  });
}

/** Pods that were booked and have outlived their claim. They are ranked as a claim of their own would be. */
function orphanedGang(holdings: (Holding & { assignment: UnbookedAssignment })[], snapshot: Snapshot): Candidate[] {
  const orphans = holdings.map(({ assignment }) => assignment.pod);
  const [holding, pod] = [holdings[0], orphans[0]];
  if (!holding || !pod || totalOf(holdings) === 0) return [];
  const claim = { ...pod, spec: { gang: "", groups: [] }, status: undefined };
  const workload = workloadInfo(claimReader(snapshot)(claim), holding.quota, snapshot.classes);
  workload.priority = Math.max(...orphans.map(({ spec }) => spec.priority ?? 0));
  workload.isExempt = isExemptPod(pod);
  return [{ workload, holdings, gpus: totalOf(holdings), since: Date.parse(pod.metadata.creationTimestamp), orphans }];
}

/** Takes a pod off its node and its quota, in memory only. `restoreHolding` undoes that. */
export function vacateHolding(holding: Holding): void {
  if (holding.vacated++ > 0) return;
  if (holding.assignment) forget(holding.assignment);
  add(holding.quota, "used", [holding], -1);
}

export function restoreHolding(holding: Holding): void {
  if (--holding.vacated > 0) return;
  if (holding.assignment) assume(holding.assignment);
  add(holding.quota, "used", [holding]);
}

export function vacate({ holdings, step }: Candidate): void {
  holdings.forEach(vacateHolding);
  if (step) step.of.taken++;
}

export function restore({ holdings, step }: Candidate): void {
  holdings.forEach(restoreHolding);
  if (step) step.of.taken--;
}
