import { ClusterTrainingRuntime, TrainingRuntime } from "./runtime.ts";
import { TrainJob } from "./train-job.ts";

export * from "./job-set.ts";
export * from "./runtime.ts";
export * from "./train-job.ts";

export const trainingKinds = {
  trainJob: TrainJob,
  trainingRuntime: TrainingRuntime,
  clusterTrainingRuntime: ClusterTrainingRuntime,
};
