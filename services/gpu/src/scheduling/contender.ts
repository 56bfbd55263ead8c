import { controllerOf, type GpuClaim, type GpuQueue, type PriorityClass } from "@remuda/core/resources";
import { gpusIn, minimumOf, roundGpus } from "@remuda/core/workload";
import { heldBy, membersOf, phaseOf } from "../claims/status.ts";
import { demandOf } from "../placement/demand.ts";
import type { Want } from "../placement/gang.ts";

/** A queue's terms, and its use as a pass goes on. */
export interface Quota {
  /** Undefined for claims whose queue has been deleted. They have no limit and no guarantee. */
  name: string | undefined;
  guaranteed: number;
  limit: number;
  /** False if kube-scheduler chooses the nodes. */
  places: boolean;
  used: number;
  /** Kept back for claims that wait. */
  earmarked: number;
}

export function quotaOf(name: string | undefined, spec?: GpuQueue["spec"]): Quota {
  const { guaranteed = 0, limit = Number.POSITIVE_INFINITY, placement } = spec ?? {};
  return { name, guaranteed, limit, places: placement !== "Scheduler", used: 0, earmarked: 0 };
}

export function charge(quota: Quota, gpus: number): void {
  quota.used = roundGpus(quota.used + gpus);
}

export function withinLimit(quota: Quota, gpus: number): boolean {
  return gpus === 0 || roundGpus(quota.used + quota.earmarked + gpus) <= quota.limit;
}

export function withinGuarantee(quota: Quota, gpus: number): boolean {
  return roundGpus(quota.used + gpus) <= quota.guaranteed;
}

/** What follows from a claim alone. */
export interface Particulars {
  claim: GpuClaim;
  uid: string;
  /** Names this spell of waiting. Victims carry it in `status.eviction.for`. */
  ticket: string;
  /** Sorts by age. */
  seniority: string;
  state: "waiting" | "admitted" | "leaving";
  held: number;
  /** Pods that must be placed together: a waiting gang's minimum, or what a running one has lost of it. */
  needs: Want[];
  /** Equal for equal needs. */
  signature: string;
  /** Equal for needs that may use the same cards. */
  reach: string;
  /** Whether it has fewer members than it wants. */
  hungry: boolean;
  /** A pod that is not ours, booked through the webhook. It is never evicted and evicts nobody. */
  lone: boolean;
}

export interface Contender extends Particulars {
  quota: Quota;
  priority: number;
  preempts: boolean;
  /** A PriorityClass that it names and that does not exist. */
  missingClass?: string | undefined;
}

const known = new WeakMap<GpuClaim, Particulars>();

export function particularsOf(claim: GpuClaim): Particulars {
  let particulars = known.get(claim);
  if (particulars) return particulars;
  const { metadata, spec, status } = claim;
  const phase = phaseOf(status);
  const state = phase === "Queued" ? "waiting" : phase === "Admitted" ? "admitted" : "leaving";
  const needs = spec.groups.flatMap((group): Want[] => {
    const members = membersOf(status, group.name);
    const count = state === "admitted" && group.step ? 0 : minimumOf(group) - members.length;
    const beside = new Set(members.map(({ node = "" }) => node));
    return count > 0 ? [{ group: group.name, demand: demandOf(group.shape), count, beside }] : [];
  });
  particulars = {
    claim,
    uid: metadata.uid,
    ticket: `${metadata.uid}/${status?.eviction?.count ?? 0}`,
    seniority: `${metadata.creationTimestamp} ${metadata.name} ${metadata.namespace}`,
    state,
    held: heldBy(status?.members),
    needs,
    signature: needs.map(({ group, demand, count }) => `${count} ${demand.digest} ${group}`).join(),
    reach: needs.map(({ demand }) => (demand.seats.length > 0 ? demand.reach : "")).join(""),
    hungry: state !== "leaving" && spec.groups.some(({ name, count }) => membersOf(status, name).length < count),
    lone: controllerOf(claim)?.kind === "Pod",
  };
  known.set(claim, particulars);
  return particulars;
}

/** A gang has the highest priority that any of its pods has. */
export function contenderOf(claim: GpuClaim, quota: Quota, classes: readonly PriorityClass[]): Contender {
  const { uid, ticket, seniority, state, held, needs, signature, reach, hungry, lone } = particularsOf(claim);
  let highest: Pick<PriorityClass, "value" | "preemptionPolicy"> | undefined;
  let missingClass: string | undefined;
  for (const { shape } of claim.spec.groups) {
    const name = shape.priorityClassName;
    const found = classes.find((each) => (name ? each.metadata.name === name : each.globalDefault));
    if (name && !found) missingClass = name;
    if (!highest || (found?.value ?? 0) > highest.value) highest = found ?? { value: 0 };
  }
  const preempts = highest?.preemptionPolicy !== "Never" && !lone;
  const priority = highest?.value ?? 0;
  // A spread here gives objects that V8 reads ten times as slowly, and a pass reads thousands.
  return {
    claim,
    uid,
    ticket,
    seniority,
    state,
    held,
    needs,
    signature,
    reach,
    hungry,
    lone,
    quota,
    priority,
    preempts,
    missingClass,
  };
}

/** The least that pods can count as: a share in MiB is smallest on the largest card. */
export function leastGpus(wants: readonly Want[], largestMiB: number): number {
  return roundGpus(wants.reduce((sum, { demand, count }) => sum + count * gpusIn(demand.shape.gpus, largestMiB), 0));
}

export function byRank(a: Contender, b: Contender): number {
  return b.priority - a.priority || (a.seniority < b.seniority ? -1 : 1);
}
