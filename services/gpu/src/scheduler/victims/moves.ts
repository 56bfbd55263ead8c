// When a gang is restarted elsewhere, so that scattered free cards come together for a larger one.

import { membersOf } from "../../ledger/claim-status.ts";
import type { Admitter } from "../admitter.ts";
import { type Grant, revoke } from "../grant.ts";
import { requestFor } from "../pod-sets.ts";
import { latestEnd } from "../time-limits.ts";
import type { Candidate } from "./holders.ts";
import { protectedUntil } from "./rights.ts";

/** A gang that must end this soon is waited for. */
const SOON_MS = 15 * 60_000;

/** Only a smaller gang is ever moved, so moves cannot go in a circle. */
export function isMovableFor(candidate: Candidate, gpus: number, now: number): boolean {
  const { workload, step, orphans } = candidate;
  if (!workload.claim.spec.terms?.movable || step || orphans || !workload.quota.places) return false;
  // Nothing is known to make such pods again.
  if (["Pod", "PodGroup"].includes(workload.claim.spec.workload?.kind ?? "")) return false;
  return candidate.gpus < gpus && protectedUntil(candidate) <= now && latestEnd(workload, now) > now + SOON_MS;
}

/** Whether all of these gangs, which are vacated, have room beside what is assumed now. */
export function fitElsewhere(victims: readonly Candidate[], admitter: Admitter): boolean {
  const placed: Grant[] = [];
  const fit = victims.every(({ workload }) => {
    const present = workload.podSets.map((podSet) =>
      requestFor(podSet, membersOf(workload.claim.status, podSet.group.name).length),
    );
    const anew = present.filter(({ count }) => count > 0).map((podSet) => ({ ...podSet, beside: undefined }));
    const grants = admitter.simulate(workload, anew, true);
    placed.push(...(grants ?? []));
    return grants !== undefined;
  });
  revoke(placed);
  return fit;
}
