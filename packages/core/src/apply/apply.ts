import { ApiError, type DeleteOptions, inParallel, isTransient } from "../kube/index.ts";
import {
  APPLY_SET,
  InvalidSpec,
  isDeleting,
  isKind,
  type Kind,
  type KubeObject,
  keyOf,
  type Ref,
} from "../resources/index.ts";
import type { Child } from "./child.ts";
import { ChildRefused, NameTaken } from "./errors.ts";
import { marked, ownerUidOf, remoteOwnerOf } from "./ownership.ts";
import type { Stores } from "./store.ts";
import { type Write, Writer } from "./writer.ts";

/** A named set of children, of which every owner has its own. */
export interface ChildSet {
  /** The value of the children's `remuda.dev/set` label. */
  set: string;
  /** Every kind that the set may hold, in the order in which they are written. */
  kinds: readonly Kind[];
  crossNamespace?: boolean;
  clusterScoped?: boolean;
  /** False marks children by label alone, as those in another namespace always are. */
  ownerReference?: boolean;
  /** False suits an owner such as a Node, whose finalizers the controller has no right to update. */
  blockOwnerDeletion?: boolean;
  /** Counts children that the owner controls and that have no set label, such as another operator's, as the set's. */
  adoptUnlabelled?: boolean;
  /** How to prune a child, where that is not in the background with its own grace period. */
  deletion?: (child: KubeObject) => DeleteOptions | undefined;
}

/** The most writes of one kind in a reconcile. They requeue the owner, so the rest follow after other keys. */
const WRITES_PER_RECONCILE = 256;
/** Every other workload's requests queue behind these in the API server. */
const WIDEST_BATCH = 8;
/** An owner with more children of a kind than this writes them one at a time, if a smaller owner has lately had writes. */
const LARGE_OWNER = 16;
const LATELY_MS = 1000;

export class Apply {
  constructor(private readonly stores: Stores) {}

  set(ownerKind: Kind, options: ChildSet): Children {
    return new Children(ownerKind, options, this.stores);
  }
}

/** Makes a set of children exist, and prunes the rest. What is already right causes no request. */
export class Children {
  private readonly writers = new Map<Kind, Writer>();
  private readonly strayIndex: string | undefined;
  /** By kind, when a small owner last had a write. The time is from `performance.now()`. */
  private readonly smallWriteAt = new Map<Kind, number>();

  constructor(
    private readonly ownerKind: Kind,
    private readonly options: ChildSet,
    private readonly stores: Stores,
  ) {
    const { set, kinds, crossNamespace, clusterScoped, ownerReference } = options;
    if (crossNamespace || clusterScoped || ownerReference === false) this.strayIndex = `${ownerKind.kind}/${set}`;
    for (const kind of kinds) {
      this.writers.set(kind, new Writer(kind, stores(kind), set));
      if (!this.strayIndex) continue;
      stores(kind).cache?.addIndexer(this.strayIndex, (child) => {
        const owner = child.metadata.labels?.[APPLY_SET] === set ? remoteOwnerOf(child) : undefined;
        return owner && isKind(ownerKind, owner) ? [keyOf(owner)] : [];
      });
    }
  }

  /** When a child is refused, its kind's writes stop and the other kinds go on. The first error is thrown at the end. */
  async apply(owner: KubeObject, children: readonly Child[]): Promise<void> {
    const wanted = new Map(this.options.kinds.map((kind) => [kind, new Map<string, { child: Child; ref: Ref }>()]));
    for (const child of children) {
      const ref = this.place(child, owner);
      const ofKind = wanted.get(child.kind);
      if (!ofKind) throw new Error(`set ${this.options.set} does not list ${child.kind.kind} among its kinds`);
      ofKind.set(keyOf(ref), { child, ref });
    }

    const unwanted = [...wanted].flatMap(([kind, ofKind]) =>
      (this.stores(kind).cache?.ownedBy(owner) ?? [])
        .filter((child) => !ofKind.has(keyOf(child.metadata)) && this.isPrunable(child))
        .slice(0, WRITES_PER_RECONCILE)
        .map((child) => ({ kind, child })),
    );
    if (unwanted.length > 0) await this.confirm(owner.metadata, owner);
    await this.remove(unwanted);

    const errors: unknown[] = [];
    for (const [kind, ofKind] of wanted) {
      await this.write(kind, owner, ofKind).catch((error: unknown) => {
        if (isTransient(error)) throw error;
        errors.push(error);
      });
    }
    if (errors.length > 0) throw errors[0];
  }

  /** Deletes what an earlier owner of this name left without an owner reference, which Kubernetes would never collect. */
  async removeStrays(ref: Ref, owner: KubeObject | undefined): Promise<void> {
    const { strayIndex } = this;
    if (!strayIndex) return;
    const strays = this.options.kinds.flatMap((kind) =>
      (this.stores(kind).cache?.getByIndex(strayIndex, keyOf(ref)) ?? [])
        .filter((child) => ownerUidOf(child) !== owner?.metadata.uid && !isDeleting(child))
        .map((child) => ({ kind, child })),
    );
    if (strays.length > 0) await this.confirm(ref, owner);
    await this.remove(strays);
  }

  private async write(kind: Kind, owner: KubeObject, wanted: Map<string, { child: Child; ref: Ref }>): Promise<void> {
    const isLarge = wanted.size > LARGE_OWNER;
    const yields = (): boolean => isLarge && performance.now() - (this.smallWriteAt.get(kind) ?? -Infinity) < LATELY_MS;
    const made = await inBatches(this.writes(kind, owner, wanted.values()), () => (yields() ? 1 : WIDEST_BATCH));
    if (made > 0 && !isLarge) this.smallWriteAt.set(kind, performance.now());
  }

  private *writes(kind: Kind, owner: KubeObject, wanted: Iterable<{ child: Child; ref: Ref }>): Generator<Write> {
    const { set, ownerReference = true, blockOwnerDeletion } = this.options;
    for (const { child, ref } of wanted) {
      if (child.policy === "keep") continue;
      const remote = !ownerReference || (this.ownerKind.namespaced && ref.namespace !== owner.metadata.namespace);
      const write = this.writers.get(kind)?.writeFor({
        child,
        ref,
        owner,
        mark: (manifest) => marked(manifest, ref, owner, set, remote, blockOwnerDeletion),
        confirmOwner: () => this.confirm(owner.metadata, owner),
      });
      if (!write) continue;
      yield () =>
        write().catch((error: unknown) => {
          throw isTransient(error) || error instanceof InvalidSpec || error instanceof NameTaken
            ? error
            : new ChildRefused(kind, ref, error);
        });
    }
  }

  private place({ kind, ref }: Child, owner: KubeObject): Ref {
    const { set, crossNamespace, clusterScoped } = this.options;
    const namespace = kind.namespaced ? (ref.namespace ?? owner.metadata.namespace) : undefined;
    if (kind.namespaced && !namespace) throw new Error(`${kind.kind} ${ref.name} needs a namespace`);
    const isOutside = this.ownerKind.namespaced && namespace !== owner.metadata.namespace;
    if (isOutside && !(namespace ? crossNamespace : clusterScoped)) {
      throw new Error(`${kind.kind} ${ref.name} is outside its owner's namespace, which set ${set} does not allow`);
    }
    return { name: ref.name, namespace };
  }

  private isPrunable(child: KubeObject): boolean {
    const set = child.metadata.labels?.[APPLY_SET];
    return !isDeleting(child) && (set === undefined ? this.options.adoptUnlabelled === true : set === this.options.set);
  }

  /** A deletion cannot be taken back, so the owner that it follows from must be the one that the API server holds now. */
  private async confirm(ref: Ref, owner: KubeObject | undefined): Promise<void> {
    const live = await this.stores(this.ownerKind).client.get(ref);
    if (live?.metadata.resourceVersion !== owner?.metadata.resourceVersion) {
      throw new ApiError(409, "Conflict", `${this.ownerKind.kind} ${keyOf(ref)} has changed since it was read`);
    }
  }

  private remove(children: { kind: Kind; child: KubeObject }[]): Promise<void> {
    return inParallel(children, WIDEST_BATCH, async ({ kind, child }) => {
      await this.stores(kind).client.delete(child.metadata, this.options.deletion?.(child));
    });
  }
}

/**
 * Each batch is larger than the last, up to `widest`, so that a template that is refused costs one request and not
 * thousands. Gives how many writes were made.
 */
async function inBatches(writes: Iterator<Write>, widest: () => number): Promise<number> {
  for (let size = 1, made = 0; made < WRITES_PER_RECONCILE; made += size, size = Math.min(size * 4, widest())) {
    const batch: Write[] = [];
    while (batch.length < size) {
      const next = writes.next();
      if (next.done) break;
      batch.push(next.value);
    }
    const results = await Promise.allSettled(batch.map((write) => write()));
    // The first in order is reported, so that a status does not flip between equal errors.
    const refused = results.find((result) => result.status === "rejected");
    if (refused) throw refused.reason;
    if (batch.length < size) return made + batch.length;
  }
  return WRITES_PER_RECONCILE;
}
