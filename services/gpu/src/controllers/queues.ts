import { Controller } from "@remuda/core/controller";
import type { Log } from "@remuda/core/kube";
import { inParallel, isNotFound, isTransient } from "@remuda/core/kube";
import { GpuQueue, sameJson } from "@remuda/core/resources";
import { injectController, tokens } from "@remuda/core/service";
import { inject, injectable } from "tsyringe";
import type { CycleResult } from "../scheduler/cycle.ts";
import type { History } from "../scheduler/order/history.ts";
import { queueStatus } from "../scheduler/queue-status.ts";
import type { Settings } from "../settings.ts";
import { settingsToken } from "../settings.ts";

/** Writes each GpuQueue's figures, at most once in `GPU_SETTLE_SECONDS`. */
@injectable()
export class QueueStatuses {
  /** By queue, on a clock that is never set back. */
  private readonly writtenAt = new Map<string, number>();

  constructor(
    @injectController(GpuQueue) private readonly queues: Controller<GpuQueue>,
    @inject(tokens.log) private readonly log: Log,
    @inject(settingsToken) private readonly settings: Settings,
  ) {
    queues.cache.listen((before, after) => {
      if (before && !after) this.writtenAt.delete(before.metadata.uid);
    });
  }

  /** Gives how long it is until a status that had to wait may be written, in milliseconds. */
  async write(outcome: CycleResult, queues: readonly GpuQueue[], history: History): Promise<number> {
    const everyMs = 1000 * this.settings.GPU_SETTLE_SECONDS;
    let wait = Infinity;
    await inParallel(queues, 16, async (queue) => {
      const status = {
        ...queueStatus(queue, queues, outcome, new Date()),
        history: history.stored(queue.metadata.name),
      };
      if (sameJson(queue.status, status)) return;
      const left = (this.writtenAt.get(queue.metadata.uid) ?? -Infinity) + everyMs - performance.now();
      if (left > 0) return void (wait = Math.min(wait, left));

      this.writtenAt.set(queue.metadata.uid, performance.now());
      await this.queues.client.updateStatus(queue, status).catch((err: unknown) => {
        if (!isTransient(err) && !isNotFound(err)) this.log.warn({ err }, "could not write a queue's status");
        wait = Math.min(wait, Math.max(everyMs, 100));
      });
    });
    return wait;
  }
}
