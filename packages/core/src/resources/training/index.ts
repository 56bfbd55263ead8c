import { JobSet } from "./job-set.ts";
import { ClusterTrainingRuntime, TrainingRuntime } from "./runtime.ts";
import { TrainJob } from "./train-job.ts";

export * from "./job-set.ts";
export * from "./job-set-spec.ts";
export type { JobCounts, RunStatus } from "./run-status.ts";
export * from "./runtime.ts";
export * from "./train-job.ts";

export const trainingKinds = {
  trainJob: TrainJob,
  jobSet: JobSet,
  trainingRuntime: TrainingRuntime,
  clusterTrainingRuntime: ClusterTrainingRuntime,
};
