import { type Controller, changed } from "@remuda/core/controller";
import { keyOf, type Pod, type Ref, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { isPodFinished, podProblem } from "@remuda/core/workload";
import { JOB_NAME } from "../plan/names.ts";
import { BY_RUNTIME, type RuntimeRegistry, runtimeKey } from "../runtime/registry.ts";
import { lastCrash } from "./crashes.ts";
import { hasEnded } from "./status.ts";

/** The index of pods by the key of the TrainJob whose name they carry. */
export const BY_TRAIN_JOB = "trainjob";

/** A job may be waiting for its runtime to appear, or to be mended. */
export function wakeForRuntimes(trainJobs: Controller<TrainJob>, registry: RuntimeRegistry): void {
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
export function wakeForPods(trainJobs: Controller<TrainJob>, pods: Controller<Pod>): void {
  const trainJobOf = ({ metadata: { namespace, labels } }: Pod): Ref[] =>
    labels?.[JOB_NAME] ? [{ namespace, name: labels[JOB_NAME] }] : [];
  pods.cache.addIndexer(BY_TRAIN_JOB, (pod) => trainJobOf(pod).map(keyOf));
  trainJobs.watches(
    pods,
    trainJobOf,
    changed((pod) => [podProblem(pod) ?? lastCrash(pod), isPodFinished(pod)]),
  );
}

/** At a time in milliseconds since the epoch, if there is one. */
export function wakeAt(trainJobs: Controller<TrainJob>, { metadata }: TrainJob, time: number | undefined): void {
  if (time !== undefined && Number.isFinite(time)) trainJobs.enqueueAfter(metadata, time - Date.now());
}

/** For what no watch tells of. The longer it has lasted, the less often it is looked at. */
export function lookAgain(trainJobs: Controller<TrainJob>, { metadata }: TrainJob, since: string | undefined): void {
  const lasted = since ? Date.now() - Date.parse(since) : 0;
  trainJobs.enqueueAfter(metadata, Math.min(Math.max(lasted / 4, 1000), 30_000));
}
