import { isDeleting } from "@remuda/core/resources";
import { memoryOn } from "@remuda/core/workload";
import { type Assignment, assume, forget, idleMilli, idleOn, type NodeInfo } from "../../ledger/node-info.ts";
import { wasBooked } from "../../ledger/pods.ts";
import type { Score } from "../../placement/fit.ts";
import { anyNodeOf, type PodSetRequest, placeGang } from "../../placement/gang.ts";
import type { Cluster } from "../../placement/peers/rule.ts";

/** Holds back, for gangs that wait, the places that are closest to coming free. */
export class BackfillReservations {
  /** Each node as it will be once all that Remuda booked there has ended. */
  private readonly drained = new Map<NodeInfo, { node: NodeInfo; idle: number }>();

  constructor(private readonly cluster: Cluster) {
    for (const node of cluster.nodes) {
      const ending = [...node.booked, ...node.unbooked.filter(({ pod }) => isDeleting(pod) || wasBooked(pod))];
      ending.forEach(forget);
      const cards = node.cards.map((card) => ({ ...card }));
      const copy = { ...node, free: { ...node.free }, cards, assignments: new Set(node.assignments) };
      ending.forEach(assume);
      this.drained.set(copy, { node, idle: idleOn(copy) });
    }
  }

  /** Assumes assignments on top of what runs there. Undefined if other people's pods leave no place to wait for. */
  take(podSets: readonly PodSetRequest[]): Assignment[] | undefined {
    // The cost of a node is how much must still come free there.
    const shortfall: Score = ({ node: copy }, demand) => {
      const { node = copy, idle = 0 } = this.drained.get(copy) ?? {};
      return Math.max(0, 1000 * demand.cardRequests.length + idle - idleOn(copy) - idleOn(node));
    };
    const room = anyNodeOf({ ...this.cluster, nodes: [...this.drained.keys()] });
    return placeGang(room, podSets, shortfall).placed?.map(({ podSet, assignment }) => {
      const held = emptiestOn(this.drained.get(assignment.node)?.node ?? assignment.node, podSet);
      assume(held);
      return held;
    });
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
