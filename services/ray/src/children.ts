import { type Child, kept } from "@remuda/core/apply";
import type { Controllers } from "@remuda/core/controller";
import { APPLY_SET, type Kind, type KubeObject } from "@remuda/core/resources";

/** Spares every child of these kinds, as it is. */
export function keepAll(controllers: Controllers, owner: KubeObject, kinds: readonly Kind[]): Child[] {
  return kinds.flatMap((kind) =>
    controllers
      .for(kind)
      .cache.ownedBy(owner)
      .map((child) => kept(kind, child)),
  );
}

/** Spares what some other tool has attached to the owner. KubeRay's children all have a `ray.io` label. */
export function keepStrangers(controllers: Controllers, owner: KubeObject, kinds: readonly Kind[]): Child[] {
  const isOurs = (key: string): boolean => key === APPLY_SET || key.startsWith("ray.io/");
  return kinds.flatMap((kind) =>
    controllers
      .for(kind)
      .cache.ownedBy(owner)
      .filter(({ metadata }) => !Object.keys(metadata.labels ?? {}).some(isOurs))
      .map((child) => kept(kind, child)),
  );
}
