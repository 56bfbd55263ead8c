import type { ClaimStatus, GpuClaim } from "@remuda/core/resources";
import { sameJson } from "@remuda/core/resources";
import { phaseOf } from "../ledger/claim-status.ts";

/** A claim with more members than this rests between reconciles, a millisecond for each, which keeps its cost linear. */
const LARGE_GANG = 64;
/** How long the first pods of a gang wait for the rest, so that one write assigns them all. */
const GATHER_MS = 250;

/** Saves reconciles and writes during one admission of a claim. Times are from `performance.now()`. */
export class Pacing {
  private restUntil = 0;
  private gatherUntil: number | undefined;
  /** The groups that have started, and when to store that at the latest. A gang that ends first saves the write. */
  private started: { groups: string[]; storeAt: number } | undefined;

  /** `evictions` is the claim's `status.eviction.count`, which tells its admissions apart. */
  constructor(readonly evictions: number | undefined) {}

  /** How many milliseconds to put off a reconcile, given how many of the gang's pods exist. */
  reconcileDelay({ status }: GpuClaim, podsMade: number): number {
    const now = performance.now();
    if (now < this.restUntil) return this.restUntil - now;
    const { members = [] } = status ?? {};
    if (phaseOf(status) !== "Admitted" || members.some(({ pod }) => pod)) return 0;
    return podsMade > 0 && podsMade < members.length ? (this.gatherUntil ??= now + GATHER_MS) - now : 0;
  }

  reconciled(status: ClaimStatus | undefined): void {
    const size = status?.members?.length ?? 0;
    if (size > LARGE_GANG) this.restUntil = performance.now() + size;
  }

  /** How many milliseconds to put off a write. Only one that does nothing but list started groups can wait. */
  writeDelay(claim: GpuClaim, status: ClaimStatus, mostMs: number): number {
    if (!status.started || !sameJson({ ...claim.status, started: status.started }, status)) return 0;
    this.started = { groups: status.started, storeAt: this.started?.storeAt ?? performance.now() + mostMs };
    return this.started.storeAt - performance.now();
  }

  written(): void {
    this.started = undefined;
  }

  /** The claim as it would be had no write been put off. */
  upToDate(claim: GpuClaim): GpuClaim {
    if (!this.started) return claim;
    const started = [...new Set([...this.started.groups, ...(claim.status?.started ?? [])])];
    return { ...claim, status: { ...claim.status, started } };
  }
}
