import { catalog, type Kind, type ObjectOf } from "../resources/index.ts";
import type { Controller, SharedControllers } from "./controller.ts";
import { ControllerSet } from "./controller-set.ts";
import type { ControllersOptions } from "./options.ts";

type Catalog = typeof catalog;
type Groups = {
  readonly [Group in keyof Catalog]: { readonly [Name in keyof Catalog[Group]]: ControllerOf<Catalog[Group][Name]> };
};
type ControllerOf<K> = Controller<ObjectOf<K>>;

/** The shared controllers, by API: `factory.ray.rayCluster`. `factory.for(kind)` serves any other kind. */
export type Factory = SharedControllers & Groups;

export function createFactory(options: ControllersOptions): Factory {
  const controllers: SharedControllers = new ControllerSet(options);
  for (const [group, kinds] of Object.entries<Record<string, Kind>>(catalog)) {
    const lazy = Object.entries(kinds).map(([name, kind]) => [name, { get: () => controllers.for(kind) }]);
    Object.defineProperty(controllers, group, { value: Object.defineProperties({}, Object.fromEntries(lazy)) });
  }
  // The loop has just defined the properties that `Groups` derives from the same catalog.
  return controllers as Factory;
}
