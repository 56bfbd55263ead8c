import type { Controller } from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import { InvalidSpec, isDeleting, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import type { TrainJobWatcher } from "../job/reconciler.ts";
import { outlineOf } from "../plan/outline.ts";
import { checkRuntime } from "../plan/runtime-checks.ts";
import { BY_RUNTIME, type RuntimeController, type RuntimeRegistry, runtimeKey } from "./registry.ts";

export const IN_USE = "trainer.kubeflow.org/resource-in-use";

/** Keeps the runtimes of one kind from being deleted while a job refers to them, and warns of those that cannot run. */
export class RuntimeReconciler implements TrainJobWatcher {
  constructor(
    private readonly runtimes: RuntimeController,
    private readonly registry: RuntimeRegistry,
    private readonly jobs: Controller<TrainJob>,
    private readonly recorder: Recorder,
  ) {
    runtimes.onChange((runtime) => runtime && this.protect(runtime));
    runtimes.onChange((runtime) => runtime && this.review(runtime));
  }

  /** Only a hint of where to look: the decision comes from the jobs that exist. */
  notifyTrainJobUpdate(before: TrainJob | undefined, after: TrainJob | undefined): void {
    if (before && after && this.registry.keyFor(before) === this.registry.keyFor(after)) return;
    for (const job of [before, after]) {
      const place = job && this.registry.locate(job);
      if (place?.runtimes === this.runtimes) this.runtimes.enqueue(place.ref);
    }
  }

  private async protect(runtime: TrainingRuntime): Promise<void> {
    const key = runtimeKey(this.runtimes, runtime.metadata);
    if (this.jobs.cache.getByIndex(BY_RUNTIME, key).length > 0) {
      if (!isDeleting(runtime)) await this.runtimes.setFinalizer(runtime, IN_USE, true);
    } else if (runtime.metadata.finalizers?.includes(IN_USE) && (await this.mayRelease(runtime, key))) {
      await this.runtimes.setFinalizer(runtime, IN_USE, false);
    }
  }

  private async mayRelease(runtime: TrainingRuntime, key: string): Promise<boolean> {
    const { namespace } = runtime.metadata;
    const served = this.jobs.controllers.options.namespaces ?? [];
    // An installation that serves other namespaces may be the one that holds a cluster's runtime.
    if (!isDeleting(runtime)) return namespace !== undefined || served.length === 0;

    // Releasing it now deletes it, so a live read must agree that no job is left.
    for (const scope of namespace || served.length === 0 ? [namespace] : served) {
      for await (const { items } of this.jobs.client.pages({ namespace: scope })) {
        if (!items.some((job) => this.registry.keyFor(job) === key)) continue;
        this.runtimes.enqueueAfter(runtime.metadata, 5000);
        return false;
      }
    }
    return true;
  }

  private review(runtime: TrainingRuntime): void {
    try {
      const fault = this.runtimes.cache.faultOf(runtime);
      if (fault) throw fault;
      checkRuntime(outlineOf(runtime));
    } catch (error) {
      if (!(error instanceof InvalidSpec)) throw error;
      this.recorder.warning(runtime, error.name, error.message);
    }
  }
}
