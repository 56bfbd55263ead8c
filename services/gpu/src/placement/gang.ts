import { groupBy } from "@remuda/core/resources";
import type { Assignment, NodeInfo, PodTraits } from "../ledger/node-info.ts";
import { assume, forget } from "../ledger/node-info.ts";
import { Demand } from "./demand.ts";
import type { Score, ScoredAssignment } from "./fit.ts";
import { anywhere, bestOn, bestOnEach } from "./fit.ts";
import { peerRules } from "./peers/index.ts";
import type { Cluster, PeerRule } from "./peers/rule.ts";
import { selects } from "./peers/rule.ts";

/** Some pods of one group. */
export interface PodSetRequest {
  group: string;
  demand: Demand;
  count: number;
  /** Without them, its pods have no bearing on other pods, nor those on them. */
  traits?: PodTraits | undefined;
  /** A node whose domain they must join, under a required topology. */
  beside?: string | undefined;
}

export interface Placed {
  podSet: PodSetRequest;
  assignment: Assignment;
}

/** Where pods are to be placed. */
export interface Room {
  cluster: Cluster;
  /** The nodes that are worth a try. */
  nodesFor(podSet: PodSetRequest): readonly NodeInfo[];
  /** Whether to keep a gang's pods as close as they can be, where it does not require that. */
  compact?: boolean;
  /** Which domain to try first, the lowest. Unless given, the one with the least room to spare. */
  rankDomain?: (nodes: readonly NodeInfo[]) => number;
}

export function anyNodeOf(cluster: Cluster): Room {
  return { cluster, nodesFor: () => cluster.nodes };
}

export function rulesFor({ traits, demand }: PodSetRequest, cluster: Cluster): PeerRule[] {
  return traits ? peerRules({ traits, demand }, cluster) : [];
}

/** Assumes assignments for as many of the pods as fit, best first. */
export function placeSome(room: Room, podSet: PodSetRequest, score: Score): Placed[] {
  const { demand, count, traits } = podSet;
  const nodes = room.nodesFor(podSet);
  const rules = nodes.length > 0 ? rulesFor(podSet, room.cluster) : [];
  const placed: Placed[] = [];
  const take = ({ assignment }: ScoredAssignment): ScoredAssignment | undefined => {
    assignment.traits = traits;
    assume(assignment);
    placed.push({ podSet, assignment });
    for (const rule of rules) rule.add(assignment.node);
    return placed.length < count ? bestOn(assignment.node, demand, score) : undefined;
  };

  if (score === anywhere && rules.length === 0) {
    for (const node of nodes) {
      if (placed.length === count) break;
      let offer = bestOn(node, demand, score);
      while (offer) offer = take(offer);
    }
    return placed;
  }

  const offers = bestOnEach(nodes, demand, score);
  while (placed.length < count) {
    const best = cheapestUnder(rules, offers);
    if (!best) break;
    const next = take(best);
    offers.splice(offers.indexOf(best), 1, ...(next ? [next] : []));
  }
  return placed;
}

function cheapestUnder(rules: readonly PeerRule[], offers: readonly ScoredAssignment[]): ScoredAssignment | undefined {
  let best: ScoredAssignment | undefined;
  let least = Infinity;
  for (const offer of offers) {
    const { node } = offer.assignment;
    let { cost } = offer;
    for (const rule of rules) cost += rule.allows(node) ? (rule.cost?.(node) ?? 0) : Infinity;
    if (cost < least) [best, least] = [offer, cost];
  }
  return best;
}

export function giveBack(placed: readonly Placed[]): void {
  for (const { assignment } of placed) forget(assignment);
}

/** Either every pod has an assignment, which is assumed, or `unplaced` is a group that has none and the nodes are unchanged. */
export type Placement = { placed: Placed[]; unplaced?: undefined } | { placed?: undefined; unplaced: PodSetRequest };

export function placeGang(room: Room, podSets: readonly PodSetRequest[], score: Score): Placement {
  const placement = placeInOrder(room, podSets, score);
  if (placement.placed) return placement;

  // With an affinity among its own pods, the first pod settles the domain for all. It may have chosen one too small.
  for (const domain of domainsFor(room, podSets)) {
    const retry = placeInOrder(domain, podSets, score);
    if (retry.placed) return retry;
  }
  return placement;
}

/** Larger pods go first, and those that follow other pods last. A group that is crowded out gets one try at the front. */
function placeInOrder(room: Room, podSets: readonly PodSetRequest[], score: Score): Placement {
  const follows = ({ traits }: PodSetRequest): number =>
    Number(traits?.constraints.podAffinity?.some((term) => !selects(term, traits, traits, room.cluster)) ?? false);
  let order = podSets.toSorted(
    (a, b) => follows(a) - follows(b) || b.demand.cardRequests.length - a.demand.cardRequests.length,
  );
  for (const promoted = new Set<PodSetRequest>(); ; ) {
    const placed: Placed[] = [];
    const unplaced = order.find((podSet) => {
      const some = placeSome(room, podSet, score);
      for (const each of some) placed.push(each);
      return some.length < podSet.count;
    });
    if (!unplaced) return { placed };
    giveBack(placed);
    if (unplaced === order[0] || promoted.has(unplaced)) return { unplaced };
    promoted.add(unplaced);
    order = [unplaced, ...order.filter((podSet) => podSet !== unplaced)];
  }
}

/** The room with the groups that a gang's own affinity binds together kept to one domain, for each that could hold them. */
function* domainsFor(room: Room, podSets: readonly PodSetRequest[]): Generator<Room> {
  for (const owner of podSets) {
    const { traits } = owner;
    for (const term of traits?.constraints.podAffinity ?? []) {
      const selected = podSets.filter(
        (each) => traits && each.traits && selects(term, traits, each.traits, room.cluster),
      );
      if (selected.length === 0) continue;
      const bound = new Set([owner, ...selected].map(({ group }) => group));
      const domains = groupBy(room.cluster.nodes, ({ labels }) => labels[term.topologyKey]);
      domains.delete(undefined);

      for (const nodes of domains.values()) {
        const domain: Room = {
          ...room,
          nodesFor: (podSet) => (bound.has(podSet.group) ? nodes : room.nodesFor(podSet)),
        };
        // First by resources alone, which is cheap: without traits, no rule has to read the cluster's pods.
        const alone = podSets.filter(({ group }) => bound.has(group)).map((each) => ({ ...each, traits: undefined }));
        const { placed } = placeInOrder(domain, alone, anywhere);
        giveBack(placed ?? []);
        if (placed) yield domain;
      }
    }
  }
}
