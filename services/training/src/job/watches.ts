import { type Controller, changed } from "@remuda/core/controller";
import { keyOf, type Pod, type Ref, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { isPodFinished, podProblem } from "@remuda/core/workload";
import { BY_RUNTIME, type RuntimeRegistry, runtimeKey } from "../runtime/registry.ts";
import { JOB_NAME } from "../template/names.ts";
import { lastCrash } from "./crashes.ts";
import { hasEnded } from "./status.ts";

/** The index of pods by the key of the TrainJob whose name they carry. */
export const BY_TRAIN_JOB = "trainjob";

/** Enqueues a runtime's unfinished jobs when it changes, as they may be waiting for it to appear or to be corrected. */
export function watchRuntimes(trainJobs: Controller<TrainJob>, registry: RuntimeRegistry): void {
  trainJobs.cache.addIndexer(BY_RUNTIME, (job) => [registry.keyFor(job)]);
  const runtimeChanged = changed<TrainingRuntime>(({ metadata, spec }) => [metadata.labels, spec]);
  for (const runtimes of registry.all) {
    const users = ({ metadata }: TrainingRuntime): Ref[] =>
      trainJobs.cache
        .getByIndex(BY_RUNTIME, runtimeKey(runtimes, metadata))
        .filter(({ status }) => !hasEnded(status))
        .map((job) => job.metadata);
    trainJobs.watches(runtimes, users, runtimeChanged);
  }
}

/** A Job's status counts its pods, so a pod's update enqueues its TrainJob only if the pod ends or its problem changes. */
export function watchPods(trainJobs: Controller<TrainJob>, pods: Controller<Pod>): void {
  const trainJobOf = ({ metadata: { namespace, labels } }: Pod): Ref[] =>
    labels?.[JOB_NAME] ? [{ namespace, name: labels[JOB_NAME] }] : [];
  pods.cache.addIndexer(BY_TRAIN_JOB, (pod) => trainJobOf(pod).map(keyOf));
  const healthChanged = changed<Pod>((pod) => [podProblem(pod) ?? lastCrash(pod), isPodFinished(pod)]);
  trainJobs.watches(pods, trainJobOf, healthChanged);
}
