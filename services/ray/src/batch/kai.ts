import { type BatchScheduler, copiedLabels } from "./scheduler.ts";

const QUEUE = "kai.scheduler/queue";

/** KAI makes the PodGroup itself, from the pods' owner. */
export const kai: BatchScheduler = {
  schedulerName: "kai-scheduler",
  takesSubmitter: false,
  marks: (cluster) => ({ labels: copiedLabels(cluster, { [QUEUE]: QUEUE }) }),
};
