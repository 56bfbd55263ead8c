import type { Child } from "@remuda/core/apply";
import { type Factory, keptChildren } from "@remuda/core/controller";
import { APPLY_SET, type Kind, type KubeObject, MULTIKUEUE } from "@remuda/core/resources";

/** False for an object that MultiKueue runs in another Kubernetes cluster. */
export function isManagedHere({ spec }: { spec: { managedBy?: string | undefined } }): boolean {
  return spec.managedBy !== MULTIKUEUE;
}

/** Keeps the children that some other tool has attached to the owner. KubeRay's all have a `ray.io` label. */
export function foreignChildren(factory: Factory, owner: KubeObject, kinds: readonly Kind[]): Child[] {
  const isOurs = (key: string): boolean => key === APPLY_SET || key.startsWith("ray.io/");
  return keptChildren(factory, owner, kinds, ({ metadata }) => !Object.keys(metadata.labels ?? {}).some(isOurs));
}
