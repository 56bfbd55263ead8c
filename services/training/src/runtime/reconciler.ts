import type { Controller, Factory } from "@remuda/core/controller";
import {
  ClusterTrainingRuntime,
  isDeleting,
  type Kind,
  orInvalid,
  TrainingRuntime,
  type TrainJob,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { checkRuntime } from "../plan/runtime-checks.ts";
import { outlineOf } from "../template/outline.ts";
import { BY_RUNTIME, type RuntimeController, RuntimeRegistry, runtimeKey } from "./registry.ts";

export const IN_USE = "trainer.kubeflow.org/resource-in-use";

/** Hears of every change to a TrainJob. `before` is undefined for a new one and `after` for one that is gone. */
export interface TrainJobWatcher {
  /** It must not block or throw. */
  notifyTrainJobUpdate(before: TrainJob | undefined, after: TrainJob | undefined): void;
}

/** Keeps the runtimes of one kind from being deleted while a job refers to them, and warns of those that cannot run. */
abstract class RuntimeReconciler implements TrainJobWatcher {
  private readonly runtimes: RuntimeController;
  private readonly jobs: Controller<TrainJob>;

  constructor(
    kind: Kind<TrainingRuntime>,
    private readonly factory: Factory,
    private readonly registry: RuntimeRegistry,
  ) {
    this.runtimes = factory.for(kind);
    this.jobs = factory.training.trainJob;
  }

  register(): void {
    this.runtimes.onChange((runtime) => runtime && this.syncFinalizer(runtime));
    this.runtimes.onChange((runtime) => runtime && this.warnIfInvalid(runtime));
  }

  /** Enqueues the runtime that a job starts or stops referring to. Its reconcile then counts the jobs that exist. */
  notifyTrainJobUpdate(before: TrainJob | undefined, after: TrainJob | undefined): void {
    if (before && after && this.registry.keyFor(before) === this.registry.keyFor(after)) return;
    for (const job of [before, after]) {
      const place = job && this.registry.locate(job);
      if (place?.runtimes === this.runtimes) this.runtimes.enqueue(place.ref);
    }
  }

  private async syncFinalizer(runtime: TrainingRuntime): Promise<void> {
    const key = runtimeKey(this.runtimes, runtime.metadata);
    if (this.jobs.cache.getByIndex(BY_RUNTIME, key).length > 0) {
      if (!isDeleting(runtime)) await this.runtimes.setFinalizer(runtime, IN_USE, true);
    } else if (runtime.metadata.finalizers?.includes(IN_USE) && (await this.mayRelease(runtime, key))) {
      await this.runtimes.setFinalizer(runtime, IN_USE, false);
    }
  }

  private async mayRelease(runtime: TrainingRuntime, key: string): Promise<boolean> {
    const { namespace } = runtime.metadata;
    const served = this.factory.options.namespaces ?? [];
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

  private warnIfInvalid(runtime: TrainingRuntime): void {
    const invalid = this.runtimes.cache.schemaProblemOf(runtime) ?? orInvalid(() => checkRuntime(outlineOf(runtime)));
    if (invalid) this.factory.recorder.warning(runtime, invalid.name, invalid.message);
  }
}

@injectable()
export class TrainingRuntimeReconciler extends RuntimeReconciler {
  constructor(@inject(tokens.factory) factory: Factory, @inject(RuntimeRegistry) registry: RuntimeRegistry) {
    super(TrainingRuntime, factory, registry);
  }
}

@injectable()
export class ClusterTrainingRuntimeReconciler extends RuntimeReconciler {
  constructor(@inject(tokens.factory) factory: Factory, @inject(RuntimeRegistry) registry: RuntimeRegistry) {
    super(ClusterTrainingRuntime, factory, registry);
  }
}
