import { type DependencyContainer, type ServiceDefinition, tokens } from "@remuda/core/service";
import { relatedPodsOnly } from "@remuda/core/workload";
import { Nodes } from "./elastic/nodes.ts";
import { AITrainingJobReconciler } from "./elastic/reconciler.ts";
import { Plans } from "./job/plans.ts";
import { TrainJobReconciler } from "./job/reconciler.ts";
import { JobSetReconciler } from "./jobset/reconciler.ts";
import { messaging } from "./messaging.ts";
import { ProgressServer } from "./progress/server.ts";
import { ClusterTrainingRuntimeReconciler, TrainingRuntimeReconciler } from "./runtime/reconciler.ts";
import { RuntimeRegistry } from "./runtime/registry.ts";
import { elasticSettingsToken, progressEndpointToken, settings } from "./settings.ts";

export { replicaLabels, replicaName } from "./elastic/names.ts";
export { filterByRole, slicesByIndex } from "./elastic/slots.ts";
export type { TrainJobWatcher } from "./runtime/reconciler.ts";
export { AITrainingJobReconciler, ClusterTrainingRuntimeReconciler, TrainingRuntimeReconciler, TrainJobReconciler };

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.resolve(tokens.factory).core.pod.transform(relatedPodsOnly);
    const endpoint = container.resolve(ProgressServer).start(values);
    if (endpoint) container.registerInstance(progressEndpointToken, endpoint);
    setupControllers(container);
    container.resolve(JobSetReconciler).register();
    container.registerInstance(elasticSettingsToken, values).registerSingleton(Nodes);
    container.resolve(AITrainingJobReconciler).register();
  },
};

/** Registers the TrainJob reconciler, with the reconciler of each kind of runtime as its watchers. */
export function setupControllers(container: DependencyContainer): void {
  container.registerSingleton(RuntimeRegistry).registerSingleton(Plans);
  const runtimes = [container.resolve(TrainingRuntimeReconciler), container.resolve(ClusterTrainingRuntimeReconciler)];
  for (const reconciler of runtimes) reconciler.register();
  container
    .resolve(TrainJobReconciler)
    .withWatchers(...runtimes)
    .register();
}
