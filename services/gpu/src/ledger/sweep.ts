import type { Factory } from "@remuda/core/controller";
import { inParallel } from "@remuda/core/kube";
import {
  type Attempt,
  compareVersions,
  GANG,
  GANG_MEMBER,
  type GpuClaim,
  groupBy,
  type Hold,
  keyOf,
  type Pod,
  type Ref,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { isPodFinished } from "@remuda/core/workload";
import { DeviceWriter } from "./device-writer.ts";
import { gangKey, NodeCache } from "./node-cache.ts";
import { isGated } from "./pods.ts";

const BY_CLAIM = "claim";
const BY_GANG = "gang";
/** How long an attempt that another process may be about to commit is left alone. */
export const GRACE_MS = 1000;

/** Takes back the holds that no claim lists: those of released members, failed admissions and deleted claims. */
@injectable()
export class Sweep {
  /** By claim, when an attempt was first seen undecided. */
  private readonly undecided = new WeakMap<GpuClaim, number>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(DeviceWriter) private readonly devices: DeviceWriter,
  ) {
    const { cache } = factory.gpu.gpuDevice;
    cache.addIndexer(BY_CLAIM, ({ status }) => status?.holds?.map(({ claim }) => keyOf(claim)) ?? []);
    cache.addIndexer(
      BY_GANG,
      ({ status }) => status?.holds?.map(({ claim, gang }) => gangKey(claim.namespace, gang)) ?? [],
    );
  }

  /** The claims, deleted ones too, that hold cards for a gang. */
  holdersIn(gang: string | undefined): Ref[] {
    const devices = gang ? this.factory.gpu.gpuDevice.cache.getByIndex(BY_GANG, gang) : [];
    const holds = devices.flatMap(({ status }) => status?.holds ?? []);
    return holds.filter((hold) => gangKey(hold.claim.namespace, hold.gang) === gang).map(({ claim }) => claim);
  }

  /** An attempt of this process has failed, so there is nothing to wait for. */
  failed(claim: GpuClaim): void {
    this.undecided.set(claim, 0);
  }

  /**
   * Whether an attempt's fate is sealed: the claim is gone, or has moved past the version that the commit needs. If
   * it stays undecided past the grace, the claim is moved on. The cache then shows whether it was committed.
   */
  async seal(attempt: Attempt): Promise<boolean> {
    const { cache, client } = this.factory.gpu.gpuClaim;
    const isCurrent = (claim: GpuClaim | undefined): claim is GpuClaim =>
      claim?.metadata.uid === attempt.uid && compareVersions(claim.metadata.resourceVersion, attempt.version) >= 0;
    if (!isCurrent(cache.get(attempt))) await client.get(attempt);
    const claim = cache.get(attempt);
    if (claim?.metadata.uid !== attempt.uid || claim.metadata.resourceVersion !== attempt.version) return true;

    const since = this.undecided.get(claim) ?? Date.now();
    this.undecided.set(claim, since);
    if (Date.now() < since + GRACE_MS) return false;
    await client.updateStatus(claim, { ...claim.status, voided: (claim.status?.voided ?? 0) + 1 });
    return true;
  }

  async sweep(ref: Ref): Promise<void> {
    const { gpuClaim: claims, gpuDevice: devices } = this.factory.gpu;
    const carriers = devices.cache.getByIndex(BY_CLAIM, keyOf(ref));
    const unlisted = (holds: readonly Hold[]): Hold[] => {
      const listed = new Set(claims.cache.get(ref)?.status?.members?.map(({ id }) => id));
      return holds.filter(({ claim, member }) => keyOf(claim) === keyOf(ref) && !listed.has(member));
    };
    const allHolds = carriers.flatMap(({ status }) => status?.holds ?? []);
    const attempts = groupBy(unlisted(allHolds), ({ claim }) => `${claim.uid}/${claim.version}`);

    const spent = new Set<string>();
    for (const holds of attempts.values()) {
      const [first] = holds;
      if (!first) continue;
      if (await this.seal(first.claim))
        for (const { member } of await this.unused(first, unlisted(holds))) spent.add(member);
      else claims.enqueueAfter(ref, GRACE_MS);
    }
    const affected = carriers.filter(({ status }) => status?.holds?.some(({ member }) => spent.has(member)));
    await inParallel(affected, 16, ({ metadata }) => this.devices.release(metadata.name, spent));
  }

  /** A living claim drops a member only after its pod has stopped. For a deleted one, the pods must be asked. */
  private async unused({ claim, gang }: Hold, holds: readonly Hold[]): Promise<readonly Hold[]> {
    if (this.factory.gpu.gpuClaim.cache.get(claim)?.metadata.uid === claim.uid) return holds;
    const freeOf = (pods: readonly Pod[], candidates: readonly Hold[]): Hold[] => {
      const live = pods.filter((pod) => !isPodFinished(pod));
      const filled = new Set(live.map(({ metadata }) => metadata.annotations?.[GANG_MEMBER]));
      // The write that lifts a gate may still be on its way.
      return live.some(isGated) ? [] : candidates.filter(({ member }) => !filled.has(member));
    };
    const likely = freeOf(this.nodeCache.podsOf(gangKey(claim.namespace, gang)), holds);
    if (likely.length === 0) return likely;
    const { items } = await this.factory.core.pod.client.list({
      namespace: claim.namespace,
      labelSelector: `${GANG}=${gang}`,
    });
    const certain = freeOf(items, likely);
    if (certain.length < likely.length) this.factory.gpu.gpuClaim.enqueueAfter(claim, GRACE_MS);
    return certain;
  }
}
