import {
  type CardCounts,
  type CardsAt,
  cardsOverTime,
  countCards,
  countOwnCards,
  type FailureOfAttempt,
  listAttempts,
  listQueueTree,
  listWorkloads,
  type QueueInTree,
  queueViewOf,
  readCardMap,
  type Summary,
  withViewedStarts,
} from "@remuda/client";
import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import { sumBy } from "@remuda/core/resources";
import { z } from "zod";
import { type Concern, concernsOf } from "./attention.ts";
import { findWorkload } from "./find-workload.ts";
import { periodsAround } from "./periods.ts";
import { scope, type View } from "./view.ts";
import { withoutChildren } from "./workloads.ts";

const SHOWN = 6;
const MOST_CONCERNS = 100;
const DAY_MS = 86_400_000;

export interface Some<T> {
  first: T[];
  total: number;
}

export interface Overview {
  /** The cluster's for a user who may list cards, and otherwise those of the workloads in view. */
  cards: Partial<CardCounts>;
  seesCards: boolean;
  /** Those that have waited longest first. */
  waiting: Some<Summary> & { gpus: number };
  /** In the last day, the latest first. */
  failed: Some<Summary & { failure: FailureOfAttempt | undefined }>;
  concerns: Some<Concern>;
  queues: Omit<QueueInTree, "waiters">[];
}

const sinceOf = ({ since, created }: Summary): number => Date.parse(since ?? created);

export const overview: View<typeof scope, Overview> = {
  params: scope,
  everyMs: 5000,
  async read({ kube, options }, { namespace }) {
    const [{ rows: all }, nodes, queues = [], view] = await Promise.all([
      listWorkloads(kube, { namespace }),
      readCardMap(kube, options.topologyLevels).catch(ignore(isForbidden)),
      listQueueTree(kube, namespace).catch(ignore(isForbidden)),
      namespace === undefined ? undefined : queueViewOf(kube, namespace),
    ]);
    const now = Date.now();
    const rows = withoutChildren(all);
    const waiting = rows.filter(({ state, reason }) => state === "Queued" && reason !== "SweepLimit");
    const longest = waiting.sort((a, b) => sinceOf(a) - sinceOf(b)).slice(0, SHOWN);
    const failed = rows.filter((row) => row.state === "Failed" && now - sinceOf(row) < DAY_MS);
    const concerns = concernsOf({ nodes: nodes ?? [], queues, rows }, now);
    const latest = failed.sort((a, b) => sinceOf(b) - sinceOf(a)).slice(0, SHOWN);
    return {
      cards: nodes ? countCards(nodes) : countOwnCards(rows, view),
      seesCards: nodes !== undefined,
      waiting: {
        first: (await withViewedStarts(kube, namespace, longest).catch(ignore(isForbidden))) ?? longest,
        total: waiting.length,
        gpus: sumBy(waiting, ({ gpus }) => gpus),
      },
      failed: { first: await Promise.all(latest.map((row) => withFailure(kube, row))), total: failed.length },
      concerns: { first: concerns.slice(0, MOST_CONCERNS), total: concerns.length },
      queues: queues.filter(({ hasChildren }) => !hasChildren).map(({ waiters: _, ...queue }) => queue),
    };
  },
};

async function withFailure(kube: Kube, row: Summary): Promise<Overview["failed"]["first"][number]> {
  const workload = await findWorkload(kube, { ...row, namespace: row.namespace ?? "" });
  const last = workload && (await listAttempts(kube, workload)).at(-1);
  return { ...row, failure: last && { attempt: last.attempt, ...last.failure } };
}

const historyParams = scope.extend({
  hours: z
    .number()
    .positive()
    .max(24 * 400),
});
const STEPS = 96;

export interface CardHistory {
  points: CardsAt[];
  /** The one namespace that it tells of, if it is not the cluster's. */
  namespace: string | undefined;
}

export const cardHistory: View<typeof historyParams, CardHistory> = {
  params: historyParams,
  everyMs: 5000,
  async read(context, { namespace: asked, hours }) {
    const nodes = await readCardMap(context.kube).catch(ignore(isForbidden));
    const until = Math.floor(Date.now() / 1000) * 1000;
    const span = { from: until - hours * 3_600_000, until, namespace: nodes ? undefined : asked };
    const { periods, knownSince, namespace } = await periodsAround(context, span, asked);
    if (!knownSince) return { points: [], namespace };
    const first = Math.max(span.from, knownSince.getTime());
    // Periods are to the second, so in a shorter step a card that changes hands could count twice.
    const stepMs = Math.max(1000 * 2 ** Math.round(Math.log2(Math.max(until - first, 1) / STEPS / 1000)), 4000);
    const steps = { from: Math.ceil(first / stepMs) * stepMs, until, stepMs };
    return { points: cardsOverTime(periods, namespace ? undefined : nodes, steps), namespace };
  },
};
