import { groupBy, matches, sumBy } from "@remuda/core/resources";
import { totalOf } from "../grant.ts";
import type { Snapshot } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import type { Candidate } from "./holders.ts";

export interface CostContext {
  preemptor: WorkloadInfo;
  budgetsIn: Snapshot["budgetsIn"];
}

/** One measure of the harm in evicting some candidates together. Less is better. */
export type VictimCost = (victims: readonly Candidate[], context: CostContext) => number;

/** The pods beyond those that their PodDisruptionBudgets have to spare. */
const brokenBudgets: VictimCost = (victims, { budgetsIn }) => {
  const pods = [...new Set(victims.flatMap(({ holdings }) => holdings))].flatMap(
    ({ assignment }) => assignment?.pod ?? [],
  );
  const covering = pods.flatMap(({ metadata: { namespace = "", labels } }) =>
    budgetsIn(namespace).filter(({ spec }) => spec?.selector && matches(labels, spec.selector)),
  );
  const counts = [...groupBy(covering, (budget) => budget)];
  return sumBy(counts, ([{ status }, { length }]) => Math.max(length - (status?.disruptionsAllowed ?? 0), 0));
};

const wholeGangs: VictimCost = (victims) => victims.filter(({ step }) => !step).length;

const ofOwnQueue: VictimCost = (victims, { preemptor }) =>
  victims.filter(({ workload }) => workload.quota === preemptor.quota).length;

const highestPriority: VictimCost = (victims) =>
  victims.reduce((highest, { workload }) => Math.max(highest, workload.priority), -(2 ** 31));

const cards: VictimCost = (victims) => totalOf(victims);

const workLost: VictimCost = (victims) => -sumBy(victims, ({ since }) => since);

/** Each breaks the ties of those before it. */
const VICTIM_COSTS: readonly VictimCost[] = [brokenBudgets, wholeGangs, ofOwnQueue, highestPriority, cards, workLost];

export function harm(victims: readonly Candidate[], context: CostContext): number[] {
  return VICTIM_COSTS.map((cost) => cost(victims, context));
}
