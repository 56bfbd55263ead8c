import { remoteOwnerOf } from "../apply/ownership.ts";
import { Client, isTransient } from "../kube/index.ts";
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
import type { Controllers } from "./controllers.ts";
import type { Predicate } from "./predicates.ts";
import { Replica } from "./replica.ts";
import { WorkQueue } from "./work-queue.ts";

/**
 * Brings the world in line with one object, which is undefined once it is gone. It runs again when the object or
 * something watched changes, when a wait from `enqueueAfter` ends, and with back-off if it throws.
 */
export type Handler<T> = (object: T | undefined, ref: Ref) => void | Promise<void>;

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

  constructor(
    readonly kind: Kind<T>,
    readonly controllers: Controllers,
  ) {
    const { kube, namespaces = [] } = controllers.options;
    this.cache = new Cache(kind);
    this.replica = new Replica(this.cache, kube.client(kind), namespaces);
    this.client = new Client(kind, controllers.kube.transport, this.replica);
  }

  /** Handlers run in the order of registration. `when` narrows the updates that wake the controller on this one's account. */
  onChange(handler: Handler<T>, when?: Predicate<T>): void {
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
        if (!this.cache.faultOf(object)) await this.setFinalizer(object, finalizer, needs(object));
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
    await this.client.patch(metadata, { metadata: { finalizers } }, { ifVersion: metadata.resourceVersion });
  }

  /** A change to an object of `other` wakes the objects that `affected` names, for its old and its new state. */
  watches<Other extends KubeObject>(
    other: Controller<Other>,
    affected: (object: Other) => readonly Ref[],
    when?: Predicate<Other>,
  ): void {
    const wake = (object: Other | undefined): void => {
      if (object) for (const ref of affected(object)) this.enqueue(ref);
    };
    other.cache.listen((before, after) => {
      if (!this.controllers.active || (before && after && when && !when(before, after))) return;
      wake(before);
      wake(after);
    });
    this.sources.push(() =>
      other.cache
        .list()
        .filter((object) => other.kind.kind === this.kind.kind || !other.cache.faultOf(object))
        .forEach(wake),
    );
  }

  /** A change to a child wakes its owner. */
  owns<Child extends KubeObject>(child: Controller<Child>, when?: Predicate<Child>): void {
    const ownerOf = (object: Child): Ref[] => {
      const local = controllerOf(object);
      const owner = local ? { ...local, namespace: object.metadata.namespace } : remoteOwnerOf(object);
      if (!owner || !isKind(this.kind, owner)) return [];
      return [{ name: owner.name, namespace: this.kind.namespaced ? owner.namespace : undefined }];
    };
    this.watches(child, ownerOf, when);
  }

  enqueue(ref: Ref): void {
    if (this.controllers.active) this.queue.add(keyOf(ref));
  }

  /** The wait is forgotten when the key next has a turn, so ask on every turn that needs one. */
  enqueueAfter(ref: Ref, ms: number): void {
    if (this.controllers.active) this.queue.addAfter(keyOf(ref), ms);
  }

  /** Gives a turn to every key that a change could have woken while nobody was listening. */
  enqueueAll(): void {
    for (const wakeAll of this.sources) wakeAll();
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
