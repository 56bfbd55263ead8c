import { groupBy, sumBy } from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";
import { totalOf } from "../grant.ts";
import { inQueueOrder } from "../order/index.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import type { Candidate, SpareSteps } from "./holders.ts";

// Who may evict whom, and why that ends.
//
// Lay a queue's running work out in queue order, the gangs' minimums first and their extras after them, and go through
// it with the guarantee: whatever still fits is *guaranteed*. A workload that has been preempted, and growth, may evict
// guaranteed work only to become guaranteed ahead of it. So each of their evictions either improves some queue's
// guaranteed work in that order and harms no other's, or leaves all of that alone and improves one queue's running
// work. Neither can go on for ever. A workload in its first wait has a wider choice, and has it once.

/** What a preemptor may do. */
export interface Rights {
  preemptor: WorkloadInfo;
  /** Whether its queue would stay within its guarantee. */
  reclaims: boolean;

  /** The work that it must leave alone. Undefined in its first wait. */
  guaranteed: GuaranteedWork | undefined;
}

/** The work that fits in each queue's guarantee. */
export interface GuaranteedWork {
  gangs: Set<Candidate>;
  /** How many of an elastic group's spare steps do. */
  steps: Map<SpareSteps, number>;
  /** Whether the preemptor would itself be part of it. */
  hasPreemptor: boolean;
}

/** One ground for eviction. */
export type PreemptionRule = (rights: Rights, victim: Candidate) => boolean;

/** For a gang that waits with no pods. Growth never evicts its own queue's work. */
const lowerPriorityInQueue: PreemptionRule = ({ preemptor, guaranteed }, victim) =>
  preemptor.state === "waiting" &&
  victim.workload.quota === preemptor.quota &&
  victim.workload.priority < preemptor.priority &&
  (guaranteed?.hasPreemptor || !isGuaranteed(victim, guaranteed));

/** A gang's minimum is not borrowed if its extras alone make up what its queue has borrowed. */
const borrowerInOtherQueue: PreemptionRule = ({ preemptor, reclaims, guaranteed }, victim) => {
  const { quota } = victim.workload;
  const isBorrowed = roundGpus(quota.used - extraGpus(victim)) > quota.guaranteed;
  return reclaims && quota !== preemptor.quota && isBorrowed && !isGuaranteed(victim, guaranteed);
};

const PREEMPTION_RULES: readonly PreemptionRule[] = [lowerPriorityInQueue, borrowerInOtherQueue];

/** Whether this one may be evicted too, beside those that are vacated now. */
export function mayEvict(rights: Rights, victim: Candidate): boolean {
  const { workload, step } = victim;
  if (workload.isExempt || workload.quota.name === undefined || (step && step.of.taken >= step.of.spare)) return false;
  return PREEMPTION_RULES.some((allows) => allows(rights, victim));
}

function extraGpus({ extras = [] }: Candidate): number {
  return sumBy(extras, ({ spare, taken, gpus }) => (spare - taken) * gpus);
}

function isGuaranteed(victim: Candidate, work: GuaranteedWork | undefined): boolean {
  const { step } = victim;
  if (!work) return false;
  return step ? step.of.spare - step.of.taken <= (work.steps.get(step.of) ?? 0) : work.gangs.has(victim);
}

/** Call it while all that is leaving is vacated, and no candidate is. `gpus` is what the preemptor asks for. */
export function guaranteedWork(staying: ReadonlySet<Candidate>, preemptor: WorkloadInfo, gpus: number): GuaranteedWork {
  const work: GuaranteedWork = { gangs: new Set(), steps: new Map(), hasPreemptor: false };
  const gangs = [...staying].filter(({ step }) => !step).sort((a, b) => inQueueOrder(a.workload, b.workload));
  const present = ({ holdings }: Candidate): number => totalOf(holdings.filter(({ vacated }) => vacated === 0));

  for (const [quota, own] of groupBy(gangs, ({ workload }) => workload.quota)) {
    // What cannot be evicted comes first of all.
    let room = roundGpus(quota.guaranteed - quota.used + sumBy(own, present));
    let roomAtPreemptor: number | undefined;
    for (const gang of own) {
      if (inQueueOrder(preemptor, gang.workload) < 0) roomAtPreemptor ??= room;
      const least = roundGpus(present(gang) - extraGpus(gang));
      if (least > room) continue;
      work.gangs.add(gang);
      room = roundGpus(room - least);
    }
    if (quota === preemptor.quota) work.hasPreemptor = gpus + quota.promised <= (roomAtPreemptor ?? room);

    for (const extras of own.filter((gang) => work.gangs.has(gang)).flatMap(({ extras = [] }) => extras)) {
      const steps = Math.min(
        extras.spare - extras.taken,
        extras.gpus > 0 ? Math.floor(roundGpus(room / extras.gpus)) : Infinity,
      );
      work.steps.set(extras, steps);
      room = roundGpus(room - steps * extras.gpus);
    }
  }
  return work;
}
