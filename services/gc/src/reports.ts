import { remoteOwnerOf } from "@remuda/core/apply";
import { type Bus, publish, type RemudaEvent, toEvent } from "@remuda/core/events";
import type { Log, Recorder } from "@remuda/core/kube";
import { controllerOf, type KubeObject, keyOf, lifecycleOf, messageOf, timestamp } from "@remuda/core/resources";
import { inject, injectable, Metrics, type Registry, tokens } from "@remuda/core/service";
import type { Garbage } from "./candidate.ts";

/** Tells of the collector's work in events, metrics and the log. */
@injectable()
export class Reports {
  private readonly metrics: GcMetrics;

  constructor(
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(tokens.recorder) private readonly recorder: Recorder,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.metrics) registry: Registry,
  ) {
    this.metrics = new GcMetrics(registry);
  }

  async collected(garbage: Garbage, gpus: number): Promise<void> {
    const { object, reason } = garbage;
    this.log.info({ ...fieldsOf(object), reason, gpus }, `collected: ${garbage.message}`);
    this.metrics.collected.inc({ kind: object.kind, reason });
    this.metrics.gpus.inc({ kind: object.kind }, gpus);
    await publish(this.bus, collectedEvent(garbage, gpus, new Date())).catch((err: unknown) =>
      this.log.warn({ ...fieldsOf(object), err }, "could not publish a collected event"),
    );
  }

  wouldCollect({ object, reason, message }: Garbage): void {
    this.log.info({ ...fieldsOf(object), reason }, `would collect: ${message}`);
    this.metrics.reported.inc({ kind: object.kind, reason });
    this.recorder.normal(object, "WouldCollect", `a dry run spared it: ${message}`);
  }

  warn(object: KubeObject, reason: string, message: string): void {
    this.recorder.warning(object, reason, message);
  }

  failed(object: KubeObject, err: unknown): void {
    this.log.warn({ ...fieldsOf(object), err }, "could not collect an object");
    this.metrics.failures.inc({ kind: object.kind });
    this.warn(object, "CollectionFailed", messageOf(err));
  }

  swept({ deferred, stuck }: { deferred: number; stuck: number }): void {
    if (deferred > 0) this.log.warn({ deferred }, "reached GC_MAX_DELETIONS; the rest wait for the next timed sweep");
    this.metrics.sweeps.inc();
    this.metrics.deferred.set(deferred);
    this.metrics.stuck.set(stuck);
  }
}

function fieldsOf({ kind, metadata }: KubeObject): { kind: string; key: string; uid: string } {
  return { kind, key: keyOf(metadata), uid: metadata.uid };
}

function collectedEvent({ object, reason, message, force }: Garbage, gpus: number, now: Date): RemudaEvent {
  const { namespace, name, uid } = object.metadata;
  const controller = controllerOf(object) ?? remoteOwnerOf(object);
  const owner = controller && { kind: controller.kind, name: controller.name, uid: controller.uid };
  const { phase, queue } = lifecycleOf(object) ?? {};
  return toEvent({
    // A pod can be removed twice: gracefully as an orphan, and then by force.
    id: `${uid}:collected:${force ? 2 : 1}`,
    service: "gc",
    time: timestamp(now),
    data: { type: "collected", kind: object.kind, namespace, name, uid, owner, phase, reason, message, queue, gpus },
  });
}

class GcMetrics extends Metrics {
  readonly collected = this.counter(
    "remuda_gc_collected_total",
    "Objects that the collector deleted.",
    "kind",
    "reason",
  );
  readonly gpus = this.counter("remuda_gc_gpus_freed_total", "Cards that those objects held.", "kind");
  readonly reported = this.counter("remuda_gc_dry_run_total", "Objects that a dry run spared.", "kind", "reason");
  readonly failures = this.counter("remuda_gc_failures_total", "Removals that the API server refused.", "kind");
  readonly sweeps = this.counter("remuda_gc_sweeps_total", "Sweeps that ran to their end.");
  readonly deferred = this.gauge("remuda_gc_deferred", "Objects that the cap on deletions left for a later sweep.");
  readonly stuck = this.gauge("remuda_gc_stuck_pods", "Pods left Terminating on unreachable nodes.");
}
