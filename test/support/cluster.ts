import { randomBytes } from "node:crypto";
import { Bus, type EventFilter, history, type RemudaEvent } from "@remuda/core/events";
import { pause } from "@remuda/core/kube";
import { Event, type Kind, type KubeObject, Pod, type Ref } from "@remuda/core/resources";
import {
  createNamespace,
  Sandbox,
  type SandboxOptions,
  type ServiceName,
  type ServiceProcess,
  waitFor,
  whyNoRealNode,
} from "@remuda/sandbox";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { describeUnless } from "./prerequisites.ts";

export interface ClusterOptions extends SandboxOptions {
  /** Started, and ready before the first test. */
  services?: ServiceName[];
  settings?: Record<string, string>;
}

/** So that `settled` need not wait out the default. */
const PROMPT = { GPU_SETTLE_SECONDS: "200ms", GC_RECORD_SECONDS: "0.1" };

/** A sandbox for the tests of one file or `describe`. Each test should work in a namespace of its own. */
export class TestCluster {
  sandbox!: Sandbox;
  /** As the integration user. */
  bus!: Bus;
  readonly processes: ServiceProcess[] = [];

  constructor(private readonly options: ClusterOptions) {}

  async open() {
    this.sandbox = await Sandbox.start(this.options);
    this.bus = await this.connect("integration");
    await this.start(...(this.options.services ?? []));
  }

  get kube() {
    return this.sandbox.kube;
  }

  async connect(user: string) {
    const bus = await Bus.connect(this.sandbox.nats.access(user));
    this.sandbox.workspace.defer(() => bus.close());
    return bus;
  }

  /** Starts one more process of a service, without waiting for it. */
  async spawn(name: ServiceName, settings: Record<string, string | undefined> = {}) {
    const service = await this.sandbox.startService(name, {
      settings: { ...PROMPT, ...this.options.settings, ...settings },
    });
    this.processes.push(service);
    return service;
  }

  async start(...names: ServiceName[]) {
    const started = await Promise.all(names.map((name) => this.spawn(name)));
    await Promise.all(started.map((service) => service.ready()));
  }

  /** The running process of a service that was started last. */
  service(name: ServiceName) {
    const service = this.processes.findLast((each) => each.name === name && each.daemon.running);
    if (!service) throw new Error(`${name} is not running`);
    return service;
  }

  /** SIGTERM, which hands the lease over at once. */
  async stop(name: ServiceName) {
    await this.service(name).daemon.stop();
  }

  async restart(name: ServiceName, settings: Record<string, string> = {}) {
    await this.stop(name);
    await (await this.spawn(name, settings)).ready();
  }

  async namespace(prefix = "test") {
    const name = `${prefix}-${randomBytes(3).toString("hex")}`;
    await createNamespace(this.kube, name);
    return name;
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref) {
    return this.kube.client(kind).get(ref);
  }

  async list<T extends KubeObject>(kind: Kind<T>, namespace?: string, labelSelector?: string) {
    return (await this.kube.client(kind).list({ namespace, labelSelector })).items;
  }

  pods(namespace: string, labelSelector?: string) {
    return this.list(Pod, namespace, labelSelector);
  }

  /** The object, once it exists and satisfies `check`. A timeout shows its last status. */
  until<T extends KubeObject>(kind: Kind<T>, ref: Ref, check: (object: T) => unknown = () => true, timeoutMs?: number) {
    const real = this.options.nodes && "real" in this.options.nodes;
    const look = async () => {
      const object = await this.get(kind, ref);
      if (object && check(object)) return object;
      throw new Error(object ? JSON.stringify("status" in object ? object.status : object) : "it does not exist");
    };
    return waitFor(`${kind.kind} ${ref.name} to satisfy ${String(check)}`, look, {
      timeoutMs: timeoutMs ?? (real ? 300_000 : 90_000),
      everyMs: real ? 250 : undefined,
    });
  }

  /** The lifecycle events stored so far, each id once. */
  async events(filter: EventFilter) {
    const events = new Map<string, RemudaEvent>();
    for await (const event of history(this.bus, filter)) if (!events.has(event.id)) events.set(event.id, event);
    return [...events.values()];
  }

  async eventTypes(filter: EventFilter) {
    return (await this.events(filter)).map(({ data }) => data.type);
  }

  /** Kubernetes Events of type Warning, as `<reason>: <message>`. */
  async warnings(namespace: string) {
    return (await this.list(Event, namespace))
      .filter(({ type }) => type === "Warning")
      .map(({ reason, message }) => `${reason}: ${message}`);
  }

  /** The writes that the running services have made, less the PUTs that renew their leases. */
  async writes() {
    const running = this.processes.filter(({ daemon }) => daemon.running);
    const counts = await Promise.all(running.map((service) => service.metric("remuda_api_writes_total")));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** Resolves once no service has written for a while, and fails if that never happens. Use it before asserting an absence. */
  async settled(quietMs = 1000) {
    const quiet = async () => {
      const before = await this.writes();
      await pause(quietMs);
      return before === (await this.writes());
    };
    await waitFor("the services to stop writing", quiet, { timeoutMs: 90_000, everyMs: 0 });
  }

  /** The state and the last log lines of every container on a real node, and of its last run if it was restarted. */
  async printContainers() {
    for (const { metadata, status } of await this.list(Pod)) {
      const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
      for (const { name, restartCount, ...state } of containers) {
        const path = `${this.kube.client(Pod).path(metadata)}/log`;
        const query = { container: name, tailLines: 30, previous: restartCount > 0 };
        const log = await this.kube.transport.text({ method: "GET", path, query }).catch(String);
        console.log(`--- ${metadata.name} ${name}, ${restartCount} restarts: ${JSON.stringify(state)}\n${log}`);
      }
    }
  }

  /** Log lines that show a crash, or a verb or subject missing from a role. */
  complaints() {
    const lines = this.processes.flatMap(({ daemon }) => daemon.log().split("\n"));
    return lines.filter((line) =>
      /is forbidden: User|attempting to grant RBAC|permissions.violation|"msg":"crashed"/i.test(line),
    );
  }
}

export function useCluster(options: ClusterOptions = {}): TestCluster {
  const cluster = new TestCluster(options);
  beforeAll(() => cluster.open());
  beforeEach(({ onTestFailed }) => {
    const lengths = new Map(cluster.processes.map(({ daemon }) => [daemon, daemon.log().length]));
    onTestFailed(async () => {
      if (options.nodes && "real" in options.nodes) await cluster.printContainers();
      for (const { daemon } of cluster.processes) {
        const tail = daemon.log().slice(lengths.get(daemon)).slice(-3000);
        if (tail) console.log(`--- ${daemon.name}\n${tail}`);
      }
    });
  });
  afterAll(async () => {
    const complaints = cluster.complaints();
    await cluster.sandbox?.stop();
    if (complaints.length > 0)
      throw new Error(`a service crashed or was refused:\n${complaints.slice(0, 5).join("\n")}`);
  });
  return cluster;
}

const noRealNode = await whyNoRealNode();

/** `describe`, skipped with the reason where the machine cannot run a kubelet. */
export function describeOnRealNode(name: string, body: () => void) {
  describeUnless(noRealNode, name, body);
}
