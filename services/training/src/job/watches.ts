import { type Controller, changed } from "@remuda/core/controller";
import { keyOf, type Pod, type Ref, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { isPodFinished, podProblem } from "@remuda/core/workload";
import { BY_RUNTIME, type RuntimeRegistry, runtimeKey } from "../runtime/registry.ts";
import { JOB_NAME } from "../template/names.ts";
import { lastCrash } from "./crashes.ts";
import { hasEnded } from "./status.ts";

/** The index of pods by the key of the TrainJob whose name they carry. */
export const BY_TRAIN_JOB = "trainjob";

/** A job may be waiting for its runtime to appear, or to be mended. */
export function watchRuntimes(trainJobs: Controller<TrainJob>, registry: RuntimeRegistry): void {
  trainJobs.cache.addIndexer(BY_RUNTIME, (job) => [registry.keyFor(job)]);
  for (const runtimes of registry.all) {
    const users = ({ metadata }: TrainingRuntime): Ref[] =>
      trainJobs.cache
        .getByIndex(BY_RUNTIME, runtimeKey(runtimes, metadata))
        .filter(({ status }) => !hasEnded(status))
        .map((job) => job.metadata);
    trainJobs.watches(
      runtimes,
      users,
      changed(({ metadata, spec }) => [metadata.labels, spec]),
    );
  }
}

/** Jobs do the counting. Pods matter only for what is wrong with them, and for when the old ones have stopped. */
export function watchPods(trainJobs: Controller<TrainJob>, pods: Controller<Pod>): void {
  const trainJobOf = ({ metadata: { namespace, labels } }: Pod): Ref[] =>
    labels?.[JOB_NAME] ? [{ namespace, name: labels[JOB_NAME] }] : [];
  pods.cache.addIndexer(BY_TRAIN_JOB, (pod) => trainJobOf(pod).map(keyOf));
  trainJobs.watches(
    pods,
    trainJobOf,
    changed((pod) => [podProblem(pod) ?? lastCrash(pod), isPodFinished(pod)]),
  );
}
