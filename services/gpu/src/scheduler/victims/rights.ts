import { sumBy } from "@remuda/core/resources";
import { roundGpus } from "@remuda/core/workload";
import { totalOf } from "../grant.ts";
import { inQueueOrder } from "../order/index.ts";
import { type Account, accountsOf, type Entitlement, isModel, type ModelAccount, type Quota } from "../quota.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import type { Candidate, SpareSteps } from "./holders.ts";

// Who may evict whom, and why that ends.
//
// Lay a queue's running work out in queue order, the gangs' minimums first and their extras after them, and go through
// it with the guarantee: whatever still fits is *guaranteed*. A workload that has been preempted, and growth, may evict
// guaranteed work only to become guaranteed ahead of it. So each of their evictions either improves some queue's
// guaranteed work in that order and harms no other's, or leaves all of that alone and improves one queue's running
// work. Neither can go on for ever. A workload in its first wait has a wider choice, and has it once.
//
// The same holds of each parent queue and each model's guarantee, where they are ranked: an eviction for a queue may
// harm only the guaranteed work of the queues above it, and one for a model only that of totals. Past use plays no part.

/** What a preemptor may do. */
export interface Rights {
  preemptor: WorkloadInfo;
  /** The guarantee that it would stay within, if any. */
  entitlement: Entitlement | undefined;
  /** The work that it must leave alone. Undefined in its first wait. */
  guaranteed: ReadonlyMap<Account, GuaranteedWork> | undefined;
}

/** The work that fits in one guarantee. */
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
const lowerPriorityInQueue: PreemptionRule = ({ preemptor, guaranteed }, victim) => {
  const { quota, priority } = victim.workload;
  if (preemptor.state !== "waiting" || quota !== preemptor.quota || priority >= preemptor.priority) return false;
  const totals = guaranteed?.get(quota)?.hasPreemptor ? [] : quota.path;
  const accounts = [...totals, ...quota.path.flatMap((each) => guaranteedModels(each, victim))];
  return !accounts.some((account) => isGuaranteed(victim, guaranteed?.get(account)));
};

/** The victim must be borrowing in its own queue, and in each above that up to those that the two have in common. */
const borrowerInOtherQueue: PreemptionRule = ({ preemptor, entitlement, guaranteed }, victim) => {
  const { path } = victim.workload.quota;
  if (!entitlement || path.includes(entitlement.quota)) return false;
  const { model: wanted } = entitlement;
  if (wanted && !modelsOf(victim).some((model) => isModel(model, wanted))) return false;

  // A gang's minimum is not borrowed if its extras alone make up what its queue has borrowed.
  const borrows = (account: Account): boolean =>
    roundGpus(account.used - extraGpus(victim)) > account.guaranteed && !isGuaranteed(victim, guaranteed?.get(account));
  const borrowsIn = (quota: Quota): boolean => {
    const models = guaranteedModels(quota, victim);
    // Between queues that both state a guarantee of a model, that decides, whatever their totals.
    return models.every(borrows) && ((wanted !== undefined && models.length > 0) || borrows(quota));
  };
  return path.filter((quota) => !preemptor.quota.path.includes(quota)).every(borrowsIn);
};

const PREEMPTION_RULES: readonly PreemptionRule[] = [lowerPriorityInQueue, borrowerInOtherQueue];

/** Whether this one may be evicted too, beside those that are vacated now. */
export function mayEvict(rights: Rights, victim: Candidate): boolean {
  const { workload, step } = victim;
  if (workload.isExempt || workload.quota.name === undefined || (step && step.of.taken >= step.of.spare)) return false;
  return PREEMPTION_RULES.some((allows) => allows(rights, victim));
}

/** Until when its queue's `minRunSeconds` shields it. The extras of an elastic group have no such time. */
export function protectedUntil({ workload: { admittedAt, quota }, step }: Candidate): number {
  return step || admittedAt === undefined || quota.minRunSeconds === 0
    ? 0
    : admittedAt + 1000 * (quota.minRunSeconds + 1);
}

function modelsOf({ holdings }: Candidate): string[] {
  return holdings.flatMap(({ models = [], gpus }) => (gpus > 0 ? models : []));
}

function guaranteedModels({ models }: Quota, victim: Candidate): ModelAccount[] {
  return models.filter((each) => each.hasGuarantee && modelsOf(victim).some((model) => isModel(model, each.model)));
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
export function guaranteedWork(
  staying: ReadonlySet<Candidate>,
  preemptor: WorkloadInfo,
  gpus: number,
): Map<Account, GuaranteedWork> {
  const gangs = [...staying].filter(({ step }) => !step).sort((a, b) => inQueueOrder(a.workload, b.workload));
  const byAccount = new Map<Account, Candidate[]>();
  for (const gang of gangs) {
    for (const account of accountsOf(gang.workload.quota, modelsOf(gang))) {
      if (!byAccount.has(account)) byAccount.set(account, []);
      byAccount.get(account)?.push(gang);
    }
  }
  return new Map([...byAccount].map(([account, own]) => [account, fittingIn(account, own, preemptor, gpus)]));
}

function fittingIn(
  account: Account,
  gangs: readonly Candidate[],
  preemptor: WorkloadInfo,
  gpus: number,
): GuaranteedWork {
  const work: GuaranteedWork = { gangs: new Set(), steps: new Map(), hasPreemptor: false };
  const present = ({ holdings }: Candidate): number =>
    totalOf(
      holdings.filter(({ vacated, quota, models }) => vacated === 0 && accountsOf(quota, models).includes(account)),
    );

  // What cannot be evicted comes first of all.
  let room = roundGpus(account.guaranteed - account.used + sumBy(gangs, present));
  let roomAtPreemptor: number | undefined;
  for (const gang of gangs) {
    if (inQueueOrder(preemptor, gang.workload) < 0) roomAtPreemptor ??= room;
    const least = Math.max(roundGpus(present(gang) - extraGpus(gang)), 0);
    if (least > room) continue;
    work.gangs.add(gang);
    room = roundGpus(room - least);
  }
  work.hasPreemptor = gpus + account.promised <= (roomAtPreemptor ?? room);

  for (const extras of [...work.gangs].flatMap(({ extras = [] }) => extras)) {
    const steps = Math.min(
      extras.spare - extras.taken,
      extras.gpus > 0 ? Math.floor(roundGpus(room / extras.gpus)) : Infinity,
    );
    work.steps.set(extras, steps);
    room = roundGpus(room - steps * extras.gpus);
  }
  return work;
}
