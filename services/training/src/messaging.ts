import type { Messaging } from "@remuda/core/events";
import {
  AITrainingJob,
  ClusterTrainingRuntime,
  GpuClaim,
  GpuQueue,
  Job,
  JobSet,
  Node,
  PersistentVolumeClaim,
  Pod,
  PriorityClass,
  Service,
  TrainingRuntime,
  TrainJob,
} from "@remuda/core/resources";

export const messaging: Messaging = {
  service: "training",
  consumesState: [
    TrainJob,
    JobSet,
    TrainingRuntime,
    ClusterTrainingRuntime,
    AITrainingJob,
    Job,
    Pod,
    Node,
    Service,
    PersistentVolumeClaim,
    PriorityClass,
    GpuClaim,
    GpuQueue,
  ],
};
