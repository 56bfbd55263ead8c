import "./tokens.ts";
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { container as root } from "tsyringe";
import type { z } from "zod";
import { createFactory, mirrorFeed } from "../controller/index.ts";
import { answer, type Messaging, statusQuestion } from "../events/index.ts";
import { Election, Kube, type Log, Recorder } from "../kube/index.ts";
import { messageOf } from "../resources/index.ts";
import { connectBuses } from "./buses.ts";
import { Readiness, serveHealth } from "./health.ts";
import { createLog } from "./log.ts";
import { ServiceMetrics } from "./metrics.ts";
import { BadSettings, type CommonSettings, commonSettings, readSettings, type SettingsOf } from "./settings.ts";
import { type DependencyContainer, tokens } from "./tokens.ts";

export interface ServiceDefinition<Shape extends z.ZodRawShape> {
  messaging: Messaging;
  /** The service's own settings, beside the common ones. */
  settings: Shape;
  /** The composition root. It registers handlers and duties; nothing runs until it returns. */
  compose(container: DependencyContainer, settings: SettingsOf<Shape>): void;
}

const SHUTDOWN_MS = 5000;

/** Runs a service as this process, until SIGTERM or SIGINT. It exits with 2 for a bad setting and 1 for a crash. */
export async function runService<Shape extends z.ZodRawShape>(definition: ServiceDefinition<Shape>): Promise<never> {
  let log = createLog(definition.messaging.service, "info");
  const crash = (error: unknown): never => {
    if (error instanceof BadSettings) log.error({}, error.message);
    else log.error({ err: error, stack: error instanceof Error ? error.stack : undefined }, "crashed");
    return process.exit(error instanceof BadSettings ? 2 : 1);
  };
  process.on("uncaughtException", crash);

  const running = new AbortController();
  setMaxListeners(0, running.signal);
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => {
      log.info({ signal }, "stopping");
      running.abort();
      setTimeout(() => process.exit(0), SHUTDOWN_MS);
    });
  }

  try {
    const own = readSettings(definition.settings, process.env);
    const settings = readSettings(commonSettings, process.env);
    log = createLog(definition.messaging.service, settings.LOG_LEVEL);
    await serve(definition.messaging, settings, log, running.signal, (container) => definition.compose(container, own));
  } catch (error) {
    crash(error);
  }
  return process.exit(0);
}

async function serve(
  messaging: Messaging,
  settings: CommonSettings,
  log: Log,
  signal: AbortSignal,
  compose: (container: DependencyContainer) => void,
): Promise<void> {
  const name = `remuda-${messaging.service}`;
  const metrics = new ServiceMetrics();
  const unfenced = connectKube(settings, name, metrics);
  const readiness = new Readiness();
  let connected = (): boolean => false;
  readiness.add(() => (connected() ? [] : ["NATS"]));
  const server = await serveHealth(settings, readiness, metrics.registry);
  log.info({ address: server.address() }, "started");

  const buses = await connectBuses(settings, { name, log, onMalformed: () => metrics.malformed.inc() }, signal);
  if (!buses) return;
  connected = () => buses.state.connected && buses.events.connected;
  // The client gives up only for what a restart may cure, such as revoked credentials.
  for (const bus of [buses.state, buses.events])
    void bus.nats.closed().then((error) => Promise.reject(error ?? new Error("NATS closed the connection")));

  const election = new Election(unfenced, {
    lease: { namespace: settings.POD_NAMESPACE, name },
    identity: `${hostname()}_${randomUUID()}`,
    seconds: settings.LEASE_SECONDS,
    fit: connected,
    log,
  });
  const factory = createFactory({
    kube: unfenced.fenced(election.fence).observed((method) => method !== "GET" && metrics.writes.inc()),
    feed: mirrorFeed(buses.state, ({ kind }, seconds) => metrics.lag.set({ kind }, seconds)),
    kinds: messaging.consumesState ?? [],
    namespaces: settings.NAMESPACES,
    registry: metrics.registry,
    log,
  });
  readiness.add(() => factory.unsynced.map((plural) => `the mirror of ${plural}`));

  compose(
    root
      .createChildContainer()
      .registerInstance(tokens.settings, settings)
      .registerInstance(tokens.log, log)
      .registerInstance(tokens.metrics, metrics.registry)
      .registerInstance(tokens.readiness, readiness)
      .registerInstance(tokens.kube, factory.kube)
      .registerInstance(tokens.factory, factory)
      .registerInstance(tokens.recorder, new Recorder(factory.kube, log))
      .registerInstance(tokens.stateBus, buses.state)
      .registerInstance(tokens.eventsBus, buses.events)
      .registerInstance(tokens.fence, election.fence),
  );

  const status = (): { ready: boolean; waitingFor: string[] } => {
    const { waitingFor } = readiness;
    return { ready: factory.active && waitingFor.length === 0, waitingFor };
  };
  const lead = async (term: AbortSignal): Promise<void> => {
    metrics.leader.set(1);
    await Promise.all([factory.lead(term), answer(buses.events, statusQuestion(messaging.service), term, status)]);
    metrics.leader.set(0);
  };
  await Promise.all([factory.fill(signal), election.run(signal, lead)]);
}

function connectKube({ KUBECONFIG }: CommonSettings, name: string, metrics: ServiceMetrics): Kube {
  try {
    return Kube.connect(
      { kubeconfig: KUBECONFIG },
      { name, onResponse: (method, code) => metrics.requests.inc({ method, code }) },
    );
  } catch (error) {
    throw new BadSettings(`KUBECONFIG: ${messageOf(error).replace(/^KUBECONFIG: /, "")}`);
  }
}
