import { type GpuClaim, hashJson, oncePerObject } from "@remuda/core/resources";
import type { CycleResult } from "./cycle.ts";
import type { Explanation } from "./reasons.ts";
import type { Snapshot } from "./snapshot.ts";
import { hasPast, seniorityOf } from "./workload-info.ts";

/** How many claims of a line a cycle is given at the least. */
export const SHORTEST_FRONT = 8;

/** Waiting claims that differ only in their names, their ages and their pods' labels, as those of a sweep do. */
export interface Line {
  /** The oldest first. */
  readonly claims: GpuClaim[];
  /** How many of them the next cycle is given. */
  frontSize: number;
  /** Those that the last cycle was given. */
  front: readonly GpuClaim[];
  /** The UID of the last of those, if any were left out. */
  cutAfter: string | undefined;
}

const lineKeyOf = oncePerObject((claim: GpuClaim): string => {
  if (hasPast(claim)) return "";
  const { terms, partial, problem, workload, groups } = claim.spec;
  const unlabelled = groups.map((group) => ({ ...group, labels: undefined }));
  return hashJson([claim.metadata.namespace, terms, partial, problem, workload?.kind, unlabelled], 20);
});

/**
 * Keeps a cycle's cost independent of how many claims wait. Claims that are alike are admitted oldest first, and what
 * keeps one out keeps out the later ones, so a cycle needs only the front of each line. A cycle that gets to the end
 * of a front stops there, and the next is given a longer one. So the decisions are those that all claims would give.
 */
export class Backlog {
  private readonly lines = new Map<string, Line>();
  private readonly others = new Set<GpuClaim>();

  update(before: GpuClaim | undefined, after: GpuClaim | undefined): void {
    if (after) this.add(after);
    if (before) this.remove(before);
  }

  lineOf(claim: GpuClaim): Line | undefined {
    return this.lines.get(lineKeyOf(claim));
  }

  /** Whether a claim is in a line, behind the front that the last cycle was given. */
  isLeftOut(claim: GpuClaim): boolean {
    const line = this.lineOf(claim);
    return line?.cutAfter !== undefined && !line.front.some(({ metadata }) => metadata.uid === claim.metadata.uid);
  }

  /** The claims for the next cycle. */
  take(): Pick<Snapshot, "claims" | "behind"> {
    const claims = [...this.others];
    const behind = new Map<string, number>();
    for (const line of this.lines.values()) {
      line.front = line.claims.slice(0, line.frontSize);
      for (const claim of line.front) claims.push(claim);
      const leftOut = line.claims.length - line.front.length;
      line.cutAfter = leftOut > 0 ? line.front.at(-1)?.metadata.uid : undefined;
      if (line.cutAfter) behind.set(line.cutAfter, leftOut);
    }
    return { claims, behind };
  }

  /** Sizes the fronts by what that cycle needed. Gives why the claims that were left out of each line wait. */
  learn({ answeredAlike, ranOutAt, explanations }: CycleResult): Map<Line, Explanation> {
    const reasons = new Map<Line, Explanation>();
    for (const line of this.lines.values()) {
      const last = line.front.at(-1)?.metadata.uid ?? "";
      if (ranOutAt.has(last)) line.frontSize *= 4;
      if (!answeredAlike.has(last)) continue;
      const tried = line.front.filter(({ metadata }) => !answeredAlike.has(metadata.uid));
      line.frontSize = Math.max(2 * tried.length, SHORTEST_FRONT);
      const explanation = explanations.get(last);
      if (line.cutAfter && explanation) reasons.set(line, explanation);
    }
    return reasons;
  }

  private add(claim: GpuClaim): void {
    const key = lineKeyOf(claim);
    if (!key) return void this.others.add(claim);
    const line = this.lines.get(key) ?? { claims: [], frontSize: SHORTEST_FRONT, front: [], cutAfter: undefined };
    this.lines.set(key, line);
    line.claims.splice(placeOf(claim, line), 0, claim);
  }

  private remove(claim: GpuClaim): void {
    const line = this.lineOf(claim);
    if (!line) return void this.others.delete(claim);
    line.claims.splice(line.claims.indexOf(claim, placeOf(claim, line)), 1);
    if (line.claims.length === 0) this.lines.delete(lineKeyOf(claim));
  }
}

/** The index of the first claim of a line that is no older than this one. */
function placeOf(claim: GpuClaim, { claims }: Line): number {
  const seniority = seniorityOf(claim);
  let [low, high] = [0, claims.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (seniorityOf(claims[middle] ?? claim) < seniority) low = middle + 1;
    else high = middle;
  }
  return low;
}
