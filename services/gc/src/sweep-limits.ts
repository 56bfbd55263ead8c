// The sweeps of `remuda run --sweep`, which have nothing to do with the collector's own.
import type { Controller, Factory } from "@remuda/core/controller";
import { WorkQueue } from "@remuda/core/controller";
import { inParallel, isTransient, type Log } from "@remuda/core/kube";
import {
  bySweepIndex,
  isDeleting,
  isFinished,
  isSuspended,
  type KubeObject,
  keyOf,
  lifecycleOf,
  RayJob,
  refOf,
  SWEEP,
  SWEEP_MAX_RUNNING,
  SWEEP_WAITING,
  sweepOf,
  TrainJob,
  waitsForSweep,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";

/** The waiting jobs of one sweep that there is room for now. A job that waits in a GpuQueue takes room too. */
export function dueInSweep(jobs: readonly KubeObject[]): KubeObject[] {
  const left = jobs.filter((job) => sweepOf(job) && !isFinished(lifecycleOf(job)) && !isDeleting(job));
  const waiting = left.filter(waitsForSweep).sort(bySweepIndex);
  const most = Number(waiting[0]?.metadata.annotations?.[SWEEP_MAX_RUNNING]) || 1;
  return waiting.slice(0, Math.max(most - left.filter((job) => !isSuspended(job)).length, 0));
}

const BY_SWEEP = "sweep";

function sweepKeys(job: KubeObject | undefined): string[] {
  const name = job && sweepOf(job);
  return name ? [keyOf({ namespace: job.metadata.namespace, name })] : [];
}

/** Resumes the jobs of a sweep as others end, so that the sweep goes on without the command that made it. */
@injectable()
export class SweepLimits {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
  ) {}

  register(): void {
    this.limit(this.factory.for(TrainJob));
    this.limit(this.factory.for(RayJob));
  }

  private limit<T extends KubeObject>(jobs: Controller<T>): void {
    const { factory } = this;
    const sweeps = new WorkQueue({
      workers: 2,
      work: async (key) => {
        if (factory.active && dueInSweep(jobs.cache.getByIndex(BY_SWEEP, key)).length > 0)
          await this.resumeDue(jobs, key);
      },
      onError: (key, err) => isTransient(err) || this.log.warn({ key, err }, "could not resume a job of a sweep"),
    });
    jobs.cache.addIndexer(BY_SWEEP, sweepKeys);
    jobs.cache.listen((before, after) => [before, after].flatMap(sweepKeys).forEach((key) => sweeps.add(key)));
    factory.whileActive(`limiting sweeps of ${jobs.kind.plural}`, async () =>
      jobs.cache
        .list()
        .flatMap(sweepKeys)
        .forEach((key) => sweeps.add(key)),
    );
  }

  /** The cache may lack a job that runs, so the room is counted from a live list. */
  private async resumeDue<T extends KubeObject>({ client }: Controller<T>, key: string): Promise<void> {
    const { namespace, name } = refOf(key);
    const { items } = await client.list({ namespace, labelSelector: `${SWEEP}=${name}` });
    const patch = { metadata: { annotations: { [SWEEP_WAITING]: null } }, spec: { suspend: false } };
    await inParallel(dueInSweep(items), 8, ({ metadata }) => client.patchIfUnchanged(metadata, patch));
  }
}
