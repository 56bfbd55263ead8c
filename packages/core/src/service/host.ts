import { addAccelerators } from "../workload/accelerators.ts";
import "./tokens.ts";
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { container as root } from "tsyringe";
import type { z } from "zod";
import { createFactory, mirrorFeed } from "../controller/index.ts";
import { answer, type Bus, type Messaging, statusQuestion } from "../events/index.ts";
import { Election, Kube, type Log, scoped } from "../kube/index.ts";
import { messageOf } from "../resources/index.ts";
import { type Buses, connectBuses } from "./buses.ts";
import { Readiness, serveHealth } from "./health.ts";
import { createLog } from "./log.ts";
import { type Registry, ServiceMetrics, withProcessMetrics } from "./metrics.ts";
import { BadSettings, type CommonSettings, commonSettings, readSettings, type SettingsOf } from "./settings.ts";
import { type DependencyContainer, tokens } from "./tokens.ts";

export interface ServiceDefinition<Shape extends z.ZodRawShape> {
  messaging: Messaging;
  /** The service's own settings, beside the common ones. */
  settings: Shape;
  /** The composition root. It registers handlers and runnables; nothing runs until it returns. */
  compose(container: DependencyContainer, settings: SettingsOf<Shape>): void;
}

/** A service whose settings have been read. Nothing is open until it runs. */
export interface PreparedService {
  name: string;
  settings: CommonSettings;
  log: Log;
  readiness: Readiness;
  registry: Registry;
  /** Runs it until the signal aborts, and then closes all that it opened. */
  run(signal: AbortSignal): Promise<void>;
}

/**
 * Runs a service inside this process until the signal aborts, and then closes all that it opened. A program may host
 * several, each with its own `HTTP_PORT`. It rejects with `BadSettings`, or if NATS closes the connection for good.
 */
export async function hostService<Shape extends z.ZodRawShape>(
  definition: ServiceDefinition<Shape>,
  environment: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<void> {
  const service = prepareService(definition, environment);
  const server = await serveHealth(service.settings, service.readiness, withProcessMetrics(service.registry));
  service.log.info({ address: server.address() }, "started");
  await service.run(signal).finally(() => server.close().closeAllConnections());
}

/** Throws `BadSettings` for a setting that is wrong. */
export function prepareService<Shape extends z.ZodRawShape>(
  definition: ServiceDefinition<Shape>,
  environment: NodeJS.ProcessEnv,
): PreparedService {
  const { messaging } = definition;
  const own = readSettings(definition.settings, environment);
  const settings = readSettings(commonSettings, environment);
  const name = `remuda-${messaging.service}`;
  const log = createLog(messaging.service, settings.LOG_LEVEL);
  const metrics = new ServiceMetrics();
  const readiness = new Readiness();
  const kube = connectKube(settings, name, metrics);

  let buses: Buses | undefined;
  readiness.add(() => (buses && isConnected(buses) ? [] : ["NATS"]));

  async function serve(buses: Buses, running: AbortSignal): Promise<void> {
    const election = new Election(kube, {
      lease: { namespace: settings.POD_NAMESPACE, name },
      identity: `${hostname()}_${randomUUID()}`,
      seconds: settings.LEASE_SECONDS,
      fit: () => isConnected(buses),
      log,
    });
    // The caches come from NATS, so only the Lease shows whether the API server accepts this service.
    readiness.add(() => (election.obstacle ? [`the use of its Lease (${election.obstacle})`] : []));
    const factory = createFactory({
      kube: kube.fenced(election.fence).observed((method) => method !== "GET" && metrics.writes.inc()),
      feed: mirrorFeed(buses.state, ({ kind }, seconds) => metrics.lag.set({ kind }, seconds)),
      kinds: messaging.consumesState ?? [],
      namespaces: settings.NAMESPACES,
      registry: metrics.registry,
      log,
    });
    readiness.add(() => factory.unsynced.map((plural) => `the mirror of ${plural}`));

    addAccelerators(settings.ACCELERATORS);
    const container = root
      .createChildContainer()
      .registerInstance(tokens.settings, settings)
      .registerInstance(tokens.log, log)
      .registerInstance(tokens.metrics, metrics.registry)
      .registerInstance(tokens.readiness, readiness)
      .registerInstance(tokens.kube, factory.kube)
      .registerInstance(tokens.factory, factory)
      .registerInstance(tokens.recorder, factory.recorder)
      .registerInstance(tokens.stateBus, buses.state)
      .registerInstance(tokens.eventsBus, buses.events)
      .registerInstance(tokens.signal, running)
      .registerInstance(tokens.fence, election.fence);
    definition.compose(container, own);

    const status = (): { ready: boolean; waitingFor: string[] } => {
      const { waitingFor } = readiness;
      return { ready: factory.active && waitingFor.length === 0, waitingFor };
    };
    const lead = async (term: AbortSignal): Promise<void> => {
      metrics.leader.set(1);
      await Promise.all([factory.lead(term), answer(buses.events, statusQuestion(messaging.service), term, status)]);
      metrics.leader.set(0);
    };
    const working = Promise.all([factory.fill(running), election.run(running, lead)]);
    await Promise.race([working, failOnClose(buses.state), failOnClose(buses.events)]);
  }

  async function run(signal: AbortSignal): Promise<void> {
    try {
      buses = await connectBuses(settings, { name, log, onMalformed: () => metrics.malformed.inc() }, signal);
      await scoped(signal, async (running) => buses && serve(buses, running));
    } finally {
      kube.close();
      await Promise.all([buses?.state.close(), buses?.events.close()]);
    }
  }

  return { name: messaging.service, settings, log, readiness, registry: metrics.registry, run };
}

/** The NATS client gives up only for what a restart may cure, such as revoked credentials. */
async function failOnClose({ nats }: Bus): Promise<never> {
  throw (await nats.closed()) ?? new Error("NATS closed the connection");
}

function isConnected({ state, events }: Buses): boolean {
  return state.connected && events.connected;
}

function connectKube({ KUBECONFIG }: CommonSettings, name: string, metrics: ServiceMetrics): Kube {
  try {
    const onResponse = (method: string, code: number): void => metrics.requests.inc({ method, code });
    return Kube.connect({ kubeconfig: KUBECONFIG }, { name, onResponse });
  } catch (error) {
    throw new BadSettings(`KUBECONFIG: ${messageOf(error).replace(/^KUBECONFIG: /, "")}`);
  }
}
