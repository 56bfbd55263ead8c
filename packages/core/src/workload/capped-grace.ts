import { LRUCache } from "lru-cache";
import { type Client, ignore, inParallel, isTransient } from "../kube/index.ts";
import { type GpuClaim, MOST_MEMBERS, type Pod, unpacked } from "../resources/index.ts";

/**
 * Deletes a victim's pods whose grace period its queue cuts short. That must come before their owner or Kubernetes'
 * garbage collector deletes them, because a kubelet keeps the grace period of the first request and ignores a shorter one.
 */
export class CappedGrace {
  private readonly deleted = new LRUCache<string, true>({ max: 4 * MOST_MEMBERS });

  constructor(private readonly pods: Client<Pod>) {}

  /** `isStored` says whether the workload's own status shows the eviction of its gang. A shrink need not wait for that. */
  async deletePods(claim: GpuClaim | undefined, isStored: boolean): Promise<void> {
    if (!claim?.status?.eviction && !claim?.status?.shrink) return;
    const { metadata, spec, status } = unpacked(claim);
    const due = (status?.members ?? []).flatMap(({ pod, evicted, cappedGraceSeconds }) => {
      const isDue = pod && cappedGraceSeconds !== undefined && (isStored || evicted || spec.partial);
      return isDue && !this.deleted.has(pod.uid) ? { ...pod, gracePeriodSeconds: cappedGraceSeconds } : [];
    });
    await inParallel(due, 16, async ({ name, uid, gracePeriodSeconds }) => {
      const target = { namespace: metadata.namespace, name, uid };
      await this.pods.delete(target, { gracePeriodSeconds }).catch(ignore((error) => !isTransient(error)));
      this.deleted.set(uid, true);
    });
  }
}
