import type { Factory } from "@remuda/core/controller";
import { type GpuQueue, type QueueStatus, type Reservation, sameJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { Sweep } from "./sweep.ts";

/**
 * The one writer of GpuQueue status, which guards each limit as the devices guard their cards.
 *
 * A queue's use is summed from its claims, and its status lists only the admissions under way, so that it stays small
 * however many run. That sum is sound if the cache holds every commit made before the queue's present version. It does
 * if this process wrote that version; if anyone else did, the cache is checked against the API server first.
 */
@injectable()
export class QueueWriter {
  private trusted = new Map<string, string>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(Sweep) private readonly sweep: Sweep,
  ) {}

  /** Resolves once the claims in the cache account for every queue as the cache now shows it. */
  async catchUp(signal: AbortSignal): Promise<void> {
    while (!this.isCaughtUp()) {
      const versions = this.queues().map(({ metadata }) => [metadata.uid, metadata.resourceVersion] as const);
      await this.factory.gpu.gpuClaim.replica.verify(signal);
      this.trusted = new Map(versions);
    }
  }

  isCaughtUp(): boolean {
    return this.queues().every(({ metadata }) => this.trusted.get(metadata.uid) === metadata.resourceVersion);
  }

  queues(): GpuQueue[] {
    const { cache } = this.factory.gpu.gpuQueue;
    return cache.listValid();
  }

  /** Fails if the queue has changed since the decision was made. */
  async write(queue: GpuQueue, status: QueueStatus): Promise<void> {
    if (sameJson(queue.status, status)) return;
    const { uid, resourceVersion } = queue.metadata;
    const written = await this.factory.gpu.gpuQueue.client.updateStatus(queue, status);
    if (this.trusted.get(uid) === resourceVersion) this.trusted.set(uid, written.metadata.resourceVersion);
  }

  /** The reservations that may still be committed. */
  async outstanding({ status }: GpuQueue): Promise<Reservation[]> {
    const reservations = status?.reservations ?? [];
    const sealed = await Promise.all(reservations.map(({ claim }) => this.sweep.seal(claim).catch(() => false)));
    return reservations.filter((_, i) => !sealed[i]);
  }
}
