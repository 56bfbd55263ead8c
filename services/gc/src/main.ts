import { runService } from "@remuda/core/service";
import { Collector } from "./collector.ts";
import { messaging } from "./messaging.ts";
import { gcSettings, settings } from "./settings.ts";

await runService({
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(gcSettings, values).resolve(Collector).register();
  },
});
