import type { ServiceDefinition } from "@remuda/core/service";
import { ClaimReconciler } from "./controllers/claims.ts";
import { Delivery } from "./controllers/delivery.ts";
import { DeviceReconciler } from "./controllers/devices.ts";
import { Reporting } from "./controllers/reporting.ts";
import { Scheduler } from "./controllers/scheduler.ts";
import { BarePods } from "./controllers/webhook/bare-pods.ts";
import { Webhook } from "./controllers/webhook/webhook.ts";
import { DeviceWriter } from "./ledger/device-writer.ts";
import { NodeCache } from "./ledger/node-cache.ts";
import { QueueWriter } from "./ledger/queue-writer.ts";
import { Sweep } from "./ledger/sweep.ts";
import { messaging } from "./messaging.ts";
import { settings, settingsToken } from "./settings.ts";

export { DeviceReconciler };

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(settingsToken, values);
    container.registerSingleton(NodeCache).registerSingleton(DeviceWriter).registerSingleton(QueueWriter);
    container.registerSingleton(Sweep).registerSingleton(Scheduler).registerSingleton(Delivery);
    container.resolve(DeviceReconciler).register();
    container.resolve(Scheduler).register();
    container.resolve(ClaimReconciler).register();
    container.resolve(Delivery).register();
    container.resolve(Reporting).register();
    container.resolve(BarePods).register();
    if (values.GPU_WEBHOOK) container.resolve(Webhook).register(values.GPU_WEBHOOK);
  },
};
