import type { ServiceDefinition } from "@remuda/core/service";
import { messaging } from "./messaging.ts";
import { settings, watcherSettings } from "./settings.ts";
import { Watcher } from "./watcher.ts";

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(watcherSettings, values).resolve(Watcher).register();
  },
};
