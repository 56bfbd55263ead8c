import { type Controller, changed } from "@remuda/core/controller";
import type { Ref, TrainingRuntime, TrainJob } from "@remuda/core/resources";
import { hasEnded } from "../engine/ending.ts";
import { BY_RUNTIME, type RuntimeRegistry, runtimeKey } from "../runtime/registry.ts";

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
