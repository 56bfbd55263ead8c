import { controllerReference, type Kind, type KubeObject, Pod, RayCluster, Service } from "@remuda/core/resources";
import { type Contender, namespace } from "../arena.ts";

const WORKERS = 4;

/** A bare client that makes the seven writes without which no cluster is ready, with pods exactly as in the templates. */
export const floor: Contender = {
  name: "Floor",
  async start(arena) {
    const waiting: RayCluster[] = [];
    let free = 32;

    async function build(cluster: RayCluster) {
      const { metadata, spec } = cluster;
      const make = (kind: Kind<KubeObject>, suffix: string, body: unknown) =>
        arena.client(kind).create({
          metadata: {
            namespace,
            name: `${metadata.name}-${suffix}`,
            ownerReferences: [controllerReference(cluster)],
          },
          spec: body,
        });
      await Promise.all([
        make(Service, "head-svc", { clusterIP: "None" }),
        make(Pod, "head", spec.headGroupSpec.template.spec),
        ...Array.from({ length: WORKERS }, (_, i) =>
          make(Pod, `worker-${i}`, spec.workerGroupSpecs![0]!.template.spec),
        ),
      ]);
      await arena.client(RayCluster).updateStatus(cluster, { state: "ready" });
    }

    async function work() {
      for (free--; waiting.length > 0; ) await build(waiting.shift()!);
      free++;
    }
    await arena.follow(
      RayCluster,
      (cluster, type) => type === "ADDED" && waiting.push(cluster) && free > 0 && void work(),
    );
    return [];
  },
};
