import { sumBy } from "@remuda/core/resources";
import type { Assignment } from "../../ledger/node-info.ts";
import { totalOf } from "../grant.ts";
import { withinGuarantee } from "../quota.ts";
import type { WorkloadInfo } from "../workload-info.ts";

/** An admitted gang, with all of its assignments. It is evicted whole or not at all. */
export interface Candidate {
  workload: WorkloadInfo;
  gpus: number;
  assignments: Assignment[];
}

/** One ground for eviction. `reclaims` says that the preemptor's queue would stay within its guarantee. */
export type PreemptionRule = (preemptor: WorkloadInfo, victim: WorkloadInfo, reclaims: boolean) => boolean;

const lowerPriorityInQueue: PreemptionRule = (preemptor, victim) =>
  victim.quota === preemptor.quota && victim.priority < preemptor.priority;

const borrowerInOtherQueue: PreemptionRule = (preemptor, victim, reclaims) =>
  victim.quota !== preemptor.quota && reclaims && !withinGuarantee(victim.quota, 0);

const PREEMPTION_RULES: readonly PreemptionRule[] = [lowerPriorityInQueue, borrowerInOtherQueue];

export function mayEvict(preemptor: WorkloadInfo, reclaims: boolean, victim: WorkloadInfo): boolean {
  if (victim.isBarePod || victim.quota.name === undefined) return false;
  return PREEMPTION_RULES.some((allows) => allows(preemptor, victim, reclaims));
}

/** One measure of the harm in evicting some gangs together. Less is better. */
export type VictimCost = (victims: readonly Candidate[], preemptor: WorkloadInfo) => number;

const gangs: VictimCost = (victims) => victims.length;
const gangsOfOwnQueue: VictimCost = (victims, { quota }) =>
  victims.filter((each) => each.workload.quota === quota).length;
const highestPriority: VictimCost = (victims) =>
  Math.max(-(2 ** 31), ...victims.map(({ workload }) => workload.priority));
const cards: VictimCost = (victims) => totalOf(victims);
const workLost: VictimCost = (victims) =>
  -sumBy(victims, ({ workload }) => Date.parse(workload.claim.status?.lifecycle?.since ?? "") || 0);

/** Each breaks the ties of those before it. */
const VICTIM_COSTS: readonly VictimCost[] = [gangs, gangsOfOwnQueue, highestPriority, cards, workLost];

export function harm(preemptor: WorkloadInfo, victims: readonly Candidate[]): number[] {
  return VICTIM_COSTS.map((cost) => cost(victims, preemptor));
}
