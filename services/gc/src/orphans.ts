import { remoteOwnerOf } from "@remuda/core/apply";
import {
  controllerOf,
  isDeleting,
  isKind,
  Job,
  type Kind,
  type KubeObject,
  keyOf,
  type Ref,
} from "@remuda/core/resources";
import { type Candidate, type Findings, holdsKept, type Search } from "./candidate.ts";
import { childKinds, workloadKindOf } from "./kinds.ts";

interface Owner extends Ref {
  kind: Kind;
  uid: string;
}

/** Children whose controlling workload is gone, or has been replaced by another of the same name. */
export function findOrphans(search: Search): Findings {
  const { cached, live, deletedUids } = search;
  const liveUids = new Map<string, Promise<string | undefined>>();
  const candidates: Candidate[] = [];

  function consider(kind: Kind, object: KubeObject): void {
    const owner = ownerOf(object, search);
    if (!owner || (cached.get(owner.kind, owner)?.metadata.uid === owner.uid && !deletedUids.has(owner.uid))) return;
    if (!isDeleting(object) && !holdsKept(object, cached))
      candidates.push({ kind, object, confirm: () => confirm(kind, object, owner) });
  }

  async function confirm(kind: Kind, child: KubeObject, owner: Owner): ReturnType<Candidate["confirm"]> {
    // A UID never returns, so one reading serves all of an owner's children.
    const key = `${owner.kind.kind}/${keyOf(owner)}/${owner.uid}`;
    if (!liveUids.has(key)) liveUids.set(key, live.uidOf(owner.kind, owner));
    const liveUid = await liveUids.get(key);
    if (liveUid === owner.uid) return undefined;

    // The child is read second: `--cascade=orphan` strips its reference before the owner goes.
    const object = await live.get(kind, child.metadata);
    if (object?.metadata.uid !== child.metadata.uid || isDeleting(object) || holdsKept(object, cached))
      return undefined;
    if (ownerOf(object, search)?.uid !== owner.uid) return undefined;
    const whose = `its ${owner.kind.kind} ${owner.name}`;
    return liveUid === undefined
      ? { object, reason: "OwnerGone", message: `${whose} no longer exists` }
      : { object, reason: "OwnerReplaced", message: `${whose} was replaced by another of that name` };
  }

  for (const kind of childKinds) for (const object of cached.list(kind)) consider(kind, object);
  for (const { kind, object } of search.labelled) consider(kind, object);
  return { candidates };
}

/** The one owner on which an object's life depends, if it is of a kind and in a namespace that are the collector's. */
function ownerOf(object: KubeObject, { namespaces, cached }: Search): Owner | undefined {
  const { ownerReferences = [], namespace } = object.metadata;
  const controller = ownerReferences.length === 1 ? controllerOf(object) : undefined;
  const named = ownerReferences.length === 0 ? remoteOwnerOf(object) : controller && { ...controller, namespace };
  if (!named?.namespace || !named.name || (namespaces.length > 0 && !namespaces.includes(named.namespace)))
    return undefined;
  const kind = cached.wasOurJob(named.uid) && isKind(Job, named) ? Job : workloadKindOf(named);
  return kind && { kind, namespace: named.namespace, name: named.name, uid: named.uid };
}
