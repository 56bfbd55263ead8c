import { remoteOwnerOf } from "@remuda/core/apply";
import {
  controllerOf,
  GpuClaim,
  isKind,
  Job,
  type Kind,
  type KubeObject,
  Pod,
  Service,
  workloadKinds,
} from "@remuda/core/resources";

/** The kinds that a workload may control. Makers of pods come before pods, so that a removed pod is not made again. */
export const childKinds: readonly Kind[] = [...workloadKinds, Job, Pod, Service, GpuClaim];

export function workloadKindOf(reference: { apiVersion: string; kind: string }): Kind | undefined {
  return workloadKinds.find((kind) => isKind(kind, reference));
}

export function belongsToWorkload(object: KubeObject): boolean {
  const owner = controllerOf(object) ?? remoteOwnerOf(object);
  return owner !== undefined && workloadKindOf(owner) !== undefined;
}
