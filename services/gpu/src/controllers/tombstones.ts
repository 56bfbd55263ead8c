import type { Factory } from "@remuda/core/controller";
import { GANG, GpuClaim, isDeleting } from "@remuda/core/resources";
import { tokens } from "@remuda/core/service";
import { isPodFinished } from "@remuda/core/workload";
import { inject, injectable } from "tsyringe";
import { ClaimCache, tombstoneRef } from "../ledger/claim-cache.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { gangKey } from "../ledger/pods.ts";
import { deleteStrayPods } from "../ledger/stray-pods.ts";

/** How long the pods of a deleted claim are expected to go by themselves, as when their workload was deleted too. */
const PATIENCE_MS = 10_000;

/** Ends the tombstone of a deleted claim once its pods, which are then counted by themselves, can take no more cards. */
@injectable()
export class Tombstones {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
  ) {}

  /** A tombstone is reconciled under its own key, in the work queue of the claims. */
  register(): void {
    const { gpuClaim: controller } = this.factory.gpu;
    const enqueue = (claim: GpuClaim): void => {
      if (this.claims.isTombstone(claim)) controller.enqueue(tombstoneRef(claim));
    };
    this.claims.cache.listen((_, after) => after && enqueue(after));
    this.factory.whileActive("ending tombstones", async () => this.claims.cache.list().forEach(enqueue));
    controller.onChange(async (stored, ref) => {
      const tombstone = stored ? undefined : this.claims.cache.get(ref);
      if (tombstone) await this.reconcile(tombstone);
    });
  }

  private async reconcile(tombstone: GpuClaim): Promise<void> {
    const { metadata, spec, status } = tombstone;
    const { core, gpu } = this.factory;
    const pods = this.nodeCache.podsOf(gangKey(metadata.namespace, spec.gang));
    const waited = Math.abs(Date.now() - Date.parse(status?.lifecycle?.since ?? ""));
    if (waited < PATIENCE_MS && pods.some((pod) => !isDeleting(pod) && !isPodFinished(pod)))
      return gpu.gpuClaim.enqueueAfter(tombstoneRef(tombstone), PATIENCE_MS - waited);

    const { items } = await core.pod.client.list({
      namespace: metadata.namespace,
      labelSelector: `${GANG}=${spec.gang}`,
    });
    for (const pod of items) core.pod.replica.present(pod);
    await deleteStrayPods(items, this.claims, core.pod.client);
    this.claims.dropTombstone(tombstone);
  }
}
