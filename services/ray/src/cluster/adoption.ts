import type { Controller } from "@remuda/core/controller";
import { ApiError, inParallel } from "@remuda/core/kube";
import {
  controllerOf,
  controllerReference,
  isDeleting,
  keyOf,
  Pod,
  RayCluster,
  type Ref,
} from "@remuda/core/resources";
import { injectable, injectController } from "@remuda/core/service";
import { CLUSTER } from "../names.ts";
import { SPEC_HASH } from "./plan.ts";
import { isRayNode } from "./replicas.ts";
import { HASH_VERSION, HASHED_BY } from "./spec-hash.ts";

const INDEX = "orphanOf";

/** Takes in pods that Remuda did not make for this cluster, without restarting them. */
@injectable()
export class Adoption {
  constructor(
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
  ) {
    this.pods.cache.addIndexer(INDEX, (pod) => claimantsOf(pod).map(keyOf));
    this.clusters.watches(this.pods, claimantsOf);
  }

  /** Pods with the cluster's labels and no owner, as `kubectl delete --cascade=orphan` leaves them. */
  async orphans(cluster: RayCluster): Promise<void> {
    const orphans = this.pods.cache.getByIndex(INDEX, keyOf(cluster.metadata));
    if (orphans.length === 0) return;
    // If this very cluster is being deleted so, owning its pods again would delete them with it.
    const live = await this.clusters.client.get(cluster.metadata);
    if (live?.metadata.uid !== cluster.metadata.uid || isDeleting(live)) {
      throw new ApiError(409, "Conflict", `RayCluster ${keyOf(cluster.metadata)} is being deleted`);
    }
    await inParallel(orphans, 8, ({ metadata }) => {
      const ownerReferences = [...(metadata.ownerReferences ?? []), controllerReference(cluster)];
      return this.pods.client.patchIfUnchanged(metadata, { metadata: { ownerReferences } });
    });
  }

  /** A head whose hash another operator computed is taken to be current. */
  async restamp(head: Pod | undefined, hash: string): Promise<void> {
    if (!head || isDeleting(head) || head.metadata.annotations?.[HASHED_BY] === HASH_VERSION) return;
    const annotations = { [SPEC_HASH]: hash, [HASHED_BY]: HASH_VERSION };
    await this.pods.client.patchIfUnchanged(head.metadata, { metadata: { annotations } });
  }
}

function claimantsOf(pod: Pod): Ref[] {
  const { namespace, labels } = pod.metadata;
  const name = labels?.[CLUSTER];
  return name && !controllerOf(pod) && isRayNode(pod) && !isDeleting(pod) ? [{ namespace, name }] : [];
}
