import type { Controller } from "@remuda/core/controller";
import type { AITrainingJob } from "@remuda/core/resources";

/** Asks for a turn at `time`, in milliseconds since 1970, unless the turn that began `now` has dealt with it. */
export function wakeAt(jobs: Controller<AITrainingJob>, { metadata }: AITrainingJob, time: number, now: Date): void {
  if (time > now.getTime() && Number.isFinite(time)) jobs.enqueueAfter(metadata, time - Date.now());
}
