import type { ServiceDefinition } from "@remuda/core/service";
import { GarbageCollector } from "./collector.ts";
import { messaging } from "./messaging.ts";
import { gcSettings, settings } from "./settings.ts";

export { findOrphans } from "./orphans.ts";
export { findStuckPods } from "./stuck-pods.ts";
export { Sweeper } from "./sweeper.ts";
export { GarbageCollector };

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(gcSettings, values).resolve(GarbageCollector).register();
  },
};
