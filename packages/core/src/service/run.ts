import type { z } from "zod";
import { hostService, type ServiceDefinition } from "./host.ts";
import { createLog } from "./log.ts";
import { BadSettings } from "./settings.ts";

const SHUTDOWN_MS = 5000;

/** Runs a service as this process, until SIGTERM or SIGINT. It exits with 2 for a bad setting and 1 for a crash. */
export async function runService<Shape extends z.ZodRawShape>(definition: ServiceDefinition<Shape>): Promise<never> {
  const log = createLog(definition.messaging.service, "info");
  const crash = (error: unknown): never => {
    if (error instanceof BadSettings) log.error({}, error.message);
    else log.error({ err: error, stack: error instanceof Error ? error.stack : undefined }, "crashed");
    return process.exit(error instanceof BadSettings ? 2 : 1);
  };
  process.on("uncaughtException", crash);

  const running = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => {
      log.info({ signal }, "stopping");
      running.abort();
      setTimeout(() => process.exit(0), SHUTDOWN_MS);
    });
  }
  await hostService(definition, process.env, running.signal).catch(crash);
  return process.exit(0);
}
