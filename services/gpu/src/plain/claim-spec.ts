import type { Problem } from "@remuda/core/controller";
import type { ClaimGroup, GpuClaim, Pod } from "@remuda/core/resources";
import { GANG, InvalidSpec, isDeleting, MOST_GROUPS, MOST_MEMBERS, sumBy } from "@remuda/core/resources";
import { isPodFinished, minimumOf } from "@remuda/core/workload";
import { phaseOf } from "../ledger/claim-status.ts";
import { digestOf, isGated, ownShapeOf, UNGATED_AT } from "../ledger/pods.ts";
import { demandOf } from "../placement/demand.ts";
import { PODS_MISSING } from "../scheduler/reasons.ts";
import type { PlainWorkload } from "./workload.ts";

export interface PlainGang {
  gang: string;
  workload: Omit<PlainWorkload, "claimRef" | "owner">;
  /** All of the workload's pods, oldest first, those included that have no accelerators or were never gated. */
  pods: readonly Pod[];
  claim: GpuClaim | undefined;
}

/** The spec that a plain workload's claim should have, or undefined if it needs no claim. */
export function claimSpecOf(plain: PlainGang): GpuClaim["spec"] | undefined {
  const { gang, workload, pods, claim } = plain;
  const isAdmitted = phaseOf(claim?.status) === "Admitted";
  const groupByPod = new Map(claim?.status?.members?.map(({ pod, group }) => [pod?.uid, group]));

  // 1. Count the pods of each shape.
  const active = pods.filter((pod) => !isPodFinished(pod) && !isDeleting(pod));
  const { groups, newest } = countByShape(plain, active, groupByPod);

  // 2. Pods that a Job has yet to make will be like its newest.
  const done = workload.replacesPods ? [] : pods.filter((pod) => hasDoneItsPart(pod, claim));
  const missing = Math.max(workload.size - active.length - done.length, 0);
  if (newest && workload.replacesPods) newest.count += missing;

  // 3. The claim ends once it asks for nothing and its last pod has stopped.
  const occupants = pods.filter((pod) => groupByPod.has(pod.metadata.uid) && !isPodFinished(pod));
  const occupied = new Set(occupants.map(({ metadata }) => groupByPod.get(metadata.uid)));
  const wanted = withinLimits(groups.filter(({ name, count }) => count > 0 || occupied.has(name)));
  if (wanted.length === 0) return undefined;

  // 4. An evicted gang rejoins the queue only when this spec no longer counts the pods that were evicted.
  const hasStopped = !active.some(({ metadata }) => groupByPod.has(metadata.uid));
  const lacksPods = (missing > 0 && !workload.isSuspended) || wanted.every(({ count }) => count === 0);
  const { terms, size } = workload;
  const others = active.length + done.length - sumBy(wanted, ({ count }) => count);
  return {
    gang,
    workload: workload.ref,
    terms: terms instanceof InvalidSpec ? claim?.spec.terms : terms,
    groups: isAdmitted
      ? wanted.map((group) => keepingMinimum(group, plain))
      : workload.replacesPods
        ? wanted
        : withMinimum(wanted, size - others),
    problem: isAdmitted ? undefined : problemOf(workload, lacksPods),
    evictionsSeen: hasStopped ? claim?.status?.eviction?.count : claim?.spec.evictionsSeen,
  };
}

/** A pod that an earlier claim booked is from an earlier run of a group with the same name. */
function hasDoneItsPart({ metadata, status }: Pod, claim: GpuClaim | undefined): boolean {
  const ungatedAt = metadata.annotations?.[UNGATED_AT];
  const isOfThisRun = ungatedAt === undefined || (claim !== undefined && ungatedAt >= claim.metadata.creationTimestamp);
  return status?.phase === "Succeeded" && isOfThisRun;
}

function problemOf({ terms, problem, size }: PlainGang["workload"], lacksPods: boolean): Problem | undefined {
  if (terms instanceof InvalidSpec) return { reason: "InvalidSpec", message: terms.message };
  return (
    problem ??
    (lacksPods ? { reason: PODS_MISSING, message: `it waits until all of its ${size} pods exist` } : undefined)
  );
}

/** A pod group that has more pods than its size starts once that many fit, and at least one. */
function withMinimum(groups: readonly ClaimGroup[], pods: number): ClaimGroup[] {
  let left = Math.max(pods, 1);
  return groups.map((group) => {
    const minCount = Math.min(group.count, left);
    left -= minCount;
    return minCount < group.count ? { ...group, minCount, step: 1 } : group;
  });
}

/** A pod with a member stays in that member's group. A gated one joins the group with its shape. */
function countByShape(
  { gang, claim }: PlainGang,
  active: readonly Pod[],
  groupByPod: ReadonlyMap<string | undefined, string>,
): { groups: ClaimGroup[]; newest: ClaimGroup | undefined } {
  const groups = (claim?.spec.groups ?? []).map(
    ({ name, shape, labels }): ClaimGroup => ({ name, shape, labels, count: 0 }),
  );
  const groupFor = (pod: Pod): ClaimGroup => {
    const known = groups.find(({ shape }) => demandOf(shape).digest === digestOf(pod));
    if (known) return known;
    const group = { name: unusedName(groups), shape: ownShapeOf(pod), labels: pod.metadata.labels, count: 0 };
    groups.push(group);
    return group;
  };

  let newest = groups.at(-1);
  for (const pod of active) {
    const waits = isGated(pod) && pod.metadata.labels?.[GANG] === gang;
    const booked = groups.find(({ name }) => name === groupByPod.get(pod.metadata.uid));
    const group = booked ?? (waits ? groupFor(pod) : undefined);
    if (!group) continue;
    group.count++;
    newest = group;
  }
  return { groups, newest };
}

function unusedName(groups: readonly ClaimGroup[]): string {
  for (let number = 1; ; number++) {
    const name = number === 1 ? "pods" : `pods-${number}`;
    if (!groups.some((group) => group.name === name)) return name;
  }
}

/** Pods beyond what a claim can hold wait until earlier ones have finished. */
function withinLimits(groups: readonly ClaimGroup[]): ClaimGroup[] {
  let room = MOST_MEMBERS;
  return groups.slice(0, MOST_GROUPS).map((group) => {
    const count = Math.min(group.count, room);
    room -= count;
    return { ...group, count };
  });
}

/** A running gang's minimum never rises: pods that join it later wait for cards like any other growth. */
function keepingMinimum(group: ClaimGroup, { claim, workload }: PlainGang): ClaimGroup {
  const stored = claim?.spec.groups.find(({ name }) => name === group.name);
  const minCount = stored ? minimumOf(stored) : 0;
  if (minCount >= group.count) return group;
  return { ...group, minCount, step: workload.replacesPods ? undefined : 1 };
}
