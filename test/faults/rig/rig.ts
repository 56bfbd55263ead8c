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
  PriorityClass,
  Service,
  workloadKinds,
} from "@remuda/core/resources";
import {
  createNamespace,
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
import { type NatsProxy, proxyNats } from "./nats-proxy.ts";

export const LEASE_SECONDS = 5;
const OBSERVED: Kind[] = [...workloadKinds, GpuClaim, GpuDevice, GpuQueue, Job, Pod, Service];

/** Most workloads compete in `shared`. Preemption has `apart`, with a node of its own, so that its victim is known. */
export const QUEUES = { shared: 7, apart: 2 };
const APART = { key: "apart", effect: "NoSchedule" };
const NODES = [
  { name: "a", gpus: 4 },
  { name: "b", gpus: 4 },
  { name: "apart", gpus: 2, taints: [APART] },
];
export const ON_APART = { tolerations: [APART], nodeSelector: { "kubernetes.io/hostname": "apart" } };

export interface RigOptions {
  natsServers?: number;
  /** Other builds of the services. */
  scripts?: Partial<Record<ServiceName, string>>;
}

/** The real API server and NATS with a proxy before each, the five services, and a direct view of the cluster. */
export class Rig {
  readonly api: ApiProxy;
  readonly ray: StandInRay;
  /** Watches the API server itself, past the proxies and the mirror. */
  readonly seen: Factory;
  readonly links = {} as Record<ServiceName, NatsProxy>;
  readonly leaders = {} as Record<ServiceName, ServiceProcess>;
  readonly processes: ServiceProcess[] = [];
  events!: Bus;
  /** Hears of every change to an object. */
  observe: Listener<KubeObject> = () => undefined;
  private readonly kubeconfigs = {} as Record<ServiceName, string>;

  private constructor(
    readonly sandbox: Sandbox,
    readonly options: RigOptions,
  ) {
    this.api = new ApiProxy(sandbox);
    this.ray = new StandInRay(sandbox);
    // The stories play the submitters, and unlike the stand-in they carry on through an outage.
    this.ray.in("shared").submitters = "idle";
    this.seen = createFactory({ kube: sandbox.kube, feed: watchFeed(sandbox.kube, quiet), log: quiet });
    for (const kind of OBSERVED) this.seen.for(kind).cache.listen((before, after) => this.observe(before, after));
  }

  static async start(options: RigOptions = {}) {
    const nats = { servers: options.natsServers, maxStoreBytes: 32 * 2 ** 20 };
    const rig = new Rig(await Sandbox.start({ nodes: NODES, nats }), options);
    await rig.furnish().catch(async (error: unknown) => {
      await rig.stop();
      throw error;
    });
    return rig;
  }

  /** One more process of a service, which is a standby if another leads. */
  async spawn(name: ServiceName) {
    const settings = {
      KUBECONFIG: this.kubeconfigs[name],
      NATS_URL: this.links[name].url,
      LEASE_SECONDS: String(LEASE_SECONDS),
      WATCH_TIMEOUT_SECONDS: "10",
      EVENTS_MAX_MIB: "8",
      GC_INTERVAL_SECONDS: "1",
    };
    const service = await this.sandbox.startService(name, { settings, script: this.options.scripts?.[name] });
    this.processes.push(service);
    return service;
  }

  /** `kill -9`, and a new process. Unless `waitOutLease`, the dead one's lease is cleared to save its successor the wait. */
  async crash(name: ServiceName, { waitOutLease = false } = {}) {
    const { daemon } = this.leaders[name];
    await daemon.kill();
    const lease = { namespace: SYSTEM_NAMESPACE, name: `remuda-${name}` };
    if (!waitOutLease)
      await this.sandbox.kube
        .client(Lease)
        .delete(lease)
        .catch(() => undefined);
    if (!daemon.running) daemon.start();
  }

  /** Resolves when every service leads, in sync. */
  async ready() {
    for (const name of SERVICES) {
      await waitFor(`${name} to lead`, () => this.leaders[name].metric("remuda_leader"));
      await this.leaders[name].ready();
    }
  }

  /** Whether this very object still exists. */
  holds({ kind, metadata }: KubeObject) {
    const { cache } = this.seen.for(OBSERVED.find((each) => each.kind === kind)!);
    return cache.get(metadata)?.metadata.uid === metadata.uid;
  }

  stop() {
    return this.sandbox.stop();
  }

  private async furnish() {
    const { kube, workspace, nats } = this.sandbox;
    for (const [name, limit] of Object.entries(QUEUES)) {
      await createNamespace(kube, name);
      await kube
        .client(GpuQueue)
        .create({ metadata: { name }, spec: { namespaces: [name], guaranteed: limit, limit } });
    }
    await kube.client(PriorityClass).create({ metadata: { name: "urgent" }, value: 1000 });
    for (const name of SERVICES) {
      this.kubeconfigs[name] = await this.api.kubeconfigFor(name);
      this.links[name] = await proxyNats(this.sandbox);
      this.leaders[name] = await this.spawn(name);
    }
    this.events = await Bus.connect(nats.access("admin-events"));
    const watching = new AbortController();
    void this.seen.fill(watching.signal);
    workspace.defer(() => watching.abort());
    workspace.defer(() => this.events.close());
    await this.ready();
    await waitFor(
      "the inventory",
      () => this.seen.gpu.gpuDevice.cache.size === NODES.reduce((sum, { gpus }) => sum + gpus, 0),
    );
  }
}
