import { gpusIn, roundGpus, shareOf } from "@remuda/core/workload";
import type { Demand } from "../placement/demand.ts";
import type { Policy } from "../placement/fit.ts";
import { giveBack, placeGang, type Want } from "../placement/gang.ts";
import { give, type Host, type Spot } from "../placement/host.ts";
import { type Quota, withinLimit } from "./contender.ts";

/** One new member. It has no spot where kube-scheduler chooses. */
export interface Grant {
  want: Want;
  spot: Spot | undefined;
  gpus: number;
}

export type Refusal = { by: "quota" } | { by: "room"; misfit: Want };

export function seatShares(demand: Demand, spot: Spot): number[] {
  return demand.seats.map((seat, i) => shareOf(seat, spot.seats[i]?.card.memoryMiB));
}

export function totalOf(grants: readonly { gpus: number }[]): number {
  return roundGpus(grants.reduce((sum, { gpus }) => sum + gpus, 0));
}

/** Takes places for all of the pods if they fit both the hosts and the limit. The quota is left for the caller to charge. */
export function tryGrant(
  wants: readonly Want[],
  quota: Quota,
  hostsFor: ((demand: Demand) => readonly Host[]) | undefined,
  policy: Policy,
): Grant[] | Refusal {
  if (!hostsFor) {
    const grants = wants.flatMap((want) => {
      const grant = { want, spot: undefined, gpus: gpusIn(want.demand.shape.gpus) };
      return Array.from({ length: want.count }, () => grant);
    });
    return withinLimit(quota, totalOf(grants)) ? grants : { by: "quota" };
  }
  const { placed, misfit } = placeGang(hostsFor, wants, policy);
  if (!placed) return { by: "room", misfit };
  const grants = placed.map(({ want, spot }) => {
    return { want, spot, gpus: totalOf(seatShares(want.demand, spot).map((gpus) => ({ gpus }))) };
  });
  if (withinLimit(quota, totalOf(grants))) return grants;
  giveBack(placed);
  return { by: "quota" };
}

export function revoke(grants: readonly Grant[]): void {
  for (const { spot } of grants) if (spot) give(spot);
}
