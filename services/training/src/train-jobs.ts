import {
  ClusterTrainingRuntime,
  ConfigMap,
  GpuClaim,
  GpuQueue,
  Job,
  type Kind,
  PersistentVolumeClaim,
  Pod,
  PriorityClass,
  Service,
  TrainingRuntime,
  TrainJob,
} from "@remuda/core/resources";
import { type DependencyContainer, tokens } from "@remuda/core/service";
import { Plans } from "./job/plans.ts";
import { TrainJobReconciler } from "./job/reconciler.ts";
import { RuntimeReconciler } from "./runtime/reconciler.ts";
import { RuntimeRegistry } from "./runtime/registry.ts";
import { Snapshots } from "./runtime/snapshots.ts";

const runtimeKinds = [TrainingRuntime, ClusterTrainingRuntime];

export const trainJobState: Kind[] = [
  TrainJob,
  ...runtimeKinds,
  Job,
  Pod,
  Service,
  PersistentVolumeClaim,
  PriorityClass,
  GpuClaim,
  GpuQueue,
];

/** The TrainJob reconciler, with a reconciler for each kind of runtime as its watchers. */
export function composeTrainJobs(container: DependencyContainer): void {
  const factory = container.resolve(tokens.factory);
  const recorder = container.resolve(tokens.recorder);
  const registry = new RuntimeRegistry(runtimeKinds.map((kind) => factory.for(kind)));
  const plans = new Plans(registry, new Snapshots(factory.kube.client(ConfigMap)));
  const reconciler = new TrainJobReconciler(factory, registry, plans, recorder);
  for (const runtimes of registry.all) {
    reconciler.addWatcher(new RuntimeReconciler(runtimes, registry, factory.training.trainJob, recorder));
  }
}
