import { controllerOf, type GpuClaim, oncePerObject, type PriorityClass, sumBy } from "@remuda/core/resources";
import { gpusIn, minimumOf, roundGpus } from "@remuda/core/workload";
import { heldBy, membersOf, phaseOf } from "../ledger/claim-status.ts";
import { demandOf } from "../placement/demand.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import type { Quota } from "./quota.ts";

/** What follows from a claim alone. */
export interface ClaimInfo {
  claim: GpuClaim;
  uid: string;
  /** Names this wait, which ends with the claim's next eviction. Victims carry it in `status.eviction.for`. */
  waitId: string;
  /** Sorts by age. */
  seniority: string;
  state: "waiting" | "admitted" | "leaving";
  held: number;
  /** Pods that must be placed together: a waiting gang's minimum, or what a running one has lost of it. */
  needs: PodSetRequest[];
  /** Equal for equal needs. */
  signature: string;
  /** Equal for needs that may use the same cards. */
  nodeClass: string;
  /** Whether it has fewer members than its spec asks for. */
  wantsMore: boolean;
  /** A pod that is not ours, booked through the webhook. It is never evicted and evicts nobody. */
  isBarePod: boolean;
}

/** A claim as a scheduling cycle sees it. */
export interface WorkloadInfo extends ClaimInfo {
  quota: Quota;
  priority: number;
  preempts: boolean;
  /** A PriorityClass that it names and that does not exist. */
  missingClass?: string | undefined;
}

export const claimInfo = oncePerObject((claim: GpuClaim): ClaimInfo => {
  const { metadata, spec, status } = claim;
  const phase = phaseOf(status);
  const state = phase === "Queued" ? "waiting" : phase === "Admitted" ? "admitted" : "leaving";
  const needs = spec.groups.flatMap((group): PodSetRequest[] => {
    const members = membersOf(status, group.name);
    const count = state === "admitted" && group.step ? 0 : minimumOf(group) - members.length;
    const beside = new Set(members.map(({ node = "" }) => node));
    return count > 0 ? [{ group: group.name, demand: demandOf(group.shape), count, beside }] : [];
  });
  return {
    claim,
    uid: metadata.uid,
    waitId: `${metadata.uid}/${status?.eviction?.count ?? 0}`,
    seniority: `${metadata.creationTimestamp} ${metadata.name} ${metadata.namespace}`,
    state,
    held: heldBy(status?.members),
    needs,
    signature: needs.map(({ group, demand, count }) => `${count} ${demand.digest} ${group}`).join(),
    nodeClass: needs.map(({ demand }) => (demand.cardRequests.length > 0 ? demand.nodeClass : "")).join(""),
    wantsMore: state !== "leaving" && spec.groups.some(({ name, count }) => membersOf(status, name).length < count),
    isBarePod: controllerOf(claim)?.kind === "Pod",
  };
});

/** A gang has the highest priority that any of its pods has. */
export function workloadInfo(claim: GpuClaim, quota: Quota, classes: readonly PriorityClass[]): WorkloadInfo {
  const { uid, waitId, seniority, state, held, needs, signature, nodeClass, wantsMore, isBarePod } = claimInfo(claim);
  let highest: Pick<PriorityClass, "value" | "preemptionPolicy"> | undefined;
  let missingClass: string | undefined;
  for (const { shape } of claim.spec.groups) {
    const name = shape.priorityClassName;
    const found = classes.find((each) => (name ? each.metadata.name === name : each.globalDefault));
    if (name && !found) missingClass = name;
    if (!highest || (found?.value ?? 0) > highest.value) highest = found ?? { value: 0 };
  }
  const preempts = highest?.preemptionPolicy !== "Never" && !isBarePod;
  const priority = highest?.value ?? 0;
  // A spread here gives objects that V8 reads ten times as slowly, and a cycle reads thousands.
  return {
    claim,
    uid,
    waitId,
    seniority,
    state,
    held,
    needs,
    signature,
    nodeClass,
    wantsMore,
    isBarePod,
    quota,
    priority,
    preempts,
    missingClass,
  };
}

/** The least that pods can count as: a share in MiB is smallest on the largest card. */
export function leastGpus(podSets: readonly PodSetRequest[], largestMiB: number): number {
  return roundGpus(sumBy(podSets, ({ demand, count }) => count * gpusIn(demand.shape.gpus, largestMiB)));
}
