import type { Controller } from "@remuda/core/controller";
import { controllerOf, isDeleting, oncePerObject, Pod, RayCluster } from "@remuda/core/resources";
import { injectable, injectController } from "@remuda/core/service";
import { NODE_TYPE } from "../names.ts";
import { STORAGE_NAMESPACE } from "./fault-tolerance.ts";
import { mayBeSame, redisKeysOf } from "./redis-keys.ts";

export const REDIS_FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer";
const INDEX = "redisPrefix";

/** Finds the clusters that share keys in Redis, as those of a RayService with `externalStorageNamespace` do. */
@injectable()
export class RedisUsers {
  private readonly keysOf = oncePerObject(redisKeysOf);

  constructor(
    @injectController(RayCluster) private readonly clusters: Controller<RayCluster>,
    @injectController(Pod) private readonly pods: Controller<Pod>,
  ) {
    this.clusters.cache.addIndexer(INDEX, (cluster) => [this.keysOf(cluster)?.prefix]);
  }

  /** Whether anything but this cluster needs its keys: another cluster, or a head that was made from an earlier spec. */
  hasOthers(cluster: RayCluster): boolean {
    if (this.sharing(cluster).some((other) => !isDeleting(other))) return true;
    const { namespace, uid } = cluster.metadata;
    const prefix = this.keysOf(cluster)?.prefix;
    const usesPrefix = (head: Pod): boolean =>
      head.metadata.annotations?.[STORAGE_NAMESPACE] === prefix && !isDeleting(head) && controllerOf(head)?.uid !== uid;
    const isLeaving = (head: Pod): boolean => {
      const reference = controllerOf(head);
      const owner = reference && this.clusters.cache.get({ namespace, name: reference.name });
      return reference !== undefined && (owner?.metadata.uid !== reference.uid || isDeleting(owner));
    };
    const heads = prefix ? this.pods.cache.list({ namespace, matchLabels: { [NODE_TYPE]: "head" } }) : [];
    return heads.some((head) => usesPrefix(head) && !isLeaving(head));
  }

  /** A deleted cluster whose clean-up may yet remove the keys that this one is about to use. */
  cleaningUp(cluster: RayCluster): RayCluster | undefined {
    return this.sharing(cluster).find(
      (other) => isDeleting(other) && other.metadata.finalizers?.includes(REDIS_FINALIZER),
    );
  }

  private sharing(cluster: RayCluster): RayCluster[] {
    const keys = this.keysOf(cluster);
    if (!keys) return [];
    return this.clusters.cache.getByIndex(INDEX, keys.prefix).filter((other) => {
      const theirs = this.keysOf(other);
      return other.metadata.uid !== cluster.metadata.uid && theirs && mayBeSame(keys, theirs);
    });
  }
}
