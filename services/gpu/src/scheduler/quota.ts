import { roundGpus } from "@remuda/core/workload";

/** A count of cards with its bounds, as a scheduling cycle goes on: a queue's total, or its cards of one model. */
export interface Account {
  /** Undefined for claims whose queue has been deleted. They have no limit and no guarantee. */
  name: string | undefined;
  model?: string | undefined;
  guaranteed: number;
  limit: number;
  used: number;
  /** Kept back for workloads that wait. */
  reserved: number;
  /** The part of `reserved` for which others are being evicted. */
  promised: number;
}

export interface ModelAccount extends Account {
  model: string;
  /** Whether the queue states a guarantee for the model, so that what it holds above that is borrowed. */
  hasGuarantee: boolean;
}

/** A queue's terms. Its own account counts the workloads of the queues below it too. */
export interface Quota extends Account {
  /** Itself, its parent, and so on up. */
  path: Quota[];
  children: Quota[];
  models: ModelAccount[];
  /** Whether any queue of its path has `models`. */
  countsModels: boolean;
  weight: number;
  /** False if kube-scheduler chooses the nodes. */
  places: boolean;
  shortestFirst: boolean;
  maxGraceSeconds: number;
  minRunSeconds: number;
  maxRunSeconds: number;
}

/** Some cards, and the models that they are or may turn out to be. */
export interface Cards {
  gpus: number;
  models?: readonly string[] | undefined;
}

function wordsOf(text: string): string {
  return ` ${text
    .toLowerCase()
    .split(/[\s_-]+/)
    .join(" ")} `;
}

/** Whether `name` is whole words of a card's model. */
export function isModel(model: string, name: string): boolean {
  return wordsOf(model).includes(wordsOf(name));
}

/** Every account that such cards count in. */
export function accountsOf(quota: Quota, models: Cards["models"]): readonly Account[] {
  if (!quota.countsModels || !models) return quota.path;
  const matching = ({ model: name }: ModelAccount): boolean => models.some((model) => isModel(model, name));
  return [...quota.path, ...quota.path.flatMap((each) => each.models.filter(matching))];
}

export function add(
  quota: Quota,
  figure: "used" | "reserved" | "promised",
  cards: readonly Cards[],
  sign: 1 | -1 = 1,
): void {
  for (const { gpus, models } of cards)
    for (const account of accountsOf(quota, models)) account[figure] = roundGpus(account[figure] + sign * gpus);
}

export function hasRoomFor(account: Account, gpus: number): boolean {
  return gpus === 0 || roundGpus(account.used + account.reserved + gpus) <= account.limit;
}

/** The first account whose limit these cards would pass. */
export function exceededBy(quota: Quota, cards: readonly Cards[]): Account | undefined {
  const sums = new Map<Account, number>();
  for (const { gpus, models } of cards)
    for (const account of accountsOf(quota, models)) sums.set(account, (sums.get(account) ?? 0) + gpus);
  for (const [account, gpus] of sums) if (!hasRoomFor(account, gpus)) return account;
  return undefined;
}

export function withinLimit(quota: Quota, gpus: number): boolean {
  return quota.path.every((account) => hasRoomFor(account, gpus));
}

export function withinGuarantee(account: Account, gpus: number): boolean {
  return roundGpus(account.used + account.promised + gpus) <= account.guaranteed;
}

/** The ground on which a workload may take cards back: a guarantee that it would stay within. */
export interface Entitlement {
  /** The queue that has the guarantee. Nothing is taken from the queues below it. */
  quota: Quota;
  /** Set if it is a guarantee of one model, and serves for no other. */
  model?: string | undefined;
}

/** Of a total guarantee only the nearest counts, since it reaches the most queues. */
export function entitlementsOf(quota: Quota, gpus: number): Entitlement[] {
  const total = quota.path.find((each) => withinGuarantee(each, gpus));
  const entitlements: Entitlement[] = total ? [{ quota: total }] : [];
  if (!quota.countsModels) return entitlements;
  for (const each of quota.path)
    for (const account of each.models)
      if (account.guaranteed > 0 && withinGuarantee(account, gpus))
        entitlements.push({ quota: each, model: account.model });
  return entitlements;
}
