import type { Controller } from "@remuda/core/controller";
import type { GpuClaim } from "@remuda/core/resources";
import { isMinorChange, STEADY_MS, type WaitReason, withWaitReason } from "../claims/wait-reason.ts";
import type { Backlog, Line } from "../scheduler/backlog.ts";
import type { CycleResult } from "../scheduler/cycle.ts";
import type { Explanation } from "../scheduler/reasons.ts";

/** Why each claim waits, as the last cycle found. The claims' own reconciles write that, and no cycle waits for them. */
export class WaitReasons {
  /** By UID, for the claims that cycles are given. */
  private own = new Map<string, WaitReason>();
  /** For the rest of each line: the latest reason, and the last for which its claims were woken. */
  private readonly shared = new Map<Line, { latest: WaitReason; told: WaitReason | undefined }>();

  constructor(
    private readonly claims: Controller<GpuClaim>,
    private readonly backlog: Backlog,
  ) {}

  of(claim: GpuClaim): WaitReason | undefined {
    const line = this.backlog.isLeftOut(claim) ? this.backlog.lineOf(claim) : undefined;
    return line ? this.shared.get(line)?.latest : this.own.get(claim.metadata.uid);
  }

  /** Wakes only the claims whose status should change. */
  update({ workloads, explanations }: CycleResult, now: number): void {
    const before = this.own;
    this.own = new Map();
    for (const { uid, claim } of workloads) {
      const [old, fresh] = [before.get(uid), explanations.get(uid)];
      const reason = isSame(old, fresh) ? old : fresh && { ...fresh, since: now };
      if (reason) this.own.set(uid, reason);
      if (reason !== old) this.wakeIfOutdated(claim, reason, now);
    }
  }

  /** The same for the claims that were left out. Gives when a reason that is too new to tell them no longer is. */
  updateLines(explanations: ReadonlyMap<Line, Explanation>, now: number): number {
    for (const line of this.shared.keys()) if (!line.cutAfter || line.claims.length === 0) this.shared.delete(line);
    let askAt = Infinity;
    for (const [line, fresh] of explanations) {
      const before = this.shared.get(line);
      const latest = before && isSame(before.latest, fresh) ? before.latest : { ...fresh, since: now };
      const steadyAt = latest.since <= now && isMinorChange(before?.told, latest) ? latest.since + STEADY_MS : now;
      const told = steadyAt <= now ? latest : before?.told;
      this.shared.set(line, { latest, told });
      if (told !== before?.told)
        for (const claim of line.claims.slice(line.front.length)) this.wakeIfOutdated(claim, latest, now);
      if (told !== latest) askAt = Math.min(askAt, steadyAt);
    }
    return askAt;
  }

  private wakeIfOutdated(claim: GpuClaim, reason: WaitReason | undefined, now: number): void {
    const { status, askAt } = withWaitReason(claim.status, reason, new Date(now));
    if (status !== claim.status) this.claims.enqueue(claim.metadata);
    else if (askAt) this.claims.enqueueAfter(claim.metadata, askAt - now);
  }
}

function isSame(a: Explanation | undefined, b: Explanation | undefined): boolean {
  return a?.message === b?.message && a?.queue === b?.queue && a?.gpus === b?.gpus;
}
