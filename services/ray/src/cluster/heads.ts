import type { Controller } from "@remuda/core/controller";
import { controllerOf, isDeleting, Pod, type RayCluster } from "@remuda/core/resources";
import { injectable, injectController } from "@remuda/core/service";
import { isDead, isHead } from "./replicas.ts";

const INDEX = "headOf";

/** Finds a cluster's head without going through its workers. */
@injectable()
export class Heads {
  constructor(@injectController(Pod) private readonly pods: Controller<Pod>) {
    this.pods.cache.addIndexer(INDEX, (pod) => (isHead(pod) ? [controllerOf(pod)?.uid] : []));
  }

  /** The live one, or failing that one that has died or is being deleted. */
  of({ metadata }: RayCluster): Pod | undefined {
    const heads = this.pods.cache.getByIndex(INDEX, metadata.uid);
    return heads.find((pod) => !isDeleting(pod) && !isDead(pod)) ?? heads[0];
  }
}
