import { controllerOf, GpuClaim, isKind, type KubeObject } from "@remuda/core/resources";
import { childKinds, workloadKindOf } from "./kinds.ts";
import type { Cached } from "./views.ts";

export interface Outermost {
  kind: string;
  name: string;
  /** The outermost object that is cached, which may be the one that the search began with. */
  object: KubeObject;
  /** False if an owner that should be cached is not: it has been deleted, or has yet to arrive. */
  isCertain: boolean;
}

/** More than any real chain of owners has, so that a cycle ends. */
const MOST_OWNERS = 8;

/** The workload that a pod or a claim is part of: a RayJob, and not its RayCluster. For any other pod, its last known owner. */
export function outermost(cached: Pick<Cached, "get">, start: KubeObject): Outermost {
  // The claim of a Deployment or a pod group is owned by a pod, and names the workload itself.
  const plain = isClaim(start) ? start.spec.workload : undefined;
  const owner = lastOwner(cached, start);
  return plain ? { ...owner, kind: plain.kind, name: plain.name } : owner;
}

function isClaim(object: KubeObject): object is GpuClaim {
  return isKind(GpuClaim, object);
}

function lastOwner(cached: Pick<Cached, "get">, start: KubeObject): Outermost {
  let object = start;
  for (let depth = 0; depth < MOST_OWNERS; depth++) {
    const reference = controllerOf(object);
    const kind = reference && childKinds.find((each) => isKind(each, reference));
    if (!reference || (!kind && workloadKindOf(object))) break;
    const owner = kind && cached.get(kind, { namespace: object.metadata.namespace, name: reference.name });
    if (owner?.metadata.uid !== reference.uid)
      return { kind: reference.kind, name: reference.name, object, isCertain: !kind };
    object = owner;
  }
  return { kind: object.kind, name: object.metadata.name, object, isCertain: true };
}
