import { createFactory, type Factory } from "@remuda/core/controller";
import type { Bus } from "@remuda/core/events";
import { Election, Kube, type Log, type Request, SILENT } from "@remuda/core/kube";
import { commonSettings, readSettings, tokens } from "@remuda/core/service";
import { Registry } from "prom-client";
import { container } from "tsyringe";
import { service } from "../../services/gpu/src/index.ts";
import { Actor } from "./clock.ts";
import { admit } from "./stand-ins/admission.ts";
import { serve } from "./stand-ins/api.ts";
import { registerGangs } from "./stand-ins/gang.ts";
import { Link } from "./stand-ins/link.ts";
import { Mirror } from "./stand-ins/mirror.ts";
import type { Process, World } from "./world.ts";

export const LEASE_SECONDS = 15;

/** Nobody asks the service a question here. */
const silentBus = { nats: { subscribe: () => ({ unsubscribe: () => undefined }) } } as unknown as Bus;

export function startReplica(world: World, service: Process["service"], ignoresLease = false) {
  const replica = new Replica(world, service, ignoresLease);
  world.replicas.push(replica);
  world.clock.after(0, () => replica.start(), replica.actor);
  return replica;
}

/** One process of a service, put together as `hostService` does it, over the stand-ins for the network and the mirror. */
class Replica implements Process {
  readonly actor: Actor;
  readonly link: Link;
  readonly mirror: Mirror;
  factory: Factory | undefined;

  /** With `ignoresLease` it believes that it leads from its start, whoever else does. */
  constructor(
    private readonly world: World,
    readonly service: Process["service"],
    readonly ignoresLease: boolean,
  ) {
    const { clock, random, store } = world;
    this.actor = new Actor(`${service}-${world.replicas.length}`);
    this.link = new Link(clock, random.fork(), this.actor, (request) => this.serve(request));
    this.mirror = new Mirror(clock, random.fork(), this.actor, store);
  }

  get leads() {
    return this.actor.isAlive && this.factory?.active === true;
  }

  private serve(request: Request) {
    if (request.path === "/version") return new Date().toUTCString();
    return this.world.writingAs(this.actor.name, () => serve(this.world.store, request, admit));
  }

  start() {
    const log = this.log();
    const kube = new Kube(this.link.transport({ name: this.service }));
    const lease = { namespace: "remuda", name: this.service };
    const election = new Election(kube, { lease, identity: this.actor.name, seconds: LEASE_SECONDS, log });
    const registry = new Registry();
    const factory = createFactory({
      kube: this.ignoresLease ? kube : kube.fenced(election.fence),
      feed: this.mirror.feed,
      registry,
      log,
    });
    this.factory = factory;
    if (this.service === "gangs") registerGangs(factory);
    else {
      const own = container
        .createChildContainer()
        .registerInstance(tokens.settings, readSettings(commonSettings, { NATS_URL: "nats://127.0.0.1" }))
        .registerInstance(tokens.log, log)
        .registerInstance(tokens.metrics, registry)
        .registerInstance(tokens.kube, factory.kube)
        .registerInstance(tokens.factory, factory)
        .registerInstance(tokens.recorder, factory.recorder)
        .registerInstance(tokens.eventsBus, silentBus);
      service.compose(own, readSettings(service.settings, { GPU_BACKFILL_SECONDS: "60" }));
    }
    const { signal } = new AbortController();
    void factory.fill(signal);
    void (this.ignoresLease ? factory.lead(signal) : election.run(signal, (term) => factory.lead(term)));
  }

  /** An error that the program itself raised, and that no injected fault explains, fails the run. */
  private log(): Log {
    const note = ({ err }: { err?: unknown }, message: string) => {
      this.world.trace(() => `${this.actor.name}: ${message} ${err instanceof Error ? err.message : ""}`);
      const cause = err instanceof Error && err.cause ? err.cause : err;
      if (
        cause instanceof TypeError ||
        cause instanceof RangeError ||
        (cause instanceof Error && cause.message.includes("stand-in"))
      )
        this.world.report("error", `${message}: ${cause.stack}`);
    };
    return { ...SILENT, info: note, warn: note, error: note };
  }
}
