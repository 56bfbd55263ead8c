import {
  findCondition,
  isDeleting,
  type Kind,
  type KubeObject,
  type Pod,
  RayCluster,
  type Ref,
} from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import type { TestCluster } from "./cluster.ts";
import type { RayClusterBuilder } from "./ray-manifests.ts";

export * from "./ray-manifests.ts";
export * from "./ray-stand-in.ts";

export const namesOf = (objects: readonly KubeObject[]) => objects.map(({ metadata }) => metadata.name).sort();
export const uidsOf = (objects: readonly KubeObject[]) => objects.map(({ metadata }) => metadata.uid).sort();

export function conditionOf(
  { status }: { status?: { conditions?: { type: string; status: string; reason: string; message: string }[] } },
  type: string,
) {
  return findCondition(status?.conditions, type);
}

/** Steps that the tests of Ray's kinds share. */
export class RaySteps {
  constructor(private readonly cluster: TestCluster) {}

  /** Creates an object in a namespace of its own, unless one is given. */
  async create<T extends KubeObject>(
    builder: { create(kube: TestCluster["kube"], namespace: string): Promise<T> },
    given?: string,
  ) {
    const namespace = given ?? (await this.cluster.namespace());
    const { metadata } = await builder.create(this.cluster.kube, namespace);
    return { namespace, name: metadata.name };
  }

  async ready(builder: RayClusterBuilder, namespace?: string) {
    const ref = await this.create(builder, namespace);
    await this.cluster.until(RayCluster, ref, ({ status }) => status?.state === "ready");
    return ref;
  }

  /** A merge patch of the spec. */
  edit<T extends KubeObject>(kind: Kind<T>, ref: Ref, spec: object) {
    return this.cluster.kube.client(kind).patch(ref, { spec });
  }

  /** A JSON patch that sets each path under the spec, as Ray's autoscaler does. */
  set<T extends KubeObject>(kind: Kind<T>, ref: Ref, values: Record<string, unknown>) {
    const patch = Object.entries(values).map(([path, value]) => ({ op: "add", path: `/spec/${path}`, value }));
    return this.cluster.kube.client(kind).patch(ref, patch, { type: "json" });
  }

  workers(namespace: string) {
    return this.cluster.pods(namespace, "ray.io/node-type=worker");
  }

  head(namespace: string, rayCluster?: string) {
    const selector = `ray.io/node-type=head${rayCluster ? `,ray.io/cluster=${rayCluster}` : ""}`;
    const running = (pod: Pod) => pod.status?.phase === "Running" && !isDeleting(pod);
    return waitFor("a head to run", async () => (await this.cluster.pods(namespace, selector)).find(running));
  }

  /** The workers, once there are this many, all running, and none of `gone` among them. */
  workersBecome(namespace: string, count: number, gone: readonly Pod[] = []) {
    const settled = (pod: Pod) =>
      pod.status?.phase === "Running" && !isDeleting(pod) && !uidsOf(gone).includes(pod.metadata.uid);
    const look = async () => {
      const pods = await this.workers(namespace);
      if (pods.length === count && pods.every(settled)) return pods;
      throw new Error(`there are ${namesOf(pods).join(", ")}`);
    };
    return waitFor(`${count} workers`, look, { timeoutMs: 90_000 });
  }

  /** From now on, the names of all pods that simulated nodes see created in a namespace. */
  births(namespace: string) {
    const names: string[] = [];
    this.cluster.sandbox.simulated.pods.cache.listen((before, after) => {
      if (!before && after?.metadata.namespace === namespace) names.push(after.metadata.name);
    });
    return names;
  }

  /** A ResourceQuota that is in force. */
  async quota(namespace: string, pods: number) {
    await this.cluster.sandbox.apply(
      { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "quota" }, spec: { hard: { pods } } },
      namespace,
    );
    const path = `/api/v1/namespaces/${namespace}/resourcequotas/quota`;
    await waitFor("the quota to be counted", async () =>
      (await this.cluster.kube.transport.text({ method: "GET", path })).includes(
        `"status":{"hard":{"pods":"${pods}"},"used"`,
      ),
    );
  }
}
