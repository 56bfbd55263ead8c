import { runService } from "@remuda/core/service";
import { messaging } from "./messaging.ts";
import { settings } from "./settings.ts";

await runService({ messaging, settings, compose: () => undefined });
