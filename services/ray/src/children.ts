import { type Child, kept } from "@remuda/core/apply";
import type { Factory } from "@remuda/core/controller";
import { APPLY_SET, type Kind, type KubeObject } from "@remuda/core/resources";

/** Spares the children that some other tool has attached to the owner. KubeRay's all have a `ray.io` label. */
export function foreignChildren(factory: Factory, owner: KubeObject, kinds: readonly Kind[]): Child[] {
  const isOurs = (key: string): boolean => key === APPLY_SET || key.startsWith("ray.io/");
  return kinds.flatMap((kind) =>
    factory
      .for(kind)
      .cache.ownedBy(owner)
      .filter(({ metadata }) => !Object.keys(metadata.labels ?? {}).some(isOurs))
      .map((child) => kept(kind, child)),
  );
}
