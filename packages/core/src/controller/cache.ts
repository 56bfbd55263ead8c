import { ownerUidOf } from "../apply/index.ts";
import {
  type InvalidSpec,
  invalidFrom,
  type Kind,
  type KubeObject,
  keyOf,
  type LabelSelector,
  matches,
  type Ref,
} from "../resources/index.ts";

export type Indexer<T> = (object: T) => readonly (string | undefined)[];

/** One of the two is undefined when an object appears or goes. A new UID counts as a deletion, then a creation. */
export type Listener<T> = (before: T | undefined, after: T | undefined) => void;

interface Index<T> {
  indexer: Indexer<T>;
  entries: Map<string, Map<string, T>>;
}

const BY_OWNER = "owner";
const BY_NAMESPACE = "namespace";

/** The objects of one kind. They are shared between readers, so never change one. */
export class Cache<T extends KubeObject> {
  private readonly objects = new Map<string, T>();
  private readonly indexes = new Map<string, Index<T>>();
  private readonly listeners: Listener<T>[] = [];
  private readonly schemaProblems = new WeakMap<T, InvalidSpec>();

  constructor(readonly kind: Kind<T>) {
    this.addIndexer(BY_NAMESPACE, ({ metadata }) => [metadata.namespace]);
    this.addIndexer(BY_OWNER, (object) => [ownerUidOf(object)]);
  }

  get size(): number {
    return this.objects.size;
  }

  get(ref: Ref): T | undefined {
    return this.objects.get(keyOf(ref));
  }

  list({ namespace, ...selector }: LabelSelector & { namespace?: string | undefined } = {}): T[] {
    const all = namespace ? this.getByIndex(BY_NAMESPACE, namespace) : [...this.objects.values()];
    return selector.matchLabels || selector.matchExpressions
      ? all.filter(({ metadata }) => matches(metadata.labels, selector))
      : all;
  }

  /** The objects that an owner controls, by its UID, so not those of an earlier owner of the same name. */
  ownedBy(owner: { metadata: { uid: string } }): T[] {
    return this.getByIndex(BY_OWNER, owner.metadata.uid);
  }

  addIndexer(name: string, indexer: Indexer<T>): void {
    if (this.indexes.has(name)) throw new Error(`the cache of ${this.kind.plural} already has an index "${name}"`);
    const index = { indexer, entries: new Map() };
    this.indexes.set(name, index);
    for (const [key, object] of this.objects) this.reindex(index, key, undefined, object);
  }

  getByIndex(name: string, value: string): T[] {
    const index = this.indexes.get(name);
    if (!index) throw new Error(`the cache of ${this.kind.plural} has no index "${name}"`);
    return [...(index.entries.get(value)?.values() ?? [])];
  }

  /** Calls `listener` with every change as it is made, on a standby too. A listener must not throw or write. */
  listen(listener: Listener<T>): void {
    this.listeners.push(listener);
  }

  /** What is wrong with an object that the API server stores although it fails its kind's schema. */
  schemaProblemOf(object: T): InvalidSpec | undefined {
    return this.schemaProblems.get(object);
  }

  /** @deprecated Use `schemaProblemOf`. */
  faultOf(object: T): InvalidSpec | undefined {
    return this.schemaProblemOf(object);
  }

  /** The objects that pass their kind's schema. */
  listValid(): T[] {
    return this.list().filter((object) => !this.schemaProblems.has(object));
  }

  /** Stores or removes an object without comparing versions, which is the job of `Replica`. */
  set(ref: Ref, after: T | undefined, checked = false): void {
    const key = keyOf(ref);
    let before = this.objects.get(key);
    if (before && after && before.metadata.uid !== after.metadata.uid) {
      this.set(ref, undefined);
      before = undefined;
    }
    if (!before && !after) return;
    const error = after && !checked && this.kind.schema.safeParse(after).error;
    if (after && error) this.schemaProblems.set(after, invalidFrom(error));

    if (after) this.objects.set(key, after);
    else this.objects.delete(key);
    for (const index of this.indexes.values()) this.reindex(index, key, before, after);
    for (const listener of this.listeners) this.ignoringInvalid(before, after, () => listener(before, after));
  }

  private reindex({ indexer, entries }: Index<T>, key: string, before: T | undefined, after: T | undefined): void {
    const valuesOf = (object: T | undefined): string[] => {
      const values = object && this.ignoringInvalid(object, undefined, () => indexer(object));
      return values?.filter((value) => value !== undefined) ?? [];
    };
    const values = new Set(valuesOf(after));
    for (const value of valuesOf(before)) {
      if (values.has(value)) continue;
      entries.get(value)?.delete(key);
      if (entries.get(value)?.size === 0) entries.delete(value);
    }
    if (after)
      for (const value of values) entries.set(value, (entries.get(value) ?? new Map<string, T>()).set(key, after));
  }

  /** Code that trusts the types may throw on an object that fails its schema, which must not stop the others from being cached. */
  private ignoringInvalid<R>(a: T | undefined, b: T | undefined, work: () => R): R | undefined {
    try {
      return work();
    } catch (error) {
      if ((a && this.schemaProblems.has(a)) || (b && this.schemaProblems.has(b))) return undefined;
      throw error;
    }
  }
}
