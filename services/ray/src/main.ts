import { runService, tokens } from "@remuda/core/service";
import { Blueprints } from "./cluster/blueprint.ts";
import { ClusterController } from "./cluster/controller.ts";
import { Heads } from "./cluster/heads.ts";
import { RedisCleanup } from "./cluster/redis-cleanup.ts";
import { Dashboards } from "./dashboard/dashboards.ts";
import { JobController } from "./job/controller.ts";
import { messaging } from "./messaging.ts";
import { registerMetrics } from "./metrics.ts";
import { ServeController } from "./serve/controller.ts";
import { raySettings, settings } from "./settings.ts";

await runService({
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(raySettings, values);
    container.registerSingleton(Blueprints).registerSingleton(Heads).registerSingleton(Dashboards);
    container.resolve(RedisCleanup).register();
    container.resolve(ClusterController).register();
    container.resolve(JobController).register();
    container.resolve(ServeController).register();
    registerMetrics(container.resolve(tokens.factory), container.resolve(tokens.metrics));
  },
});
