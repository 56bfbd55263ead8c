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
import { isRayNode } from "./replicas.ts";
import { HASH_VERSION, HASHED_BY, SPEC_HASH } from "./spec-hash.ts";

const INDEX = "orphanOf";

/** Adopts pods that Remuda did not make for this cluster, without restarting them. */
@injectable()
export class Adoption {
  constructor(
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
  ) {
    this.pods.cache.addIndexer(INDEX, (pod) => adoptersOf(pod).map(keyOf));
    this.clusters.watches(this.pods, adoptersOf);
  }

  /** Pods with the cluster's labels and no owner, as `kubectl delete --cascade=orphan` leaves them. */
  async orphans(cluster: RayCluster): Promise<void> {
    const orphans = this.pods.cache.getByIndex(INDEX, keyOf(cluster.metadata));
    if (orphans.length === 0) return;
    // If it is this cluster that is being deleted, a new owner reference would have its pods deleted with it.
    const live = await this.clusters.client.get(cluster.metadata);
    if (live?.metadata.uid !== cluster.metadata.uid || isDeleting(live)) {
      throw new ApiError(409, "Conflict", `RayCluster ${keyOf(cluster.metadata)} is being deleted`);
    }
    await inParallel(orphans, 8, ({ metadata }) => {
      const ownerReferences = [...(metadata.ownerReferences ?? []), controllerReference(cluster)];
      return this.pods.client.patchIfUnchanged(metadata, { metadata: { ownerReferences } });
    });
  }

  /** Replaces KubeRay's hash on a head with ours, so that taking the cluster over does not count as an edit. */
  async restamp(head: Pod | undefined, hash: string): Promise<void> {
    if (!head || isDeleting(head) || head.metadata.annotations?.[HASHED_BY] === HASH_VERSION) return;
    const annotations = { [SPEC_HASH]: hash, [HASHED_BY]: HASH_VERSION };
    await this.pods.client.patchIfUnchanged(head.metadata, { metadata: { annotations } });
  }
}

function adoptersOf(pod: Pod): Ref[] {
  const { namespace, labels } = pod.metadata;
  const name = labels?.[CLUSTER];
  return name && !controllerOf(pod) && isRayNode(pod) && !isDeleting(pod) ? [{ namespace, name }] : [];
}
