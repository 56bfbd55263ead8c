import { type DependencyContainer, type ServiceDefinition, tokens } from "@remuda/core/service";
import { relatedPodsOnly } from "@remuda/core/workload";
import { DesiredClusters } from "./cluster/desired.ts";
import { Heads } from "./cluster/heads.ts";
import { OpenShift } from "./cluster/live/openshift.ts";
import { RayClusterReconciler } from "./cluster/reconciler.ts";
import { RedisCleanup } from "./cluster/redis-cleanup.ts";
import { RedisUsers } from "./cluster/redis-users.ts";
import { RayCronJobReconciler } from "./cron/reconciler.ts";
import { ClusterActivity } from "./dashboard/activity.ts";
import { Dashboards } from "./dashboard/dashboards.ts";
import { RayJobReconciler } from "./job/reconciler.ts";
import { messaging } from "./messaging.ts";
import { registerMetrics } from "./metrics.ts";
import { ServeObserver } from "./serve/observer.ts";
import { RayServiceReconciler } from "./serve/reconciler.ts";
import { raySettings, settings } from "./settings.ts";

export { RayClusterReconciler, RayCronJobReconciler, RayJobReconciler, RayServiceReconciler };

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(raySettings, values);
    container.resolve(tokens.factory).core.pod.transform(relatedPodsOnly);
    registerControllers(container);
    container.resolve(ClusterActivity).register();
    registerMetrics(container.resolve(tokens.factory), container.resolve(tokens.metrics));
  },
};

export function registerControllers(container: DependencyContainer): void {
  container
    .registerSingleton(DesiredClusters)
    .registerSingleton(Heads)
    .registerSingleton(Dashboards)
    .registerSingleton(RedisUsers)
    .registerSingleton(OpenShift)
    .registerSingleton(ServeObserver);
  // Handlers run in this order, and the Redis finalizer must be on a cluster before its pods are created.
  container.resolve(RedisCleanup).register();
  container.resolve(RayClusterReconciler).register();
  container.resolve(RayJobReconciler).register();
  container.resolve(RayServiceReconciler).register();
  container.resolve(RayCronJobReconciler).register();
}
