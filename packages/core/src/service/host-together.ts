import { AggregatorRegistry, Registry } from "prom-client";
import type { z } from "zod";
import { scoped } from "../kube/index.ts";
import { Readiness, serveHealth } from "./health.ts";
import { hostService, type PreparedService, prepareService, type ServiceDefinition } from "./host.ts";
import { withProcessMetrics } from "./metrics.ts";
import { BadSettings, commonSettings, readSettings } from "./settings.ts";

/**
 * Runs services inside this process, behind one `HTTP_PORT`. Each keeps its own Lease, connections and caches, so it can
 * take over from a process of its own, and hand back. A variable such as `RAY__NATS_USER` is a setting of that service
 * alone. If one service fails, all stop, and it rejects as `hostService` does.
 */
export async function hostTogether(
  definitions: readonly ServiceDefinition<z.ZodRawShape>[],
  environment: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<void> {
  const [only, ...others] = definitions;
  if (only && others.length === 0) return hostService(only, environmentOf(only.messaging.service, environment), signal);

  const services = definitions.map((definition) => {
    const name = definition.messaging.service;
    try {
      return prepareService(definition, environmentOf(name, environment));
    } catch (error) {
      throw naming(name, error);
    }
  });
  const readiness = new Readiness();
  for (const service of services)
    readiness.add(() => service.readiness.waitingFor.map((what) => `${what} in ${service.name}`));
  const { HTTP_HOST, HTTP_PORT } = commonSettings;
  const address = readSettings({ HTTP_HOST, HTTP_PORT }, environment);
  const server = await serveHealth(address, readiness, mergedMetrics(services));
  for (const { log } of services) log.info({ address: server.address() }, "started");

  const errors: unknown[] = [];
  await scoped(signal, (running, stop) =>
    Promise.all(
      services.map(async (service) => {
        await service.run(running).catch((error: unknown) => errors.push(naming(service.name, error)));
        stop();
      }),
    ),
  );
  server.close().closeAllConnections();
  if (errors.length > 0) throw errors[0];
}

function environmentOf(service: string, environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const prefix = `${service.toUpperCase()}__`;
  const own = Object.entries(environment).filter(([name]) => name.startsWith(prefix));
  return { ...environment, ...Object.fromEntries(own.map(([name, value]) => [name.slice(prefix.length), value])) };
}

function naming(service: string, error: unknown): unknown {
  return error instanceof BadSettings ? new BadSettings(`${error.message} (in the ${service} service)`) : error;
}

/** Every service's metrics, told apart by the label `component`, and those of the process once. */
function mergedMetrics(services: readonly PreparedService[]): Pick<Registry, "metrics" | "contentType"> {
  for (const { name, registry } of services) registry.setDefaultLabels({ component: name });
  const ofProcess = withProcessMetrics(new Registry());
  return {
    contentType: ofProcess.contentType,
    async metrics(): Promise<string> {
      const all = await Promise.all(services.map(({ registry }) => registry.getMetricsAsJSON()));
      return Registry.merge([ofProcess, AggregatorRegistry.aggregate(all)]).metrics();
    },
  };
}
