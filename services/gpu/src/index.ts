import { type ServiceDefinition, tokens } from "@remuda/core/service";
import { Autoscalers } from "./controllers/autoscalers.ts";
import { ClaimReconciler } from "./controllers/claims.ts";
import { Delivery } from "./controllers/delivery.ts";
import { DeviceReconciler } from "./controllers/devices.ts";
import { Exporters } from "./controllers/exporters.ts";
import { NodeShields } from "./controllers/node-shields.ts";
import { PlainWorkloads } from "./controllers/plain-workloads.ts";
import { Quarantine } from "./controllers/quarantine.ts";
import { Reporting } from "./controllers/reporting.ts";
import { Scheduler } from "./controllers/scheduler.ts";
import { Snapshots } from "./controllers/snapshots.ts";
import { Tombstones } from "./controllers/tombstones.ts";
import { Utilization } from "./controllers/utilization.ts";
import { Webhook } from "./controllers/webhook/webhook.ts";
import { ClaimCache } from "./ledger/claim-cache.ts";
import { Ledger } from "./ledger/ledger.ts";
import { NodeCache } from "./ledger/node-cache.ts";
import { trimIfUnrelated } from "./ledger/unrelated-pods.ts";
import { messaging } from "./messaging.ts";
import { settings, settingsToken } from "./settings.ts";

export { DeviceReconciler };

export const service: ServiceDefinition<typeof settings> = {
  messaging,
  settings,
  compose(container, values) {
    container.registerInstance(settingsToken, values);
    container.resolve(tokens.factory).core.pod.transform(trimIfUnrelated);
    container.registerSingleton(ClaimCache).registerSingleton(NodeCache).registerSingleton(Ledger);
    container.registerSingleton(Snapshots).registerSingleton(Scheduler).registerSingleton(Delivery);
    container.registerSingleton(Autoscalers).registerSingleton(Exporters).registerSingleton(Utilization);
    container.resolve(Exporters).register();
    container.resolve(Utilization).register();
    container.resolve(Quarantine).register();
    container.resolve(DeviceReconciler).register();
    container.resolve(Autoscalers).register();
    container.resolve(NodeShields).register();
    container.resolve(Scheduler).register();
    container.resolve(ClaimReconciler).register();
    container.resolve(Tombstones).register();
    container.resolve(Delivery).register();
    container.resolve(Reporting).register();
    container.resolve(PlainWorkloads).register();
    if (values.GPU_WEBHOOK) container.resolve(Webhook).register(values.GPU_WEBHOOK);
  },
};
