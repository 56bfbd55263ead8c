import { GpuClaim, GpuDevice, GpuQueue, isDeleting, Pod, PriorityClass } from "@remuda/core/resources";
import { claimRefOf } from "@remuda/core/workload";
import { IMAGES, type SimulatedNode, waitFor } from "@remuda/sandbox";
import { recordedNode } from "../../services/gpu/src/devices/recorded/recorded.fixture.ts";
import type { TestCluster } from "./cluster.ts";
import { Gang } from "./gpu-gang.ts";

export { ledgerProblems } from "./gpu-ledger.ts";

export const CARD_MIB = 24_000;

const HAMI_REGISTER = "hami.io/node-nvidia-register";

/** What HAMi's device plugin published for a mock card, with this node's cards in its place. There are no cards. */
export function hamiNode(name: string, cards: number, { type = "NVIDIA A10", slots = 10 } = {}) {
  const [recorded] = JSON.parse(recordedNode("hami").annotations[HAMI_REGISTER]!);
  const register = Array.from({ length: cards }, (_, index) => {
    return { ...recorded, id: `GPU-${name}-${index}`, index: index || undefined, count: slots, devmem: CARD_MIB, type };
  });
  return {
    annotations: { [HAMI_REGISTER]: JSON.stringify(register) },
    allocatable: { "nvidia.com/gpu": String(slots * cards) },
  };
}

export interface PodOptions {
  /** A number of cards, or the limits in full. */
  gpus?: number | Record<string, string | number>;
  cpu?: string;
  priority?: "high";
  annotations?: Record<string, string>;
  spec?: object;
}
export type GroupOptions = PodOptions & { name?: string; count?: number; minCount?: number; step?: number };

export function gpuLimits(gpus: PodOptions["gpus"]) {
  return typeof gpus === "number" ? (gpus > 0 ? { "nvidia.com/gpu": gpus } : {}) : gpus;
}

/** A namespace with nodes that only its pods select, so that tests can share a cluster. */
export class Pool {
  private added = 0;

  private constructor(
    private readonly cluster: TestCluster,
    readonly namespace: string,
    readonly label: string,
  ) {}

  static async open(cluster: TestCluster, queue: object | null = {}, label?: string) {
    const namespace = await cluster.namespace("gpu");
    const pool = new Pool(cluster, namespace, label ?? namespace);
    if (queue) await pool.setQueue(queue);
    return pool;
  }

  /** Another namespace and queue on the same nodes. */
  neighbour(queue: object = {}) {
    return Pool.open(this.cluster, queue, this.label);
  }

  async setQueue(spec: object) {
    const manifest = { metadata: { name: this.namespace }, spec: { namespaces: [this.namespace], ...spec } };
    await this.cluster.kube.client(GpuQueue).apply(manifest);
  }

  /** Adds a simulated node, and waits for its cards to be listed. */
  async addNode(gpus: number, { hami, ...node }: Partial<SimulatedNode> & { hami?: boolean } = {}) {
    const name = `${this.namespace}-n${this.added++}`;
    const cards = hami ? hamiNode(name, gpus) : { gpus };
    await this.cluster.sandbox.simulated.add({ name, ...cards, ...node, labels: { pool: this.label, ...node.labels } });
    await waitFor(
      `the cards of ${name}`,
      async () => (await this.devices(name)).filter(({ status }) => status).length >= gpus,
    );
    return name;
  }

  devices(node: string) {
    return this.cluster.list(GpuDevice, undefined, `gpustack.llmos.ai/node-name=${node}`);
  }

  template({ gpus = 1, cpu, priority, annotations, spec }: PodOptions = {}) {
    const resources = { limits: { ...gpuLimits(gpus), ...(cpu && { cpu }) } };
    return {
      metadata: { annotations },
      spec: {
        nodeSelector: { pool: this.label },
        priorityClassName: priority,
        restartPolicy: "Never",
        containers: [{ name: "main", image: IMAGES.busybox, resources }],
        ...spec,
      },
    };
  }

  /** Creates or changes a `Gang`. A group is one pod with one card unless it says otherwise. */
  async submit(name: string, ...options: GroupOptions[]) {
    if (options.some(({ priority }) => priority))
      await this.cluster.kube
        .client(PriorityClass)
        .apply({ metadata: { name: "high" }, value: 1000, preemptionPolicy: "PreemptLowerPriority" });
    const groups = (options.length > 0 ? options : [{}]).map(({ name = "w", count = 1, minCount, step, ...pod }) => {
      return { name, count, minCount, step, template: this.template(pod) };
    });
    await this.cluster.kube.client(Gang).apply({ metadata: this.ref(name), spec: { groups } });
  }

  async run(name: string, ...options: GroupOptions[]) {
    await this.submit(name, ...options);
    await this.running(name);
  }

  /** A pod that no workload owns. */
  async bare(name: string, options: PodOptions = {}) {
    const { metadata, spec } = this.template(options);
    return this.cluster.kube.client(Pod).create({ metadata: { ...metadata, ...this.ref(name) }, spec });
  }

  ref(name: string) {
    return { namespace: this.namespace, name };
  }

  async running(name: string) {
    const gang = await this.cluster.until(Gang, this.ref(name), ({ status }) => status?.lifecycle?.phase === "Running");
    return gang.status!.lifecycle!;
  }

  /** The workload's lifecycle, once it gives this reason. */
  async waiting(name: string, reason: string) {
    const gang = await this.cluster.until(Gang, this.ref(name), ({ status }) => status?.lifecycle?.reason === reason);
    return gang.status!.lifecycle!;
  }

  async lifecycle(name: string) {
    return (await this.cluster.get(Gang, this.ref(name)))?.status?.lifecycle;
  }

  async claim(name: string, check?: (claim: GpuClaim) => unknown) {
    return this.cluster.until(GpuClaim, claimRefOf(await this.cluster.until(Gang, this.ref(name))), check);
  }

  async pods(gang = "") {
    const pods = await this.cluster.pods(this.namespace);
    return pods.filter((pod) => pod.metadata.name.startsWith(gang && `${gang}-`) && !isDeleting(pod));
  }

  async uids(gang = "") {
    return (await this.pods(gang)).map(({ metadata }) => metadata.uid);
  }

  async remove(name: string) {
    await this.cluster.kube.client(Gang).delete(this.ref(name));
  }
}

/** Resolves once the API server sends a namespace's GPU pods to the webhook, and that gates them. */
export function webhookReady({ kube }: TestCluster, namespace = "default") {
  const containers = [{ name: "main", image: "none", resources: { limits: { "nvidia.com/gpu": 1 } } }];
  const body = { apiVersion: "v1", kind: "Pod", metadata: { name: "probe" }, spec: { containers } };
  const request = {
    method: "POST",
    path: `/api/v1/namespaces/${namespace}/pods`,
    query: { dryRun: "All" },
    body,
  } as const;
  return waitFor("the webhook", async () => ((await kube.transport.json(request)) as Pod).spec.schedulingGates, {
    timeoutMs: 30_000,
  });
}

/** The mirror leaves this field out, so a pod's type lacks it. */
export function runtimeClassOf({ spec }: Pod) {
  return "runtimeClassName" in spec ? spec.runtimeClassName : undefined;
}
