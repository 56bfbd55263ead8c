import { ownerUidOf } from "@remuda/core/apply";
import { ApiError } from "@remuda/core/kube";
import { type Kind, type KubeObject, keyOf, type ObjectMeta, type Ref } from "@remuda/core/resources";
import type { Cached, Live } from "./views.ts";

const idOf = (kind: { kind: string }, ref: Ref) => `${kind.kind}/${keyOf(ref)}`;

/** A stand-in for the API server and the mirror, in which each kind's cache catches up only when it is told to. */
export class Model {
  readonly truth = new Map<string, KubeObject>();
  private readonly cache = new Map<string, KubeObject>();
  private version = 0;
  /** Runs before and after every live request, as the rest of the cluster would. */
  meanwhile: () => void = () => undefined;
  /** Sees each object just before the collector deletes it. */
  onDelete: (object: KubeObject) => void = () => undefined;

  get(kind: { kind: string }, ref: Ref) {
    return this.truth.get(idOf(kind, ref));
  }

  create(kind: Kind, metadata: Partial<ObjectMeta> & Ref, body: object = {}) {
    const apiVersion = [kind.group, kind.version].filter(Boolean).join("/");
    const stamp = { uid: `uid-${++this.version}`, resourceVersion: "", creationTimestamp: "2020-01-01T00:00:00Z" };
    return this.update({ apiVersion, kind: kind.kind, metadata: { ...metadata, ...stamp }, ...body });
  }

  update(object: KubeObject, changes: Partial<ObjectMeta> = {}, body: object = {}) {
    const metadata = { ...object.metadata, ...changes, resourceVersion: String(++this.version) };
    const updated = { ...object, ...body, metadata };
    this.truth.set(idOf(object, metadata), updated);
    return updated;
  }

  remove(object: KubeObject) {
    this.truth.delete(idOf(object, object.metadata));
  }

  catchUp({ kind }: Kind) {
    for (const [id, object] of this.cache) if (object.kind === kind) this.cache.delete(id);
    for (const [id, object] of this.truth) if (object.kind === kind) this.cache.set(id, object);
  }

  readonly cached: Cached = {
    list: <T extends KubeObject>({ kind }: Kind<T>) =>
      [...this.cache.values()].filter((each) => each.kind === kind) as T[],
    get: <T extends KubeObject>(kind: Kind<T>, ref: Ref) => this.cache.get(idOf(kind, ref)) as T | undefined,
    wasOurJob: () => false,
    childrenOf: ({ metadata }) => [...this.cache.values()].filter((each) => ownerUidOf(each) === metadata.uid),
  };

  readonly live: Live = {
    get: <T extends KubeObject>(kind: Kind<T>, ref: Ref) => this.request(() => this.get(kind, ref) as T | undefined),
    uidOf: (kind, ref) => this.request(() => this.get(kind, ref)?.metadata.uid),
    delete: (kind, { metadata }) =>
      this.request(() => {
        const object = this.get(kind, metadata);
        if (object?.metadata.uid !== metadata.uid) return false;
        if (object.metadata.resourceVersion !== metadata.resourceVersion)
          throw new ApiError(409, "Conflict", "changed");
        this.onDelete(object);
        this.remove(object);
        return true;
      }),
  };

  private async request<T>(answer: () => T) {
    await Promise.resolve(this.meanwhile());
    const answered = answer();
    this.meanwhile();
    return answered;
  }
}
