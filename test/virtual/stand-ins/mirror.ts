import type { Feed, FeedSink } from "@remuda/core/controller";
import { untilAborted } from "@remuda/core/kube";
import { type Kind, type KubeObject, keyOf, oncePerObject, slim } from "@remuda/core/resources";
import type { Actor, Clock } from "../clock.ts";
import type { Random } from "../random.ts";
import type { Change, Store } from "./store.ts";

const slimmers = new Map<Kind, (object: KubeObject) => KubeObject>();

/** Every process gets the same trimmed copy, which saves the run's time. */
function slimmed(kind: Kind, object: KubeObject) {
  if (!slimmers.has(kind))
    slimmers.set(
      kind,
      oncePerObject((each: KubeObject) => slim(kind, each)),
    );
  return slimmers.get(kind)!(object);
}

/**
 * A stand-in for the watcher and NATS, as one process sees them. Each kind's changes come late, in batches that hold
 * only the last change of an object, and in no order with those of another kind.
 */
export class Mirror {
  /** By plural, the time until which nothing arrives. */
  readonly stalledUntil = new Map<string, number>();
  /** The longest that a batch usually takes. */
  lagMs = 40;
  readonly sinks = new Map<string, FeedSink>();

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
    private readonly actor: Actor,
    private readonly store: Store,
  ) {}

  readonly feed: Feed = (kind, sink, signal) => {
    const { clock, random, actor, store } = this;
    const batch = new Map<string, Change<KubeObject>>();
    const deliver = () => {
      const stalledMs = (this.stalledUntil.get(kind.plural) ?? 0) - clock.now;
      if (stalledMs > 0) return void clock.after(stalledMs, deliver, actor);
      for (const { after, last } of batch.values()) {
        if (after) sink.put(slimmed(kind, after));
        else sink.deleted(last.metadata);
      }
      batch.clear();
    };
    store.listen(kind, (change) => {
      if (!actor.isAlive) return;
      if (batch.size === 0)
        clock.after(random.between(1, this.lagMs + (random.chance(0.05) ? 400 : 0)), deliver, actor);
      batch.delete(keyOf(change.last.metadata));
      batch.set(keyOf(change.last.metadata), change);
    });
    for (const object of store.list(kind)) sink.put(slimmed(kind, object));
    this.sinks.set(kind.plural, sink);
    sink.synced(true);
    return untilAborted(signal);
  };
}
