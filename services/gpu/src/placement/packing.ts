import type { Demand } from "./demand.ts";
import type { Policy } from "./fit.ts";
import { type Host, idleMilli } from "./host.ts";

/** Chooses the fullest host and card that fit. */
export class Packing {
  observe(_demand: Demand, _count = 1): void {}

  policyFor(_hosts: readonly Host[]): Policy {
    return ({ host, seats }) =>
      host.cards.reduce((sum, card) => sum + idleMilli(card), 0) +
      seats.reduce((sum, seat) => sum + 100 * idleMilli(seat.card, seat), 0);
  }
}
