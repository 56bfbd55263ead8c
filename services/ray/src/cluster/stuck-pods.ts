import type { Controller } from "@remuda/core/controller";
import { GpuClaim, Pod, type RayCluster, unpacked } from "@remuda/core/resources";
import { inject, injectable, injectController } from "@remuda/core/service";
import { claimRefOf, isPodFinished } from "@remuda/core/workload";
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
    @injectController(GpuClaim) private readonly claims: Controller<GpuClaim>,
    @inject(raySettings) private readonly settings: RaySettings,
  ) {}

  /** In epoch milliseconds, and Infinity for a pod that is not being deleted. */
  stuckAt({ metadata: { deletionTimestamp: endOfGrace } }: Pod): number {
    return endOfGrace ? Date.parse(endOfGrace) + this.settings.RAY_STUCK_SECONDS * 1000 : Infinity;
  }

  isStuck(pod: Pod, now: Date): boolean {
    return this.stuckAt(pod) <= now.getTime();
  }

  /** Those that hold a place in the cluster's admitted GpuClaim. */
  booked(cluster: RayCluster, now: Date): Pod[] {
    const claim = this.claims.cache.get(claimRefOf(cluster));
    const stuck = claim?.status?.lifecycle?.phase === "Admitted" ? this.of(cluster, now) : [];
    if (!claim || stuck.length === 0) return [];
    const members = new Set(unpacked(claim).status?.members?.map(({ pod, evicted }) => !evicted && pod?.uid));
    return stuck.filter((pod) => members.has(pod.metadata.uid) && !isPodFinished(pod));
  }

  private of(cluster: RayCluster, now: Date): Pod[] {
    return this.pods.cache.ownedBy(cluster).filter((pod) => this.isStuck(pod, now));
  }

  /** Takes a stuck head out of the head Service, which publishes pods that are not ready and would name two heads. */
  async unpublishHeads(cluster: RayCluster, now: Date): Promise<void> {
    for (const pod of this.of(cluster, now)) {
      if (!isHead(pod) || !pod.metadata.labels?.[IDENTIFIER]) continue;
      await this.pods.client.patchIfUnchanged(pod.metadata, { metadata: { labels: { [IDENTIFIER]: null } } });
    }
  }
}
