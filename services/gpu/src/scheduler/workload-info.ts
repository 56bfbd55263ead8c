import type { ClaimGroup, ClaimStatus } from "@remuda/core/resources";
import { controllerOf, GpuClaim, hashJson, oncePerObject, PriorityClass, sumBy } from "@remuda/core/resources";
import { grantOf, minimumOf, roundGpus } from "@remuda/core/workload";
import { heldBy, membersOf, phaseOf } from "../ledger/claim-status.ts";
import type { PodSetRequest } from "../placement/gang.ts";
import type { DeviceCatalog } from "./device-needs.ts";
import { gpusOfDemand } from "./grant.ts";
import type { PodSetInfo } from "./pod-sets.ts";
import { podSetInfos, requestFor } from "./pod-sets.ts";
import type { Quota } from "./quota.ts";
import type { Storage } from "./volumes.ts";

/** What follows from a claim and its volumes. */
export interface ClaimInfo {
  claim: GpuClaim;
  uid: string;
  /** Names this wait, which ends with the claim's next eviction. Victims carry it in `status.eviction.for`. */
  waitId: string;
  namespace: string;
  /** The queue that admitted it, for as long as it has members. */
  chargedTo: string | undefined;
  /** Its last eviction. */
  eviction: ClaimStatus["eviction"];
  /**
   * Equal for waiting claims that differ only in their names, ages and pods' labels, as those of a sweep do. What keeps
   * one of them out keeps out the later ones. Undefined for a claim that has a past, or whose place depends on its labels.
   */
  likeness: string | undefined;
  /** The PriorityClass of each group. */
  classNames: (string | undefined)[];
  /** The time limit that it has whatever its queue says. Undefined if not even its queue's applies. */
  ownLimitSeconds: number | undefined;
  keepsFailing: boolean;
  /** Sorts by age. */
  seniority: string;
  /** When it joined its queue, in epoch milliseconds. A preempted workload keeps its time. */
  queuedAt: number;
  /** Set while it is admitted. */
  admittedAt: number | undefined;
  /** Whose turn it uses: its submitter's, or else its namespace's. */
  user: string;
  state: "waiting" | "admitted" | "leaving";
  held: number;
  podSets: PodSetInfo[];
  /** Pods that must be placed together: a waiting gang's minimum, or what a running one has lost of it. */
  needs: PodSetRequest[];
  /** Equal for equal needs, whatever their labels. */
  signature: string;
  /** Equal for needs that may use the same cards. */
  nodeClass: string;
  /** Whether it waits, or has fewer members than its spec asks for. */
  wantsMore: boolean;
  /** The claim of a pod of `EXEMPT_GROUP`. It is never evicted and evicts nobody. */
  isExempt: boolean;
  /** Whether its own constraints make its place depend on its namespace or its labels. */
  selectsPods: boolean;
}

/** A claim as a scheduling cycle sees it. */
export interface WorkloadInfo extends ClaimInfo {
  quota: Quota;
  priority: number;
  preempts: boolean;
  /** How long it may run from its admission. Infinity if it has no limit. */
  limitMs: number;
  /** A PriorityClass that it names and that does not exist. */
  missingClass?: string | undefined;
}

/** A gang that has been rolled back this often would most likely evict others for nothing. */
const MOST_FAILED_STARTS = 3;

const claimInfos = oncePerObject((storage: Storage) =>
  oncePerObject((devices: DeviceCatalog) => oncePerObject((claim: GpuClaim) => claimInfo(claim, storage, devices))),
);

/** Gives what follows from a claim, which is worked out once for each version of it. */
export function claimReader({ storage, devices }: Referents): (claim: GpuClaim) => ClaimInfo {
  return claimInfos(storage)(devices);
}

function claimInfo(claim: GpuClaim, storage: Storage, devices: DeviceCatalog): ClaimInfo {
  const { metadata, spec, status } = claim;
  const phase = phaseOf(status);
  const state = phase === "Queued" ? "waiting" : phase === "Admitted" ? "admitted" : "leaving";
  const queued = status?.requeuedAt ?? metadata.creationTimestamp;
  const podSets = podSetInfos(claim, storage, devices);
  const needs = podSets
    .map((podSet) => requestFor(podSet, lacking(podSet.group, status)))
    .filter(({ count }) => count > 0);
  const isExempt = controllerOf(claim)?.kind === "Pod" && !spec.workload;
  const selectsPods = podSets.some(
    ({ shape, traits }) => shape.podAffinity ?? shape.podAntiAffinity ?? shape.spread ?? traits.exclusiveVolumes,
  );
  const limitSeconds = Math.min(spec.terms?.maxRunSeconds ?? Infinity, status?.promisedRunSeconds ?? Infinity);
  return {
    claim,
    uid: metadata.uid,
    namespace: metadata.namespace ?? "",
    chargedTo: status?.members?.length ? status.lifecycle?.queue : undefined,
    eviction: status?.eviction,
    likeness: hasPast(claim) || selectsPods || isExempt ? undefined : likenessOf(claim, podSets),
    classNames: spec.groups.map(({ shape }) => spec.terms?.priorityClassName ?? shape.priorityClassName),
    ownLimitSeconds: isExempt || spec.partial ? undefined : limitSeconds,
    keepsFailing: (status?.failedStarts ?? 0) >= MOST_FAILED_STARTS,
    waitId: `${metadata.uid}/${status?.eviction?.count ?? 0}`,
    seniority: seniorityOf(claim),
    queuedAt: Date.parse(queued),
    admittedAt: state === "admitted" ? Date.parse(status?.lifecycle?.since ?? queued) : undefined,
    user: claim.spec.terms?.user ?? metadata.namespace ?? "",
    state,
    held: heldBy(status?.members),
    podSets,
    needs,
    signature: signatureOf(needs),
    nodeClass: needs.map(({ demand }) => (gpusOfDemand(demand) > 0 ? demand.nodeClass : "")).join(""),
    wantsMore: wantsMore(claim),
    isExempt,
    selectsPods,
  };
}

/** Whether more than its spec and its age bear on a claim's turn, as is so of every claim that has ever been admitted. */
export function hasPast({ spec, status }: GpuClaim): boolean {
  const { lifecycle: _lifecycle, voided: _voided, ...past } = status ?? {};
  if (phaseOf(status) !== "Queued" || spec.workload?.revision) return true;
  return Object.values(past).some((value) => value !== undefined);
}

export function seniorityOf({ metadata, status }: GpuClaim): string {
  return `${status?.requeuedAt ?? metadata.creationTimestamp} ${metadata.name} ${metadata.namespace}`;
}

function likenessOf({ metadata, spec }: GpuClaim, podSets: readonly PodSetInfo[]): string {
  const groups = podSets.map(({ group: { name, count, minCount, step }, digest, demand, problem, unknown }) => {
    return { name, count, minCount, step, digest, demand: demand.digest, problem, unknown };
  });
  return hashJson([metadata.namespace, spec.terms, spec.partial, spec.problem, spec.workload?.kind, groups], 20);
}

export function signatureOf(podSets: readonly PodSetRequest[]): string {
  return podSets.map(({ group, demand, count, beside }) => `${count} ${demand.digest} ${group} ${beside ?? ""}`).join();
}

export function wantsMore({ spec, status }: GpuClaim): boolean {
  const phase = phaseOf(status);
  const lacksMembers = ({ name, count }: ClaimGroup): boolean => membersOf(status, name).length < count;
  return phase === "Queued" || (phase === "Admitted" && spec.groups.some(lacksMembers));
}

/** Once it has started, a group with a step needs nothing: it grows as it can. */
function lacking(group: ClaimGroup, status: ClaimStatus | undefined): number {
  const has = membersOf(status, group.name).length;
  if (phaseOf(status) !== "Admitted" || !group.step) return minimumOf(group) - has;
  return status?.started?.includes(group.name) ? 0 : Math.min(minimumOf(group), grantOf(status, group.name)) - has;
}

/** The objects that a claim's shapes refer to. */
export interface Referents {
  classes: readonly PriorityClass[];
  storage: Storage;
  devices: DeviceCatalog;
}

/** A gang has the priority that its workload names, or else the highest that any of its pods has. */
export function workloadInfo(info: ClaimInfo, quota: Quota, classes: readonly PriorityClass[]): WorkloadInfo {
  let highest: Pick<PriorityClass, "value" | "preemptionPolicy"> | undefined;
  let missingClass: string | undefined;
  for (const name of info.classNames) {
    const found = classes.find((each) => (name ? each.metadata.name === name : each.globalDefault));
    if (name && !found) missingClass = name;
    if (!highest || (found?.value ?? 0) > highest.value) highest = found ?? { value: 0 };
  }
  // The fields are copied by name: V8 reads an object made with `...info` ten times as slowly, and a cycle reads thousands.
  return {
    claim: info.claim,
    uid: info.uid,
    namespace: info.namespace,
    chargedTo: info.chargedTo,
    eviction: info.eviction,
    likeness: info.likeness,
    classNames: info.classNames,
    ownLimitSeconds: info.ownLimitSeconds,
    keepsFailing: info.keepsFailing,
    waitId: info.waitId,
    seniority: info.seniority,
    queuedAt: info.queuedAt,
    admittedAt: info.admittedAt,
    user: info.user,
    limitMs: info.ownLimitSeconds === undefined ? Infinity : 1000 * Math.min(info.ownLimitSeconds, quota.maxRunSeconds),
    state: info.state,
    held: info.held,
    podSets: info.podSets,
    needs: info.needs,
    signature: info.signature,
    nodeClass: info.nodeClass,
    wantsMore: info.wantsMore,
    isExempt: info.isExempt,
    selectsPods: info.selectsPods,
    quota,
    priority: highest?.value ?? 0,
    preempts: highest?.preemptionPolicy !== "Never" && !info.isExempt && !info.keepsFailing,
    missingClass,
  };
}

/** Equal for workloads whose pods have the same namespace and labels. */
export const labelsKey = oncePerObject((podSets: readonly PodSetInfo[]): string =>
  hashJson(podSets.map(({ traits }) => [traits.namespace, traits.labels])),
);

/** The least that pods can count as: a share in MiB is smallest on the largest card. */
export function leastGpus(podSets: readonly PodSetRequest[], largestMiB: number): number {
  return roundGpus(sumBy(podSets, ({ demand, count }) => count * gpusOfDemand(demand, largestMiB)));
}
