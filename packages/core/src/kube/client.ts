import {
  apiVersionOf,
  type Kind,
  type KubeObject,
  type Manifest,
  type ObjectMeta,
  type Ref,
} from "../resources/index.ts";
import { ApiError, isConflict, isNotFound, Unreachable } from "./errors.ts";
import { type Request, type Transport, toApiError } from "./transport.ts";

export type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : never;

/** An object to change. With a UID, the change never reaches a later object of the same name. */
export type Target = Ref & { uid?: string | undefined };

export interface PatchOptions {
  /** `merge` unless given. */
  type?: "merge" | "strategic" | "json";
  /** Refuse the patch if the object has changed since this version. */
  ifVersion?: string | undefined;
  subresource?: "status";
}

export interface DeleteOptions {
  /** `Background` unless given. */
  propagation?: "Background" | "Foreground" | "Orphan" | undefined;
  gracePeriodSeconds?: number | undefined;
  ifVersion?: string | undefined;
}

export interface ListOptions {
  namespace?: string | undefined;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  /** Fetch nothing but `metadata`. */
  metadataOnly?: boolean;
  pageSize?: number;
  /** List from the API server's own cache, in one piece. It may be a moment behind, so decide nothing by it. */
  cached?: boolean;
  /** List the objects as they were at this version. It fails with 410 once the server has forgotten that. */
  atVersion?: string | undefined;
  signal?: AbortSignal | undefined;
}

export interface Listing<T> {
  items: T[];
  resourceVersion: string;
}

export interface WatchOptions extends ListOptions {
  resourceVersion: string;
  /** When the server is asked to end the watch. One that outlasts this is silent, and is cut. */
  timeoutSeconds?: number | undefined;
  onOpen?: () => void;
}

export interface WatchEvent<T> {
  /** A bookmark's object holds only `metadata.resourceVersion`. */
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

/** A client reports what each response showed of an object, so that a cache need not wait for its feed. */
export interface ResponseObserver<T> {
  /** The UID that is cached under this name. A 404 that follows proves only that this one is gone. */
  uidOf(ref: Ref): string | undefined;
  present(object: T): void;
  absent(ref: Ref, uid: string): void;
}

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
};
const SILENCE_MARGIN_MS = 3000;

/** Live reads and writes of one kind. Writes are validated strictly, so that a typo is an error and not a lost field. */
export class Client<T extends KubeObject> {
  private readonly apiVersion: string;
  private readonly writeQuery: Request["query"];

  constructor(
    readonly kind: Kind<T>,
    private readonly transport: Transport,
    private readonly observer?: ResponseObserver<T>,
  ) {
    this.apiVersion = apiVersionOf(kind);
    this.writeQuery = { fieldManager: transport.options.name, fieldValidation: "Strict" };
  }

  async get(ref: Ref): Promise<T | undefined> {
    const known = this.observer?.uidOf(ref);
    try {
      return this.seen(await this.transport.json({ method: "GET", path: this.path(ref) }));
    } catch (error) {
      if (!isNotFound(error)) throw error;
      if (known) this.observer?.absent(ref, known);
      return undefined;
    }
  }

  /** A consistent list, one page at a time. Every page has the version of the first. */
  async *pages(options: ListOptions = {}): AsyncGenerator<Listing<T>, undefined> {
    let next: string | undefined;
    do {
      const exact = options.atVersion && !next && { resourceVersion: options.atVersion, resourceVersionMatch: "Exact" };
      const paged = { limit: options.pageSize ?? 500, continue: next, ...exact };
      const query = options.cached ? { resourceVersion: 0 } : paged;
      // The API server's list format; items are checked where they enter a cache.
      const page = (await this.transport.json(this.reading(options, query, "PartialObjectMetadataList"))) as {
        metadata: { resourceVersion: string; continue?: string };
        items: unknown[] | null;
      };
      const items = (page.items ?? []).map((item) => this.typed(item));
      yield { items, resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    } while (next);
  }

  async list(options: ListOptions = {}): Promise<Listing<T>> {
    const all: Listing<T> = { items: [], resourceVersion: "" };
    for await (const { items, resourceVersion } of this.pages(options)) {
      all.items.push(...items);
      all.resourceVersion = resourceVersion;
    }
    return all;
  }

  /** Changes after a version, in batches as they arrive. It ends when the server ends the watch. */
  async *watch(options: WatchOptions): AsyncGenerator<WatchEvent<T>[]> {
    const { resourceVersion, timeoutSeconds = 30 } = options;
    const watching = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    const request = this.reading(options, watching, "PartialObjectMetadata");
    const timeoutMs = timeoutSeconds * 1000 + SILENCE_MARGIN_MS;
    const response = await this.transport.open({ ...request, timeoutMs });
    options.onOpen?.();

    let partial = "";
    try {
      for await (const chunk of response.setEncoding("utf8")) {
        const lines = (partial + String(chunk)).split("\n");
        partial = lines.pop() ?? "";
        const batch: WatchEvent<T>[] = [];
        for (const line of lines) {
          const { type, object }: { type: WatchEvent<T>["type"] | "ERROR"; object: unknown } = JSON.parse(line);
          if (type === "ERROR") {
            if (batch.length > 0) yield batch;
            throw toApiError(JSON.stringify(object), 500);
          }
          batch.push({ type, object: this.typed(object) });
        }
        if (batch.length > 0) yield batch;
      }
    } catch (cause) {
      throw cause instanceof ApiError ? cause : new Unreachable(`the watch of ${this.kind.plural} broke`, { cause });
    } finally {
      response.destroy();
    }
  }

  create(manifest: Manifest): Promise<T> {
    const path = this.collection(manifest.metadata.namespace);
    return this.write(manifest.metadata, { method: "POST", path, body: this.typed({ ...manifest }) });
  }

  /** Throws as `create` would, and stores nothing. */
  async dryRun(manifest: Manifest): Promise<void> {
    await this.preview(manifest);
  }

  /** The object as `create` would store it, after defaults and admission. It has no resourceVersion. */
  async preview(manifest: Manifest): Promise<T> {
    const [path, query] = [this.collection(manifest.metadata.namespace), { ...this.writeQuery, dryRun: "All" }];
    return this.typed(await this.transport.json({ method: "POST", path, query, body: this.typed({ ...manifest }) }));
  }

  /** Replaces the object, if it is still at the version given. */
  async update(object: T): Promise<T> {
    if (this.kind.mirror === "trimmed" || this.kind.mirror === "metadata") {
      throw new TypeError(`a cached ${this.kind.kind} lacks fields that an update would erase; patch it instead`);
    }
    return this.write(object.metadata, { method: "PUT", path: this.path(object.metadata), body: object });
  }

  /** Replaces a custom resource's status, if the object is still at the version given. */
  updateStatus(object: T, status: StatusOf<T>): Promise<T> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const body = this.typed({ metadata: { name, namespace, uid, resourceVersion }, status });
    return this.write(object.metadata, { method: "PUT", path: `${this.path(object.metadata)}/status`, body });
  }

  patch(target: Target, patch: object, { type = "merge", ifVersion, subresource }: PatchOptions = {}): Promise<T> {
    return this.write(target, {
      method: "PATCH",
      path: this.path(target) + (subresource ? `/${subresource}` : ""),
      headers: { "content-type": PATCH_TYPES[type] },
      body: withPreconditions(patch, { uid: target.uid, resourceVersion: ifVersion }),
    });
  }

  /** A merge patch that fails with a conflict if the object has changed since `metadata` was read. */
  patchIfUnchanged(metadata: ObjectMeta, patch: object): Promise<T> {
    return this.patch(metadata, patch, { ifVersion: metadata.resourceVersion });
  }

  /** Server-side apply, taking over any field that another manager set. Give `metadata.uid` to change and never create. */
  apply(manifest: Manifest): Promise<T> {
    return this.write(manifest.metadata, this.applying(manifest));
  }

  /** Throws as `apply` would, and stores nothing. */
  async dryRunApply(manifest: Manifest): Promise<void> {
    await this.transport.json(this.applying(manifest, { dryRun: "All" }));
  }

  /** False if the object, or the one with that UID, was gone already. */
  async delete(
    target: Target,
    { propagation = "Background", gracePeriodSeconds, ifVersion }: DeleteOptions = {},
  ): Promise<boolean> {
    const preconditions = { uid: target.uid, resourceVersion: ifVersion };
    const body = { propagationPolicy: propagation, gracePeriodSeconds, preconditions };
    let deleted = true;
    try {
      const answer = await this.transport.json({ method: "DELETE", path: this.path(target), body });
      // The answer is the object if it lingers, and otherwise a Status or the object's last state.
      if (lingers((answer as Partial<KubeObject>).metadata)) {
        this.observer?.present(this.typed(answer));
        return true;
      }
    } catch (error) {
      if (isConflict(error) && ifVersion && (await this.get(target))?.metadata.uid === target.uid) throw error;
      if (!isNotFound(error) && !isConflict(error)) throw error;
      deleted = false;
    }
    if (target.uid) this.observer?.absent(target, target.uid);
    return deleted;
  }

  deleteIfUnchanged(metadata: ObjectMeta): Promise<boolean> {
    return this.delete(metadata, { ifVersion: metadata.resourceVersion });
  }

  path({ namespace, name }: Ref): string {
    return `${this.collection(namespace)}/${encodeURIComponent(name)}`;
  }

  private collection(namespace: string | undefined): string {
    const scope = this.kind.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
    return `/${this.kind.group ? "apis" : "api"}/${this.apiVersion}${scope}/${this.kind.plural}`;
  }

  private applying(manifest: Manifest, query?: Request["query"]): Request {
    return {
      method: "PATCH",
      path: this.path(manifest.metadata),
      query: { ...this.writeQuery, force: true, ...query },
      headers: { "content-type": "application/apply-patch+yaml" },
      body: this.typed({ ...manifest }),
    };
  }

  private reading(options: ListOptions, own: Request["query"], partialKind: string): Request {
    const { namespace, labelSelector, fieldSelector, metadataOnly, signal } = options;
    const query = { labelSelector, fieldSelector, ...own };
    const headers = metadataOnly ? { accept: `application/json;as=${partialKind};g=meta.k8s.io;v=v1` } : undefined;
    return { method: "GET", path: this.collection(namespace), query, headers, signal };
  }

  private async write(target: Target, request: Request): Promise<T> {
    try {
      return this.seen(await this.transport.json({ query: this.writeQuery, ...request }));
    } catch (cause) {
      const error = asConflict(cause);
      // These answers prove the cache wrong, and a live read corrects it sooner than the mirror would.
      const outdated = error instanceof ApiError && (error.code === 409 || error.code === 404);
      if (outdated && this.observer) await this.get(target).catch(() => undefined);
      throw error;
    }
  }

  private seen(answer: unknown): T {
    const object = this.typed(answer);
    const { metadata } = object;
    // The write that removes the last finalizer also removes the object.
    if (metadata.deletionTimestamp && !lingers(metadata)) this.observer?.absent(metadata, metadata.uid);
    else this.observer?.present(object);
    return object;
  }

  /** List items and metadata-only answers lack the object's own type. */
  private typed(object: unknown): T {
    // The API server holds only objects of this kind at this path.
    return Object.assign(object as T, { apiVersion: this.apiVersion, kind: this.kind.kind });
  }
}

function lingers(metadata: Partial<ObjectMeta> | undefined): boolean {
  return Boolean(metadata?.deletionTimestamp && (metadata.finalizers?.length || metadata.deletionGracePeriodSeconds));
}

/** The API server takes a patch with an outdated UID for an attempt to change it. To us it is a failed precondition. */
function asConflict(error: unknown): unknown {
  const otherUid =
    error instanceof ApiError && error.code === 422 && error.causes.some(({ field }) => field === "metadata.uid");
  return otherUid ? new ApiError(409, "Conflict", error.message) : error;
}

function withPreconditions(patch: object, preconditions: Record<string, string | undefined>): object {
  const given = Object.entries(preconditions).filter(([, value]) => value !== undefined);
  if (given.length === 0) return patch;
  if (Array.isArray(patch)) {
    return [...given.map(([field, value]) => ({ op: "replace", path: `/metadata/${field}`, value })), ...patch];
  }
  const metadata = "metadata" in patch && typeof patch.metadata === "object" ? patch.metadata : {};
  return { ...patch, metadata: { ...metadata, ...Object.fromEntries(given) } };
}
