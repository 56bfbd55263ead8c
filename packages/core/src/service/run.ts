import type { z } from "zod";
import { hostService, type ServiceDefinition } from "./host.ts";
import { hostTogether } from "./host-together.ts";
import { createLog } from "./log.ts";
import { BadSettings } from "./settings.ts";

const SHUTDOWN_MS = 5000;

/** Runs a service as this process, until SIGTERM or SIGINT. It exits with 2 for a bad setting and 1 for a crash. */
export function runService<Shape extends z.ZodRawShape>(definition: ServiceDefinition<Shape>): Promise<never> {
  return runAsProcess(definition.messaging.service, (signal) => hostService(definition, process.env, signal));
}

/** The same for several services, which `hostTogether` runs. */
export function runServices(definitions: readonly ServiceDefinition<z.ZodRawShape>[]): Promise<never> {
  return runAsProcess("serve", (signal) => hostTogether(definitions, process.env, signal));
}

async function runAsProcess(name: string, host: (signal: AbortSignal) => Promise<void>): Promise<never> {
  const log = createLog(name, "info");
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
  await host(running.signal).catch(crash);
  return process.exit(0);
}
