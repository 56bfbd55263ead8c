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
import { hamiNode } from "../../support/gpu.ts";
import { quiet } from "../../support/quiet.ts";
import { StandInRay } from "../../support/ray-stand-in.ts";
import { ApiProxy } from "./api-proxy.ts";
import { Clock } from "./clock.ts";
import { type NatsProxy, proxyNats } from "./nats-proxy.ts";

export const LEASE_SECONDS = 5;
const OBSERVED: Kind[] = [...workloadKinds, GpuClaim, GpuDevice, GpuQueue, Job, Pod, Service];

/** Most workloads compete in `shared`. The other queues have nodes of their own, so that each victim is known. */
export const QUEUES: Record<string, { guaranteed: number; limit: number; maxGraceSeconds?: number }> = {
  shared: { guaranteed: 7, limit: 7 },
  apart: { guaranteed: 2, limit: 2 },
  strict: { guaranteed: 2, limit: 2 },
  capped: { guaranteed: 1, limit: 1 },
  lender: { guaranteed: 2, limit: 2, maxGraceSeconds: 5 },
  borrower: { guaranteed: 0, limit: 2 },
  wide: { guaranteed: 2, limit: 3 },
  narrow: { guaranteed: 1, limit: 1 },
  blocked: { guaranteed: 3, limit: 3 },
  passing: { guaranteed: 3, limit: 3 },
  left: { guaranteed: 2, limit: 4 },
  right: { guaranteed: 2, limit: 4 },
  patient: { guaranteed: 2, limit: 2 },
  hopeless: { guaranteed: 1, limit: 70 },
  filler: { guaranteed: 0, limit: 1 },
  hurried: { guaranteed: 1, limit: 1, maxGraceSeconds: 1 },
  sticky: { guaranteed: 0, limit: 2 },
  driven: { guaranteed: 2, limit: 2 },
  plugged: { guaranteed: 2, limit: 2 },
};

function inPool(pool: string, name = pool, labels = {}, ...taints: object[]) {
  return { name, labels: { pool, ...labels }, taints: [{ key: pool, effect: "NoSchedule" }, ...(taints as [])] };
}
const strict = (zone: string) => ({
  ...inPool("strict", `strict-${zone}`, { zone }, { key: "nvidia.com/gpu", effect: "NoSchedule" }),
  gpus: 2,
  allocatable: { cpu: "4" },
});
const NODES = [
  { name: "a", gpus: 4 },
  { name: "b", gpus: 4 },
  { ...inPool("apart"), gpus: 2 },
  strict("a"),
  strict("b"),
  { ...inPool("capped"), ...hamiNode("capped", 2) },
  { ...inPool("lent"), gpus: 2 },
  { ...inPool("split"), gpus: 3 },
  { ...inPool("tight"), gpus: 3 },
  { ...inPool("even"), gpus: 4 },
  { ...inPool("closed"), gpus: 1 },
  { ...inPool("crowded"), gpus: 1 },
  { ...inPool("jammed"), gpus: 2 },
  { ...inPool("driven"), gpus: 3 },
  { ...inPool("plugged"), gpus: 2 },
];
const CARDS = 37;

/** What a pod needs to run on the nodes of one pool, and only there. */
export const on = (pool: string) => ({ tolerations: [{ key: pool, effect: "NoSchedule" }], nodeSelector: { pool } });
export const ON_APART = on("apart");

export interface RigOptions {
  natsServers?: number;
  /** Other builds of the services. */
  scripts?: Partial<Record<ServiceName, string>>;
}

/** The real API server and NATS with a proxy before each, the five services, and a direct view of the cluster. */
export class Rig {
  readonly api: ApiProxy;
  readonly ray: StandInRay;
  readonly gpuClock: Clock;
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
    for (const namespace of ["shared", "driven"]) this.ray.in(namespace).submitters = "idle";
    this.gpuClock = new Clock(sandbox.workspace);
    this.seen = createFactory({ kube: sandbox.kube, feed: watchFeed(sandbox.kube, quiet), log: quiet });
    for (const kind of OBSERVED) this.seen.for(kind).cache.listen((before, after) => this.observe(before, after));
  }

  static async start(options: RigOptions = {}) {
    const nats = { servers: options.natsServers, maxStoreBytes: 32 * 2 ** 20 };
    const rig = new Rig(
      await Sandbox.start({ nodes: NODES, nats, admissionPlugins: ["ExtendedResourceToleration"] }),
      options,
    );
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
      GPU_SETTLE_SECONDS: "200ms",
      GC_RECORD_SECONDS: "0.1",
      ...(name === "gpu" && this.gpuClock.settings),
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
    for (const [name, terms] of Object.entries(QUEUES)) {
      await createNamespace(kube, name);
      await kube.client(GpuQueue).create({ metadata: { name }, spec: { namespaces: [name], ...terms } });
    }
    const limits = [{ type: "Container", defaultRequest: { cpu: "3" } }];
    await this.sandbox.apply(
      { apiVersion: "v1", kind: "LimitRange", metadata: { name: "cpu" }, spec: { limits } },
      "strict",
    );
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
    await waitFor("the inventory", () => this.seen.gpu.gpuDevice.cache.size === CARDS);
  }
}
