import { runService } from "@remuda/core/service";
import { Claims } from "./claims/controller.ts";
import { Delivery } from "./delivery/delivery.ts";
import { Inventory } from "./inventory/controller.ts";
import { Devices } from "./ledger/devices.ts";
import { Fleet } from "./ledger/fleet.ts";
import { Quotas } from "./ledger/quotas.ts";
import { Sweep } from "./ledger/sweep.ts";
import { messaging } from "./messaging.ts";
import { Observers } from "./observers.ts";
import { Scheduler } from "./scheduling/scheduler.ts";
import { settings, settingsToken } from "./settings.ts";
import { LonePods } from "./webhook/lone-pods.ts";
import { Webhook } from "./webhook/webhook.ts";

await runService({
  messaging,
  settings,
  compose(container, own) {
    container
      .registerInstance(settingsToken, own)
      .registerSingleton(Fleet)
      .registerSingleton(Devices)
      .registerSingleton(Sweep)
      .registerSingleton(Quotas)
      .registerSingleton(Scheduler)
      .registerSingleton(Delivery);
    container.resolve(Inventory).register();
    container.resolve(Scheduler).register();
    container.resolve(Claims).register();
    container.resolve(Delivery).register();
    container.resolve(Observers).register();
    container.resolve(LonePods).register();
    if (own.GPU_WEBHOOK) container.resolve(Webhook).register(own.GPU_WEBHOOK);
  },
});
