import { controllerReference, type Kind, Pod, type PodTemplate, RayCluster, Service } from "@remuda/core/resources";
import { readSettings } from "@remuda/core/service";
import { desiredCluster } from "../../../services/ray/src/cluster/desired.ts";
import { settings } from "../../../services/ray/src/settings.ts";
import { namespace, type Operator } from "../arena.ts";

const WORKERS = 4;
const AT_ONCE = 32;

type Templates = (cluster: RayCluster) => { head: Partial<PodTemplate>; worker: Partial<PodTemplate> };

/** A bare client that makes the seven writes without which no cluster is ready, and does not wait for the pods. */
function floor(name: string, templatesOf: Templates): Operator {
  return {
    name,
    async start(arena) {
      const waiting: RayCluster[] = [];
      let templates: ReturnType<Templates> | undefined;
      let free = AT_ONCE;

      async function build(cluster: RayCluster) {
        const { head, worker } = (templates ??= templatesOf(cluster));
        const make = (kind: Kind, suffix: string, { metadata, spec }: { metadata?: object; spec?: object }) => {
          const own = {
            namespace,
            name: `${cluster.metadata.name}-${suffix}`,
            ownerReferences: [controllerReference(cluster)],
          };
          return arena.client(kind).create({ metadata: { ...metadata, ...own }, spec });
        };
        await Promise.all([
          make(Service, "head-svc", { spec: { clusterIP: "None" } }),
          make(Pod, "head", head),
          ...Array.from({ length: WORKERS }, (_, i) => make(Pod, `worker-${i}`, worker)),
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
}

export const floors = [
  floor("Floor, bare pods", ({ spec }) => ({
    head: spec.headGroupSpec.template as PodTemplate,
    worker: spec.workerGroupSpecs![0]!.template as PodTemplate,
  })),
  // With the commands, variables, probes and init container that a Ray pod needs.
  floor("Floor, Ray's pods", (cluster) => {
    const { head, workers } = desiredCluster(cluster, readSettings(settings, {}));
    return { head: head.final, worker: workers[0]!.final };
  }),
];
