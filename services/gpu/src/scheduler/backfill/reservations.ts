import { isDeleting, sumBy } from "@remuda/core/resources";
import { memoryOn } from "@remuda/core/workload";
import { type Assignment, assume, forget, idleMilli, idleOn, type NodeInfo } from "../../ledger/node-info.ts";
import { wasBooked } from "../../ledger/pods.ts";
import type { Score } from "../../placement/fit.ts";
import { anyNodeOf, type PodSetRequest } from "../../placement/gang.ts";
import type { Cluster } from "../../placement/peers/rule.ts";
import { placeInTopology } from "../../placement/topology/place.ts";

/** When some cards come free at the latest. */
export interface Ending {
  at: number;
  gpus: number;
}

/** When this many cards will have come free: 0 if none need, and Infinity if time limits do not tell. */
export function freedAt(endings: readonly Ending[], gpus: number): number {
  let left = gpus;
  let time = 0;
  for (const ending of endings.toSorted((a, b) => a.at - b.at)) {
    if (left <= 1e-6) break;
    [left, time] = [left - ending.gpus, ending.at];
  }
  return left <= 1e-6 ? time : Infinity;
}

/** Later than any time limit ends. */
const UNKNOWN_TIME = 2 ** 46;

/** Places that are held, and when they will all be free, if time limits tell. */
export interface Hold {
  assignments: Assignment[];
  freeAt: number;
}

/** Holds back, for gangs that wait, the places that come free first or, where that is not known, are closest to it. */
export class BackfillReservations {
  /** Each node as it will be once all that Remuda booked there has ended. */
  private readonly drained = new Map<NodeInfo, { node: NodeInfo; idle: number }>();

  constructor(
    private readonly cluster: Cluster,
    private readonly endingsOn: (node: string) => readonly Ending[],
  ) {
    for (const node of cluster.nodes) {
      const ending = [...node.booked, ...node.unbooked.filter(({ pod }) => isDeleting(pod) || wasBooked(pod))];
      ending.forEach(forget);
      const cards = node.cards.map((card) => ({ ...card }));
      const copy = { ...node, free: { ...node.free }, cards, assignments: new Set(node.assignments) };
      ending.forEach(assume);
      this.drained.set(copy, { node, idle: idleOn(copy) });
    }
  }

  /**
   * Assumes assignments on top of what runs there, on the `lastResorts` only if no other node will do. Undefined if other
   * people's pods leave no place to wait for.
   */
  take(podSets: readonly PodSetRequest[], lastResorts: ReadonlySet<string | undefined>): Hold | undefined {
    const score: Score = ({ node }, demand) => {
      const shortfall = this.shortfall(node, 1000 * demand.cardRequests.length);
      const time = Math.min(freedAt(this.endingsOn(node.name), shortfall / 1000), UNKNOWN_TIME);
      return time + shortfall + (shortfall > 0 && lastResorts.has(node.name) ? UNKNOWN_TIME : 0);
    };
    const rankDomain = (nodes: readonly NodeInfo[]): number => -sumBy(nodes, (copy) => idleOn(this.realOf(copy)));
    const room = { ...anyNodeOf({ ...this.cluster, nodes: [...this.drained.keys()] }), rankDomain };
    const { placed } = placeInTopology(room, podSets, score);
    if (!placed) return undefined;

    const nodes = [...new Set(placed.map(({ assignment }) => assignment.node))];
    const freeAt = Math.max(...nodes.map((node) => freedAt(this.endingsOn(node.name), this.shortfall(node, 0) / 1000)));
    const assignments = placed.map(({ podSet, assignment }) => {
      const held = emptiestOn(this.realOf(assignment.node), podSet);
      assume(held);
      return held;
    });
    return { assignments, freeAt };
  }

  private realOf(copy: NodeInfo): NodeInfo {
    return this.drained.get(copy)?.node ?? copy;
  }

  /** The thousandths of a card that must still come free on a node, for what is placed on its copy and for `more`. */
  private shortfall(copy: NodeInfo, more: number): number {
    const { node = copy, idle = 0 } = this.drained.get(copy) ?? {};
    return Math.max(0, more + idle - idleOn(copy) - idleOn(node));
  }
}

function emptiestOn(node: NodeInfo, { demand, traits }: PodSetRequest): Assignment {
  const cards = node.cards.filter((card) => demand.accepts(card));
  cards.sort((a, b) => a.exclusive - b.exclusive || idleMilli(b) - idleMilli(a));
  const portions = demand.cardRequests.flatMap((request, i) => {
    const card = cards[i % cards.length];
    return card ? [{ card, memoryMiB: memoryOn(request, card.memoryMiB), cores: request.cores }] : [];
  });
  return { node, requests: demand.requests, portions, traits };
}
