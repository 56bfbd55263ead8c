import { ApiError } from "@remuda/core/kube";
import { isRecord, type Kind, type KubeObject, keyOf, type Ref, sameJson, timestamp } from "@remuda/core/resources";

/** An object of any kind, with the fields that the store itself looks at. */
export type Stored = KubeObject & {
  spec?: { nodeName?: string; terminationGracePeriodSeconds?: number };
  status?: { phase?: string };
};

export interface Change<T = Stored> {
  before: T | undefined;
  /** Undefined once it is gone. `last` then has the version of the deletion. */
  after: T | undefined;
  last: T;
}

export interface Deletion {
  gracePeriodSeconds?: number | undefined;
  preconditions?: { uid?: string | undefined; resourceVersion?: string | undefined };
}

const conflict = (ref: Ref) => new ApiError(409, "Conflict", `${keyOf(ref)} has changed`);

/**
 * A stand-in for the API server's storage, so that faults can be injected and replayed. It has versions, UIDs,
 * preconditions, the status subresource and graceful deletion. store.test.ts compares it with the real one.
 */
export class Store {
  version = 0;
  private readonly tables = new Map<string, Map<string, Stored>>();
  private readonly listeners = new Map<string, ((change: Change) => void)[]>();

  get<T extends KubeObject>({ plural }: Kind<T>, ref: Ref) {
    return this.table(plural).get(keyOf(ref)) as T | undefined;
  }

  list<T extends KubeObject>({ plural }: Kind<T>) {
    return [...this.table(plural).values()] as T[];
  }

  listen<T extends KubeObject>({ plural }: Kind<T>, listener: (change: Change<T>) => void) {
    this.listeners.set(plural, [...(this.listeners.get(plural) ?? []), listener as (change: Change) => void]);
  }

  table(plural: string) {
    if (!this.tables.has(plural)) this.tables.set(plural, new Map());
    return this.tables.get(plural)!;
  }

  existing(plural: string, ref: Ref) {
    const object = this.table(plural).get(keyOf(ref));
    if (!object) throw new ApiError(404, "NotFound", `${plural} ${keyOf(ref)} not found`);
    return object;
  }

  create(plural: string, object: Stored) {
    if (this.table(plural).has(keyOf(object.metadata)))
      throw new ApiError(409, "AlreadyExists", `${plural} ${keyOf(object.metadata)} already exists`);
    const added = { uid: `uid-${this.version + 1}`, creationTimestamp: timestamp(new Date()), generation: 1 };
    return this.commit(plural, undefined, { ...object, metadata: { ...object.metadata, ...added } });
  }

  /** Takes from `next` either the status or all the rest. A write that changes nothing keeps the version. */
  update(plural: string, next: Stored, subresource?: string) {
    const before = this.existing(plural, next.metadata);
    check(before, next.metadata);
    const { uid, resourceVersion, creationTimestamp, generation = 1 } = before.metadata;
    const own = { uid, resourceVersion, creationTimestamp };
    const metadata = { ...next.metadata, ...own, generation: generation + Number(!sameJson(before.spec, next.spec)) };
    const after = subresource ? { ...before, status: next.status } : { ...next, metadata, status: before.status };
    return sameJson(before, after) ? before : this.commit(plural, before, after);
  }

  patch(plural: string, ref: Ref, patch: object, subresource?: string) {
    return this.update(plural, merged(this.existing(plural, ref), patch) as Stored, subresource);
  }

  /** A pod that a kubelet may be running lingers for its grace period, which a later request can only shorten. */
  delete(plural: string, ref: Ref, { gracePeriodSeconds, preconditions = {} }: Deletion = {}) {
    const before = this.existing(plural, ref);
    check(before, preconditions);
    const { metadata, spec, status } = before;
    const mayRun = plural === "pods" && spec?.nodeName && status?.phase !== "Succeeded" && status?.phase !== "Failed";
    const given = metadata.deletionGracePeriodSeconds;
    const grace = mayRun ? (gracePeriodSeconds ?? given ?? spec.terminationGracePeriodSeconds ?? 30) : 0;
    if (grace === 0) return this.commit(plural, before, undefined);
    if (given !== undefined && given <= grace) return before;

    const asked = given === undefined ? Date.now() : Date.parse(metadata.deletionTimestamp!) - 1000 * given;
    const marks = { deletionTimestamp: timestamp(new Date(asked + 1000 * grace)), deletionGracePeriodSeconds: grace };
    return this.commit(plural, before, { ...before, metadata: { ...metadata, ...marks } });
  }

  private commit(plural: string, before: Stored | undefined, after: Stored | undefined) {
    const object = (after ?? before)!;
    const { deletionGracePeriodSeconds: grace } = object.metadata;
    const versioned = {
      resourceVersion: String(++this.version),
      ...(!after && grace && { deletionGracePeriodSeconds: 0 }),
    };
    const last = { ...object, metadata: { ...object.metadata, ...versioned } };
    if (after) this.table(plural).set(keyOf(last.metadata), last);
    else this.table(plural).delete(keyOf(last.metadata));
    for (const listener of this.listeners.get(plural) ?? []) listener({ before, after: after && last, last });
    return last;
  }
}

function check({ metadata }: Stored, { uid, resourceVersion }: NonNullable<Deletion["preconditions"]>) {
  if ((uid && uid !== metadata.uid) || (resourceVersion && resourceVersion !== metadata.resourceVersion))
    throw conflict(metadata);
}

/** A JSON merge patch. */
function merged(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const result = isRecord(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}
