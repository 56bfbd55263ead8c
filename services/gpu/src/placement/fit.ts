import { type CardRequest, memoryOn } from "@remuda/core/workload";
import { type Assignment, type Card, hasRoom, idleMilli, load, type NodeInfo } from "../ledger/node-info.ts";
import type { Demand } from "./demand.ts";

/** Ranks the assignments with which a pod fits; the lowest cost wins. It is asked before one is assumed, and cannot refuse. */
export type Score = (assignment: Assignment, demand: Demand) => number;

/** For questions of whether a pod fits, and not where. */
export const anywhere: Score = () => 0;

export interface ScoredAssignment {
  assignment: Assignment;
  cost: number;
}

type CardPortion = Assignment["portions"][number];

export function hasResources(node: NodeInfo, { requests }: Demand): boolean {
  for (const [name, amount] of requests) if ((node.free[name] ?? 0) < amount) return false;
  return true;
}

function fits(card: Card, request: CardRequest, demand: Demand): boolean {
  return hasRoom(card, memoryOn(request, card.memoryMiB), request.cores) && demand.accepts(card);
}

function portionOn(card: Card, request: CardRequest): CardPortion {
  return { card, memoryMiB: memoryOn(request, card.memoryMiB), cores: request.cores };
}

/** The best place for one pod on one node, if it fits. */
export function bestOn(node: NodeInfo, demand: Demand, score: Score): ScoredAssignment | undefined {
  if (!hasResources(node, demand) || !demand.mayUse(node)) return undefined;
  const { requests, cardRequests } = demand;
  const [only] = cardRequests;
  if (!only || cardRequests.length > 1) {
    const chosen = chooseCards(node, demand);
    const assignment = chosen && { node, requests, portions: chosen };
    return assignment && { assignment, cost: score(assignment, demand) };
  }

  let best: ScoredAssignment | undefined;
  let empty: Card | undefined;
  for (const card of node.cards) {
    // Empty cards of one model and size all cost the same.
    const isTwin = card.users === 0 && card.model === empty?.model && card.memoryMiB === empty.memoryMiB;
    if (isTwin || !fits(card, only, demand)) continue;
    if (card.users === 0) empty = card;
    const assignment = { node, requests, portions: [portionOn(card, only)] };
    const cost = score(assignment, demand);
    if (!best || cost < best.cost) best = { assignment, cost };
  }
  return best;
}

/** A card for each request, whatever else the node has free. */
export function chooseCards({ cards }: NodeInfo, demand: Demand): CardPortion[] | undefined {
  if (demand.cardRequests.length === 0) return [];
  if (!demand.shape.cards?.sameNuma) return chooseAmong(cards, demand);
  for (const numa of new Set(cards.map((card) => card.numa))) {
    const near = cards.filter((card) => card.numa === numa);
    const portions = chooseAmong(near, demand);
    if (portions) return portions;
  }
  return undefined;
}

/** Bounds the search for a pod with many containers of unlike shares. Requests that are all alike never need a second try. */
const MOST_RETRIES = 200;

function chooseAmong(cards: readonly Card[], demand: Demand): CardPortion[] | undefined {
  const { cardRequests } = demand;
  const chosen: CardPortion[] = [];
  let retries = demand.whole || demand.shape.gpus?.length === 1 ? 0 : MOST_RETRIES;

  const chooseFrom = (index: number): boolean => {
    const request = cardRequests[index];
    if (!request) return true;
    const clashes = (card: Card): boolean =>
      chosen.some(
        (other, i) => other.card === card && cardRequests[i]?.containers.some((c) => request.containers.includes(c)),
      );
    const open = cards.filter((card) => fits(card, request, demand) && !clashes(card));
    if (demand.whole && open.length < cardRequests.length - index) return false;
    for (const card of open.sort((a, b) => idleMilli(a) - idleMilli(b))) {
      const portion = portionOn(card, request);
      chosen.push(portion);
      load(card, portion);
      const done = chooseFrom(index + 1);
      load(card, portion, -1);
      if (done) return true;
      chosen.pop();
      if (retries-- <= 0) break;
    }
    return false;
  };
  return chooseFrom(0) ? chosen : undefined;
}

export function bestOnEach(nodes: readonly NodeInfo[], demand: Demand, score: Score): ScoredAssignment[] {
  const offers: ScoredAssignment[] = [];
  for (const node of nodes) {
    const offer = bestOn(node, demand, score);
    if (offer) offers.push(offer);
  }
  return offers;
}
