import { type Condition, findCondition, isFinished, isTrue } from "@remuda/core/resources";
import type { Change, RunState } from "./run.ts";

export interface Ending {
  phase: "Succeeded" | "Failed";
  reason: string;
  message: string;
  /** When it ended, if that was before now. */
  since?: string | undefined;
}

/** The end that conditions tell of, whoever wrote them. A TrainJob is `Complete` where a JobSet is `Completed`. */
export function endingIn(conditions: readonly Condition[] | undefined): Ending | undefined {
  const type = ["Complete", "Completed", "Failed"].find((each) => isTrue(conditions, each));
  const condition = type && findCondition(conditions, type);
  if (!condition) return undefined;
  const { reason, message, lastTransitionTime } = condition;
  return { phase: type === "Failed" ? "Failed" : "Succeeded", reason, message, since: lastTransitionTime };
}

export function endingOf({ phase, reason = "", message = "", since }: Change): Ending | undefined {
  return phase === "Succeeded" || phase === "Failed" ? { phase, reason, message, since } : undefined;
}

export function hasEnded(state: RunState | undefined): boolean {
  return isFinished(state?.lifecycle) || endingIn(state?.conditions) !== undefined;
}
