import { type ServiceDefinition, tokens } from "@remuda/core/service";
import { relatedPodsOnly } from "@remuda/core/workload";
import { GarbageCollector } from "./collector.ts";
import { messaging } from "./messaging.ts";
import { EventLogs } from "./records/event-logs.ts";
import { QueueViews } from "./records/queue-views.ts";
import { gcSettings, settings } from "./settings.ts";
import { SweepLimits } from "./sweep-limits.ts";
import { UsageRecorder } from "./usage/recorder.ts";

export { findOrphans } from "./orphans.ts";
export { findStuckPods } from "./stuck-pods.ts";
export { Sweeper } from "./sweeper.ts";
export { GarbageCollector };

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.resolve(tokens.factory).core.pod.transform(relatedPodsOnly);
    container.registerInstance(gcSettings, values).resolve(GarbageCollector).register();
    container.resolve(SweepLimits).register();
    container.resolve(EventLogs).register();
    container.resolve(UsageRecorder).register();
    container.resolve(QueueViews).register();
  },
};
