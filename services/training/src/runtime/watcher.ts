import type { TrainJob } from "@remuda/core/resources";

/** Hears of every change to a TrainJob. `before` is undefined for a new one and `after` for one that is gone. */
export interface TrainJobWatcher {
  /** It must not block or throw. */
  notifyTrainJobUpdate(before: TrainJob | undefined, after: TrainJob | undefined): void;
}
