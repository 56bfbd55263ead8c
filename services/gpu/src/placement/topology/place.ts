import { groupBy, sumBy } from "@remuda/core/resources";
import type { NodeInfo } from "../../ledger/node-info.ts";
import { tolerates } from "../filters/taint-toleration.ts";
import type { Score } from "../fit.ts";
import { giveBack, type Placed, type Placement, type PodSetRequest, placeGang, type Room } from "../gang.ts";
import { domainsFor, fewestHolding, holding, keptWithin } from "./domains.ts";
import { domainOf, levelsOf } from "./levels.ts";

/** How many domains that have room by count are tried, for a gang that requires one and for one that does not. */
const MOST_TRIES = { required: 64, compact: 3 };

/** Places a gang within the domains that it requires, and otherwise as compactly as `room` asks. Its pods come in rank order. */
export function placeInTopology(room: Room, podSets: readonly PodSetRequest[], score: Score): Placement {
  const placed: Placed[] = [];
  const bySharedDomain = [...groupBy(podSets, sharedDomainOf)].sort(([a], [b]) => Number(!a) - Number(!b));
  for (const [shared, together] of bySharedDomain) {
    const placement = shared ? placeInOneDomain(room, together, score) : placeCompactly(room, together, score);
    if (!placement.placed) {
      giveBack(placed);
      return placement;
    }
    for (const each of placement.placed) placed.push(each);
  }
  return { placed: room.compact ? inRankOrder(room, placed) : placed };
}

/** Equal for pod sets that must be in one domain together. */
function sharedDomainOf({ group, demand }: PodSetRequest): string | undefined {
  const { required, group: name } = demand.shape.topology ?? {};
  return required && `${required} ${name ?? ` ${group}`}`;
}

/** The pod set by which a domain's room is measured: the one with the most cards. */
function largestOf(podSets: readonly PodSetRequest[]): PodSetRequest {
  const size = ({ demand, count }: PodSetRequest): number => count * (demand.cardRequests.length + demand.countedGpus);
  return podSets.reduce((largest, each) => (size(each) > size(largest) ? each : largest));
}

function placeInOneDomain(room: Room, podSets: readonly PodSetRequest[], score: Score): Placement {
  const largest = largestOf(podSets);
  const idOf = (node: NodeInfo): string | undefined =>
    domainOf(node, largest.demand.shape.topology?.required ?? "", room.cluster);
  const anchor =
    largest.beside === undefined ? undefined : room.cluster.nodes.find(({ name }) => name === largest.beside);
  const domains = domainsFor(room, largest, idOf).filter(({ id }) => !anchor || id === idOf(anchor));
  for (const { id } of holding(room, domains, largest.count).slice(0, MOST_TRIES.required)) {
    const placement = placeCompactly(
      keptWithin(room, podSets, (node) => idOf(node) === id),
      podSets,
      score,
    );
    if (placement.placed) return placement;
  }
  return { unplaced: largest };
}

/** Tries one node, then ever wider domains, and last the whole room. Pods without accelerators go anywhere. */
function placeCompactly(room: Room, podSets: readonly PodSetRequest[], score: Score): Placement {
  const close = room.compact ? podSets.filter(wantsCloseness) : [];
  if (sumBy(close, ({ count }) => count) < 2) return placeGang(room, podSets, score);

  const largest = largestOf(close);
  const levels = levelsOf(
    room.cluster,
    close.map(({ demand }) => demand.shape.topology?.preferred),
  );
  const welcoming = keptWithin(room, close, ({ taints }) =>
    taints.every((taint) => tolerates(largest.demand.shape, taint)),
  );
  for (let depth = levels.length; depth >= -1; depth--) {
    const key = levels[depth];
    const idOf = (node: NodeInfo): string | undefined =>
      depth < 0 ? "" : key ? domainOf(node, key, room.cluster) : node.name;
    for (const { id } of holding(room, domainsFor(welcoming, largest, idOf), largest.count).slice(
      0,
      MOST_TRIES.compact,
    )) {
      const domain = keptWithin(welcoming, close, (node) => idOf(node) === id);
      const narrower = levels.slice(depth + 1);
      for (const each of narrower.length > 0 ? [narrowed(domain, largest, narrower), domain] : [domain]) {
        const placement = placeGang(each, podSets, score);
        if (placement.placed) return placement;
      }
    }
  }
  return placeGang(room, podSets, score);
}

/** A pod's own preferences about nodes and other pods come before a closeness that it has not asked for. */
function wantsCloseness({ demand: { shape, cardRequests, countedGpus } }: PodSetRequest): boolean {
  const hasPreferences = shape.preferredNodes ?? shape.preferredPods ?? shape.spread;
  return shape.topology?.preferred !== undefined || (!hasPreferences && cardRequests.length + countedGpus > 0);
}

/** The room with a pod set kept, at each of these levels in turn, to as few domains as could take it. */
function narrowed(room: Room, podSet: PodSetRequest, levels: readonly string[]): Room {
  return levels.reduce((wider, key) => {
    const domains = domainsFor(wider, podSet, (node) => domainOf(node, key, room.cluster) ?? "");
    const nodes = new Set(fewestHolding(domains, podSet.count).flatMap((domain) => domain.nodes));
    return keptWithin(wider, [podSet], (node) => nodes.has(node));
  }, room);
}

/** Sorted by domain and node, so that neighbouring ranks share the most. */
function inRankOrder({ cluster }: Room, placed: readonly Placed[]): Placed[] {
  const levels = levelsOf(cluster, [...new Set(placed.map(({ podSet }) => podSet.demand.shape.topology?.preferred))]);
  const positionOf = ({ assignment: { node } }: Placed): string =>
    [...levels.map((key) => node.labels[key]), node.name].join(" ");
  const inOrder = (own: Placed[]): Placed[] =>
    [...groupBy(own, positionOf)].sort(([a], [b]) => (a < b ? -1 : 1)).flatMap(([, together]) => together);
  return [...groupBy(placed, ({ podSet }) => podSet).values()].flatMap(inOrder);
}
