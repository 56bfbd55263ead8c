import type { ClaimGroup, ClaimMember } from "@remuda/core/resources";
import { groupBy, MOST_MEMBERS, Pod } from "@remuda/core/resources";
import { minimumOf } from "@remuda/core/workload";
import { heldBy, membersOf } from "../../ledger/claim-status.ts";
import type { Assignment, UnbookedAssignment } from "../../ledger/node-info.ts";
import { assume, forget } from "../../ledger/node-info.ts";
import { gangOfPod, isBarePod, replicaOf, wasBooked } from "../../ledger/pods.ts";
import { evictionOf, graceFor, stuckAt } from "../../ledger/stopping.ts";
import { totalOf } from "../grant.ts";
import type { Quota } from "../quota.ts";
import { charge, graceSecondsFor } from "../quota.ts";
import type { QueueUsage, Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { workloadInfo } from "../workload-info.ts";

/** What one pod holds. It may be part of both a step and its gang, and comes free once either is vacated. */
export interface Unit {
  quota: Quota;
  gpus: number;
  assignment: (Assignment & { pod: Pod | undefined }) | undefined;
  /** How many times it is vacated now. */
  vacated: number;
}

/** The steps of one elastic group. */
export interface Extras {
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
  units: Unit[];
  gpus: number;
  /** When its work began, in epoch milliseconds. */
  since: number;
  /** Of a step, its members and the steps that it is one of. */
  step?: { members: string[]; of: Extras };
  /** Of a gang, its elastic groups. */
  extras?: Extras[];
  /** Of a gang whose claim is gone, its pods. */
  orphans?: Pod[];
}

/** Who holds the cluster's cards. */
export interface Holders {
  staying: Set<Candidate>;
  /** What will be free without another eviction. */
  leaving: Unit[];
  /** When the first of those will count as stuck. */
  stuckAt: number;
}

export function findHolders(snapshot: Snapshot, { workloads, unbooked }: QueueUsage): Holders {
  const holders: Holders = { staying: new Set(), leaving: [], stuckAt: Infinity };
  const leave = (unit: Unit, until: number): void => {
    if (until <= snapshot.now) return;
    holders.leaving.push(unit);
    holders.stuckAt = Math.min(holders.stuckAt, until);
  };

  const assignments = new Map(snapshot.nodes.flatMap(({ booked }) => booked).map((each) => [each.member, each]));
  for (const workload of workloads) {
    const { status = {} } = workload.claim;
    const units = new Map<ClaimMember, Unit>();
    for (const member of status.members ?? []) {
      const unit = {
        quota: workload.quota,
        gpus: member.gpus ?? 0,
        assignment: assignments.get(member.id),
        vacated: 0,
      };
      const eviction = evictionOf(status, member);
      if (eviction) leave(unit, stuckAt(unit.assignment?.pod, eviction));
      else units.set(member, unit);
    }
    if (workload.state === "admitted" && workload.held > 0)
      for (const candidate of candidatesOf(workload, units)) holders.staying.add(candidate);
  }

  const orphans: (Unit & { assignment: UnbookedAssignment })[] = [];
  for (const { quota, assignment } of unbooked) {
    const { pod, gpus } = assignment;
    const unit = { quota, gpus, assignment, vacated: 0 };
    if (graceFor(pod, graceSecondsFor(quota)) === undefined) leave(unit, stuckAt(pod));
    else if (wasBooked(pod)) orphans.push(unit);
  }
  for (const gang of groupBy(orphans, ({ assignment }) => gangOfPod(assignment.pod) ?? assignment.pod).values())
    for (const candidate of orphanedGang(gang, snapshot)) holders.staying.add(candidate);
  return holders;
}

function candidatesOf(workload: WorkloadInfo, units: ReadonlyMap<ClaimMember, Unit>): Candidate[] {
  const { spec, status } = workload.claim;
  const since = Date.parse(status?.lifecycle?.since ?? "") || 0;
  const steps = spec.groups.flatMap((group) => stepsOf(workload, group, units));
  const extras = [...new Set(steps.flatMap(({ step }) => step?.of ?? []))];
  return [...steps, { workload, units: [...units.values()], gpus: totalOf([...units.values()]), since, extras }];
}

/** Any of a group's steps may be the one to go, since the cards of a certain node may be wanted. */
function stepsOf(workload: WorkloadInfo, group: ClaimGroup, units: ReadonlyMap<ClaimMember, Unit>): Candidate[] {
  const members = membersOf(workload.claim.status, group.name);
  const size = group.step ?? 1;
  const spare = Math.floor((members.length - minimumOf(group)) / size);
  if (spare <= 0) return [];

  const replicaOfMember = (member: ClaimMember): string => {
    const pod = units.get(member)?.assignment?.pod;
    return size > 1 && pod ? replicaOf(pod) : "";
  };
  const ordered = [...groupBy(members, replicaOfMember).values()].flat();
  const of = { spare, taken: 0, gpus: heldBy(ordered.slice(-size)) };
  return Array.from({ length: Math.floor(ordered.length / size) }, (_, i): Candidate => {
    const own = ordered.slice(i * size, (i + 1) * size);
    // Among those of one second, the last goes first, as it would if the owner chose.
    const since = (Date.parse(own[0]?.pod?.since ?? "") || Number.MAX_SAFE_INTEGER / MOST_MEMBERS) + i / MOST_MEMBERS;
    const step = { members: own.map(({ id }) => id), of };
    return { workload, units: own.flatMap((member) => units.get(member) ?? []), gpus: heldBy(own), since, step };
  });
}

/** Pods that were booked and have outlived their claim. They are ranked as a claim of their own would be. */
function orphanedGang(units: (Unit & { assignment: UnbookedAssignment })[], { storage }: Snapshot): Candidate[] {
  const orphans = units.map(({ assignment }) => assignment.pod);
  const [unit, pod] = [units[0], orphans[0]];
  if (!unit || !pod || totalOf(units) === 0) return [];
  const claim = { ...pod, spec: { gang: "", groups: [] }, status: undefined };
  const workload = workloadInfo(claim, unit.quota, [], storage);
  workload.priority = Math.max(...orphans.map(({ spec }) => spec.priority ?? 0));
  workload.isBarePod = isBarePod(pod);
  return [{ workload, units, gpus: totalOf(units), since: Date.parse(pod.metadata.creationTimestamp), orphans }];
}

/** Takes a pod off its node and its quota, in memory only. `restoreUnit` undoes that. */
export function vacateUnit(unit: Unit): void {
  if (unit.vacated++ > 0) return;
  if (unit.assignment) forget(unit.assignment);
  charge(unit.quota, -unit.gpus);
}

export function restoreUnit(unit: Unit): void {
  if (--unit.vacated > 0) return;
  if (unit.assignment) assume(unit.assignment);
  charge(unit.quota, unit.gpus);
}

export function vacate({ units, step }: Candidate): void {
  units.forEach(vacateUnit);
  if (step) step.of.taken++;
}

export function restore({ units, step }: Candidate): void {
  units.forEach(restoreUnit);
  if (step) step.of.taken--;
}
