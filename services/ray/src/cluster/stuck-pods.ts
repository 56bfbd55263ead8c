import type { Controller } from "@remuda/core/controller";
import { Pod, type RayCluster } from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import { IDENTIFIER } from "../names.ts";
import { type RaySettings, raySettings } from "../settings.ts";
import { isHead } from "./replicas.ts";

/**
 * Pods that stay Terminating past their grace period, as they do on a node that cannot be reached. They count as gone.
 * Forcing them out of the API server is the gc service's job.
 */
@injectable()
export class StuckPods {
  constructor(
    @injectController(Pod) private readonly pods: Controller<Pod>,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** In epoch milliseconds, and Infinity for a pod that is not being deleted. */
  stuckAt({ metadata: { deletionTimestamp: endOfGrace } }: Pod): number {
    return endOfGrace ? Date.parse(endOfGrace) + this.settings.RAY_STUCK_SECONDS * 1000 : Infinity;
  }

  isStuck(pod: Pod, now: Date): boolean {
    return this.stuckAt(pod) <= now.getTime();
  }

  /** Takes a stuck head out of the head Service, which publishes pods that are not ready and would name two heads. */
  async unpublishHeads(cluster: RayCluster, now: Date): Promise<void> {
    for (const pod of this.pods.cache.ownedBy(cluster)) {
      if (!this.isStuck(pod, now) || !isHead(pod) || !pod.metadata.labels?.[IDENTIFIER]) continue;
      await this.pods.client.patchIfUnchanged(pod.metadata, { metadata: { labels: { [IDENTIFIER]: null } } });
    }
  }
}
