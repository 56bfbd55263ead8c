import { groupBy, sumBy } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import type { Demand } from "../demand.ts";
import type { PodSetRequest, Room } from "../gang.ts";

/** The nodes of one domain that have room for a pod of some pod set. */
export interface Domain {
  id: string;
  nodes: NodeInfo[];
  /** How many such pods they could take at most. */
  pods: number;
}

/** An upper bound, since it leaves out the rules about other pods. */
function podsFitting(node: NodeInfo, demand: Demand): number {
  if (!demand.mayUse(node)) return 0;
  const byResources = demand.requests.map(([name, amount]) => Math.floor((node.free[name] ?? 0) / amount));
  const cards = node.cards.filter((card) => demand.accepts(card));
  const slots = sumBy(cards, ({ users, slots: most }) =>
    demand.whole ? Number(users === 0) : Math.max(most - users, 0),
  );
  const byCards = demand.cardRequests.length > 0 ? Math.floor(slots / demand.cardRequests.length) : Infinity;
  return Math.max(Math.min(byCards, ...byResources), 0);
}

export function domainsFor(room: Room, podSet: PodSetRequest, idOf: (node: NodeInfo) => string | undefined): Domain[] {
  const offers = room.nodesFor(podSet).map((node) => ({ node, pods: podsFitting(node, podSet.demand) }));
  const byId = groupBy(
    offers.filter(({ pods }) => pods > 0),
    ({ node }) => idOf(node),
  );
  return [...byId].flatMap(([id, own]) =>
    id === undefined ? [] : { id, nodes: own.map(({ node }) => node), pods: sumBy(own, ({ pods }) => pods) },
  );
}

/** Those that could take all of the pods, in the order in which to try them. */
export function holding(room: Room, domains: readonly Domain[], count: number): Domain[] {
  const ranked = domains
    .filter(({ pods }) => pods >= count)
    .map((domain) => ({ domain, rank: room.rankDomain?.(domain.nodes) ?? domain.pods }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ domain }) => domain);
}

/** As few as together could take the pods: the roomiest, and for the remainder the tightest that holds it. */
export function fewestHolding(domains: readonly Domain[], count: number): Domain[] {
  const roomiest = domains.toSorted((a, b) => b.pods - a.pods);
  const chosen: Domain[] = [];
  let left = count;
  for (const [index, domain] of roomiest.entries()) {
    const last = roomiest.slice(index).findLast(({ pods }) => pods >= left);
    chosen.push(last ?? domain);
    if (last) break;
    left -= domain.pods;
  }
  return chosen;
}

/** The room with some pod sets kept to some nodes. */
export function keptWithin(room: Room, podSets: readonly PodSetRequest[], isInside: (node: NodeInfo) => boolean): Room {
  const nodesFor = (podSet: PodSetRequest): readonly NodeInfo[] =>
    podSets.includes(podSet) ? room.nodesFor(podSet).filter(isInside) : room.nodesFor(podSet);
  return { ...room, nodesFor };
}
