import { createFactory, type Factory, type Listener, watchFeed } from "@remuda/core/controller";
import { Bus } from "@remuda/core/events";
import {
  GpuClaim,
  GpuDevice,
  GpuQueue,
  Job,
  type Kind,
  type KubeObject,
  Lease,
  Pod,
  Service,
  workloadKinds,
} from "@remuda/core/resources";
import {
  freePort,
  Sandbox,
  SERVICES,
  type ServiceName,
  type ServiceProcess,
  SYSTEM_NAMESPACE,
  waitFor,
} from "@remuda/sandbox";
import { quiet } from "../../support/quiet.ts";
import { StandInRay } from "../../support/ray-stand-in.ts";
import { ApiProxy } from "./api-proxy.ts";
import { Clock } from "./clock.ts";
import { CARDS, furnish } from "./cluster.ts";
import { type NatsProxy, proxyNats } from "./nats-proxy.ts";
import { NatsRoutes } from "./nats-routes.ts";
import { serveWebhook } from "./webhook-service.ts";

export const LEASE_SECONDS = 5;
const OBSERVED: Kind[] = [...workloadKinds, GpuClaim, GpuDevice, GpuQueue, Job, Pod, Service];

type Process = ServiceProcess<ServiceName | "serve">;

export interface RigOptions {
  natsServers?: number;
  /** Whether the five services run in one process, so that a fault of one strikes them all. */
  together?: boolean;
  /** Other builds of the services. */
  scripts?: Partial<Record<ServiceName, string>>;
}

/** The real API server and NATS with a proxy before each, the five services, and a direct view of the cluster. */
export class Rig {
  readonly api: ApiProxy;
  readonly ray: StandInRay;
  readonly clocks = {} as Record<ServiceName, Clock>;
  /** Watches the API server itself, past the proxies and the mirror. */
  readonly seen: Factory;
  readonly links = {} as Record<ServiceName, NatsProxy>;
  readonly leaders = {} as Record<ServiceName, Process>;
  readonly processes: Process[] = [];
  events!: Bus;
  /** Hears of every change to an object. */
  observe: Listener<KubeObject> = () => undefined;
  private readonly kubeconfigs = {} as Record<ServiceName, string>;

  private webhook!: { settings: Record<string, string>; endpoints: number[] };

  private constructor(
    readonly sandbox: Sandbox,
    readonly routes: NatsRoutes,
    readonly options: RigOptions,
  ) {
    this.api = new ApiProxy(sandbox);
    this.ray = new StandInRay(sandbox);
    // The stories play the submitters, and unlike the stand-in they carry on through an outage.
    for (const namespace of ["shared", "driven"]) this.ray.in(namespace).submitters = "idle";
    for (const name of SERVICES)
      this.clocks[name] = new Clock(sandbox.workspace, options.together ? "clock" : `clock-${name}`);
    this.seen = createFactory({ kube: sandbox.kube, feed: watchFeed(sandbox.kube, quiet), log: quiet });
    for (const kind of OBSERVED) this.seen.for(kind).cache.listen((before, after) => this.observe(before, after));
  }

  static async start(options: RigOptions = {}) {
    const routes = new NatsRoutes();
    const nats = { servers: options.natsServers, maxStoreBytes: 32 * 2 ** 20, routeVia: routes.via };
    const sandbox = await Sandbox.start({ nodes: [], nats, admissionPlugins: ["ExtendedResourceToleration"] });
    sandbox.workspace.defer(() => routes.close());
    const rig = new Rig(sandbox, routes, options);
    await rig.open().catch(async (error: unknown) => {
      await rig.stop();
      throw error;
    });
    return rig;
  }

  /** One more process of a service, which is a standby if another leads. */
  async spawn(name: ServiceName) {
    const port = await freePort();
    if (this.hostedWith(name).includes("gpu")) this.webhook.endpoints.push(port);
    const settings = {
      LEASE_SECONDS: String(LEASE_SECONDS),
      WATCH_TIMEOUT_SECONDS: "10",
      EVENTS_MAX_MIB: "8",
      GC_INTERVAL_SECONDS: "1",
      GPU_SETTLE_SECONDS: "200ms",
      GC_RECORD_SECONDS: "0.1",
      ...this.webhook.settings,
      GPU_WEBHOOK_PORT: String(port),
      ...this.clocks[name].settings,
    };
    const proxied = (each: ServiceName, prefix = "") => ({
      [`${prefix}KUBECONFIG`]: this.kubeconfigs[each],
      [`${prefix}NATS_URL`]: this.links[each].url,
    });
    const { together, scripts } = this.options;
    const service = together
      ? await this.sandbox.startTogether(
          Object.assign(settings, ...SERVICES.map((each) => proxied(each, `${each.toUpperCase()}__`))),
        )
      : await this.sandbox.startService(name, { settings: { ...settings, ...proxied(name) }, script: scripts?.[name] });
    this.processes.push(service);
    return service;
  }

  async leads(process: Process, name: ServiceName) {
    return (await process.metric("remuda_leader", this.options.together ? `component="${name}"` : "")) > 0;
  }

  /** Notes that this process is the one to stay. */
  promote(process: Process, name: ServiceName) {
    for (const each of this.hostedWith(name)) this.leaders[each] = process;
  }

  /** `kill -9`, and a new process. Unless `waitOutLease`, the dead one's lease is cleared to save its successor the wait. */
  async crash(name: ServiceName, { waitOutLease = false } = {}) {
    const { daemon } = this.leaders[name];
    await daemon.kill();
    const leases = this.sandbox.kube.client(Lease);
    for (const each of waitOutLease ? [] : this.hostedWith(name))
      await leases.delete({ namespace: SYSTEM_NAMESPACE, name: `remuda-${each}` }).catch(() => undefined);
    if (!daemon.running) daemon.start();
  }

  /** Resolves when every service leads, in sync. */
  async ready() {
    for (const name of SERVICES) {
      await waitFor(`${name} to lead`, () => this.leads(this.leaders[name], name));
      await this.leaders[name].ready();
    }
  }

  /** Whether this very object still exists. */
  holds({ kind, metadata }: KubeObject) {
    const { cache } = this.seen.for(OBSERVED.find((each) => each.kind === kind)!);
    return cache.get(metadata)?.metadata.uid === metadata.uid;
  }

  /** Brings `seen` in line with an API server that has gone back in time. */
  async refreshView() {
    for (const kind of OBSERVED) await this.seen.for(kind).replica.verify(this.sandbox.workspace.signal);
  }

  stop() {
    return this.sandbox.stop();
  }

  private hostedWith(name: ServiceName): readonly ServiceName[] {
    return this.options.together ? SERVICES : [name];
  }

  private async open() {
    const { sandbox } = this;
    const { workspace, nats } = sandbox;
    await furnish(sandbox);
    const settings = await sandbox.prepareWebhook();
    this.webhook = { settings, endpoints: await serveWebhook(sandbox, Number(settings.GPU_WEBHOOK_PORT)) };
    for (const name of SERVICES) {
      this.kubeconfigs[name] = await this.api.kubeconfigFor(name);
      this.links[name] = await proxyNats(sandbox);
    }
    for (const name of SERVICES) if (!this.leaders[name]) this.promote(await this.spawn(name), name);
    this.events = await Bus.connect(nats.access("admin-events"));
    const watching = new AbortController();
    void this.seen.fill(watching.signal);
    workspace.defer(() => watching.abort());
    workspace.defer(() => this.events.close());
    await this.ready();
    await waitFor("the inventory", () => this.seen.gpu.gpuDevice.cache.size === CARDS);
  }
}
