import {
  AITrainingJob,
  controllerReference,
  type Kind,
  type KubeObject,
  type Manifest,
  Pod,
  timestamp,
} from "@remuda/core/resources";
import type { TestCluster } from "./cluster.ts";
import { aiJob } from "./elastic.ts";

type Meta = Partial<Manifest["metadata"]>;

export const podSpec = { containers: [{ name: "main", image: "x", resources: { limits: { "nvidia.com/gpu": 2 } } }] };

/** Workloads and their children in one namespace, made directly, with no controller behind them. */
export class Scene {
  constructor(
    private readonly cluster: TestCluster,
    readonly namespace: string,
  ) {}

  static async open(cluster: TestCluster) {
    return new Scene(cluster, await cluster.namespace());
  }

  create<T extends KubeObject>(kind: Kind<T>, name: string, meta: Meta, body: object = {}) {
    return this.cluster.kube.client(kind).create({ metadata: { namespace: this.namespace, name, ...meta }, ...body });
  }

  workload(name = "owner", meta: Meta = {}) {
    return this.create(AITrainingJob, name, meta, { spec: aiJob().role("worker").build().spec });
  }

  pod(name: string, meta: Meta, nodeName?: string) {
    return this.create(Pod, name, meta, { spec: { ...podSpec, nodeName } });
  }

  /** Writes the lifecycle of a workload that finished at that time. */
  finish(kind: Kind, { metadata }: KubeObject, at = new Date(), phase = "Succeeded") {
    const status = { lifecycle: { phase, since: timestamp(at) } };
    return this.cluster.kube.client(kind).patch(metadata, { status }, { subresource: "status" });
  }

  async names(kind: Kind) {
    return (await this.cluster.list(kind, this.namespace)).map(({ metadata }) => metadata.name);
  }

  /** Its `collected` events, as `<kind> <name>: <reason>, <gpus> GPUs`. */
  async collected() {
    const events = await this.cluster.events({ namespace: this.namespace, type: "collected" });
    return events.map(({ data }) => `${data.kind} ${data.name}: ${data.reason}, ${data.gpus} GPUs`).sort();
  }
}

export const ownedBy = (owner: KubeObject) => ({ ownerReferences: [controllerReference(owner)] });

/** The marks of a child that cannot have an owner reference. */
export function labelledAs({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject) {
  return {
    labels: { "remuda.dev/owner-uid": uid },
    annotations: { "remuda.dev/owner": JSON.stringify({ apiVersion, kind, namespace, name }) },
  };
}
