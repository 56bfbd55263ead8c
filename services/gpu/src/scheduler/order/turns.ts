import { groupBy } from "@remuda/core/resources";
import type { Quota } from "../quota.ts";
import type { QueueUsage } from "../snapshot.ts";
import type { WorkloadInfo } from "../workload-info.ts";
import { type History, heldByUser } from "./history.ts";
import { inQueueOrder } from "./index.ts";

/** How far ahead the cards that are held now count as use: as long as a workload usually runs, within these bounds. */
const LOOKAHEAD_SECONDS = { least: 1, unknown: 60, most: 6 * 3600 };

/** One that takes turns with its siblings: a queue, or a user of one. */
interface Contender {
  /** Decayed use, in GPU seconds. */
  past: number;
  /** The cards that it holds above its guarantee. Negative while it is below that. */
  excess: number;
  weight: number;
  /** Of a queue, the queues or the users below it. */
  below: Contender[];
  /** Of a user, their workloads, with the next at the end. */
  waiting: WorkloadInfo[];
  /** Whether those below it are users, among whom a higher priority goes first. */
  isLeaf: boolean;
  /** The one below it whose turn it is. */
  turn?: Contender | undefined;
  next?: WorkloadInfo | undefined;
}

/**
 * Yields the workloads in the order of fair shares. From the top of the tree down, the turn is that of the queue that has
 * borrowed least for its weight, and within it that of the user who has used least. `gainOf` says how many cards a
 * workload has been given in this cycle. It is asked again after each is yielded, so that no one takes all that is free.
 * A workload for which `passesOver` holds may be left out, which spares a long queue the cost of choosing turns.
 */
export function* inTurn(
  workloads: readonly WorkloadInfo[],
  { usage, history, now }: { usage: QueueUsage; history: History; now: number },
  gainOf: (workload: WorkloadInfo) => number,
  passesOver: (workload: WorkloadInfo) => boolean = () => false,
): Generator<WorkloadInfo> {
  if (workloads.length === 0) return;
  const { least, unknown, most } = LOOKAHEAD_SECONDS;
  const lookahead = Math.min(Math.max(history.meanRunSeconds ?? unknown, least), most);
  const shareOf = ({ past, excess, weight }: Contender): number =>
    weight === 0 ? Number.MAX_VALUE : (past + lookahead * Math.max(excess, 0)) / weight;

  const choose = (contender: Contender): Contender => {
    let turn: Contender | undefined;
    for (const each of contender.below) {
      if (!each.next) continue;
      const byPriority = contender.isLeaf && turn?.next ? turn.next.priority - each.next.priority : 0;
      if (!turn?.next || (byPriority || shareOf(each) - shareOf(turn) || inQueueOrder(each.next, turn.next)) < 0)
        turn = each;
    }
    return Object.assign(contender, { turn, next: turn?.next ?? contender.waiting.at(-1) });
  };

  const byQuota = groupBy(workloads, ({ quota }) => quota);
  const held = heldByUser(usage.workloads);
  const ofUser = (quota: Quota, user: string, own: WorkloadInfo[]): Contender => {
    const excess = own.reduce((gpus, each) => gpus + gainOf(each), held.get(quota)?.get(user) ?? 0);
    return choose({
      past: history.usedBy(quota, user, now),
      excess,
      weight: 1,
      below: [],
      waiting: own.reverse(),
      isLeaf: false,
    });
  };
  const ofQueue = (quota: Quota): Contender => {
    const { children, used, guaranteed, weight } = quota;
    const users = [...groupBy(byQuota.get(quota) ?? [], ({ user }) => user)].map(([user, own]) =>
      ofUser(quota, user, own),
    );
    const [below, isLeaf] = [[...users, ...children.map(ofQueue)], children.length === 0];
    return choose({
      past: history.borrowedBy(quota, now),
      excess: used - guaranteed,
      weight,
      below,
      waiting: [],
      isLeaf,
    });
  };

  const top = choose({
    past: 0,
    excess: 0,
    weight: 1,
    below: usage.tree.roots.map(ofQueue),
    waiting: [],
    isLeaf: false,
  });
  while (top.next) {
    const workload = top.next;
    const before = gainOf(workload);
    yield workload;
    const gain = gainOf(workload) - before;
    const path: Contender[] = [];
    for (let each: Contender | undefined = top; each; each = each.turn) path.unshift(each);
    const waiting = path[0]?.waiting ?? [];
    waiting.pop();
    for (let next = waiting.at(-1); next && passesOver(next); next = waiting.at(-1)) waiting.pop();
    for (const each of path) choose(Object.assign(each, { excess: each.excess + gain }));
  }
}
