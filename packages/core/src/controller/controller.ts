import type { Apply } from "../apply/index.ts";
import { remoteOwnerOf } from "../apply/ownership.ts";
import { Client, isTransient, type Kube, type Recorder } from "../kube/index.ts";
import {
  controllerOf,
  isDeleting,
  isKind,
  type Kind,
  type KubeObject,
  keyOf,
  type Ref,
  refOf,
} from "../resources/index.ts";
import { Cache } from "./cache.ts";
import type { ControllerMetrics } from "./metrics.ts";
import type { ControllersOptions } from "./options.ts";
import { type Predicate, type Predicates, passes, toPredicates } from "./predicates.ts";
import { Replica, type Transform } from "./replica.ts";
import { WorkQueue } from "./work-queue.ts";

/**
 * Brings the world in line with one object, which is undefined once it is gone. It runs again when the object or
 * something watched changes, when a wait from `enqueueAfter` ends, and with back-off if it throws.
 */
export type Handler<T> = (object: T | undefined, ref: Ref) => void | Promise<void>;

/** Work that is not tied to one object. Its signal aborts when leadership or sync is lost, and it later starts anew. */
export type Runnable = (signal: AbortSignal) => Promise<void>;

/** The controllers of one process, one per kind. They run, and may write, only while every cache is known to be current. */
export interface SharedControllers {
  readonly options: ControllersOptions;
  /** Refuses writes while the controllers are not active. */
  readonly kube: Kube;
  readonly apply: Apply;
  readonly recorder: Recorder;
  readonly metrics: ControllerMetrics;
  /** Whether the process leads and its caches are in sync. */
  readonly active: boolean;
  /** The plurals of the kinds whose caches are out of sync. */
  readonly unsynced: string[];
  /** The kind's shared controller. Ask for each kind while composing, before the caches fill. */
  for<T extends KubeObject>(kind: Kind<T>): Controller<T>;
  whileActive(name: string, runnable: Runnable): void;
  /** Fills the caches and reconciles, for a process that needs no leader election. */
  start(signal: AbortSignal): Promise<void>;
  /** Keeps the caches filled until the signal aborts. A standby does only this. */
  fill(signal: AbortSignal): Promise<void>;
  /** Reconciles for one term of leadership, pausing whenever a cache is out of sync. */
  lead(term: AbortSignal): Promise<void>;
}

/** One kind's client, cache and work queue. Everything in a service that deals with the kind shares it. */
export class Controller<T extends KubeObject> {
  readonly cache: Cache<T>;
  /** Live reads and writes. The cache shows each answer at once. */
  readonly client: Client<T>;
  readonly replica: Replica<T>;
  readonly queue = new WorkQueue({
    work: (key) => this.reconcile(key),
    onError: (key, error) => this.report(key, error),
  });
  private readonly handlers: Handler<T>[] = [];
  private readonly sources: (() => void)[] = [];
  private readonly childUpdates = new Map<object, unknown>();

  constructor(
    readonly kind: Kind<T>,
    readonly controllers: SharedControllers,
  ) {
    const { kube, namespaces = [] } = controllers.options;
    this.cache = new Cache(kind);
    this.replica = new Replica(this.cache, kube.client(kind), namespaces);
    this.client = new Client(kind, controllers.kube.transport, this.replica);
  }

  /**
   * Saves memory on objects that no handler in this process needs, or needs whole. Call it before the caches fill.
   * An object that the process has read or written itself is cached all the same.
   */
  transform(transform: Transform<T>): void {
    this.replica.transform = transform;
  }

  /** Handlers run in the order of registration. All of them run for a change that passes the `when` of any. */
  onChange(handler: Handler<T>, when?: Predicate<T> | Predicates<T>): void {
    this.handlers.push(handler);
    this.watches(this, ({ metadata }) => [metadata], when);
  }

  /**
   * Holds `finalizer` on each object that `needs` it, and on deletion until `cleanUp` returns true.
   * Register it before the handlers that create what it cleans up.
   */
  onRemove(
    finalizer: string,
    cleanUp: (object: T) => boolean | Promise<boolean>,
    needs: (object: T) => boolean = () => true,
  ): void {
    this.onChange(async (object) => {
      if (!object) return;
      if (!isDeleting(object)) {
        if (!this.cache.schemaProblemOf(object)) await this.setFinalizer(object, finalizer, needs(object));
      } else if (object.metadata.finalizers?.includes(finalizer) && (await cleanUp(object))) {
        const latest = this.cache.get(object.metadata);
        if (latest?.metadata.uid === object.metadata.uid) await this.setFinalizer(latest, finalizer, false);
      }
    });
  }

  /** Adds or removes a finalizer, unless the object has changed since this copy of it. */
  async setFinalizer({ metadata }: T, finalizer: string, wanted: boolean): Promise<void> {
    const held = metadata.finalizers ?? [];
    if (held.includes(finalizer) === wanted) return;
    const finalizers = wanted ? [...held, finalizer] : held.filter((other) => other !== finalizer);
    await this.client.patchIfUnchanged(metadata, { metadata: { finalizers } });
  }

  /** A change to an object of `other` enqueues the objects that `affected` names, for its old and its new state. */
  watches<Other extends KubeObject>(
    other: Controller<Other>,
    affected: (object: Other) => readonly Ref[],
    when?: Predicate<Other> | Predicates<Other>,
  ): void {
    const predicates = toPredicates(when);
    const enqueueAffected = (object: Other | undefined): void => {
      if (object) for (const ref of affected(object)) this.enqueue(ref);
    };
    other.cache.listen((before, after) => {
      if (!this.controllers.active || !passes(predicates, before, after)) return;
      enqueueAffected(before);
      enqueueAffected(after);
    });
    this.sources.push(() => {
      // An object that fails its schema is still reconciled, so that its status can say so.
      const objects = other.kind.kind === this.kind.kind ? other.cache.list() : other.cache.listValid();
      for (const object of objects) if (predicates.generic?.(object) ?? true) enqueueAffected(object);
    });
  }

  /** A change to a child enqueues its owner. */
  owns<Child extends KubeObject>(child: Controller<Child>, when?: Predicate<Child> | Predicates<Child>): void {
    const ownerOf = (object: Child): Ref[] => {
      const local = controllerOf(object);
      const owner = local ? { ...local, namespace: object.metadata.namespace } : remoteOwnerOf(object);
      if (!owner || !isKind(this.kind, owner)) return [];
      return [{ name: owner.name, namespace: this.kind.namespaced ? owner.namespace : undefined }];
    };
    const predicates = toPredicates(when);
    const update: Predicate<Child> = (before, after) => {
      // `filterChildUpdates` stored it under this very controller.
      const filter = this.childUpdates.get(child) as Predicate<Child> | undefined;
      return (filter?.(before, after) ?? true) && passes(predicates, before, after);
    };
    this.watches(child, ownerOf, { ...predicates, update });
  }

  /** Narrows every `owns` of this child kind, that of a generating handler included, to the updates that pass. */
  filterChildUpdates<Child extends KubeObject>(child: Controller<Child>, when: Predicate<Child>): void {
    this.childUpdates.set(child, when);
  }

  enqueue(ref: Ref): void {
    if (this.controllers.active) this.queue.add(keyOf(ref));
  }

  /** The key's next reconcile cancels the wait, so ask again in every reconcile that needs it. */
  enqueueAfter(ref: Ref, ms: number): void {
    if (this.controllers.active) this.queue.addAfter(keyOf(ref), ms);
  }

  /** As `enqueueAfter`, for a time in epoch milliseconds. Undefined and Infinity mean never. */
  enqueueAt(ref: Ref, time: number | undefined): void {
    if (time !== undefined && Number.isFinite(time)) this.enqueueAfter(ref, time - Date.now());
  }

  /** Enqueues every key that a change could have enqueued while the controllers were not active. */
  enqueueAll(): void {
    for (const enqueueFromSource of this.sources) enqueueFromSource();
  }

  private async reconcile(key: string): Promise<void> {
    const ref = refOf(key);
    const done = this.controllers.metrics.reconcileSeconds.startTimer({ kind: this.kind.kind });
    this.queue.cancelTimer(key);
    try {
      for (const handler of this.handlers) if (this.controllers.active) await handler(this.cache.get(ref), ref);
    } finally {
      done();
    }
  }

  private report(key: string, error: unknown): void {
    const { log } = this.controllers.options;
    const fields = { kind: this.kind.kind, key, err: error };
    if (isTransient(error)) return log.debug(fields, "reconcile was interrupted and will be tried again");
    this.controllers.metrics.reconcileErrors.inc({ kind: this.kind.kind });
    log.warn(fields, "reconcile failed and will be tried again");
  }
}
