import { type Container, type PodSpec, refuseIf, type VolumeMount } from "@remuda/core/resources";
import { envOf } from "../groups.ts";
import { mountAt } from "./edit.ts";

/** What a feature adds to a pod, and the user therefore cannot. */
export interface Reserved {
  /** The field that switches the feature on. */
  by: string;
  env?: readonly string[];
  mount?: VolumeMount;
}

export function checkContainer(container: Container, at: string, { by, env = [], mount }: Reserved): void {
  for (const name of env) refuseIf(envOf(container, name), `${at}.env`, `cannot set ${name}, which ${by} sets`);
  const clash = mount && mountAt(container, mount.mountPath);
  refuseIf(clash, `${at}.volumeMounts`, `cannot mount anything at ${mount?.mountPath}, which ${by} uses`);
}

/** Refuses a container or volume under any of these names. */
export function checkNames(pod: PodSpec, at: string, by: string, names: readonly string[]): void {
  for (const list of ["containers", "initContainers", "volumes"] as const) {
    const taken = pod[list]?.find(({ name }) => names.includes(name));
    refuseIf(taken, `${at}.${list}`, `cannot have one named ${taken?.name}, which ${by} adds`);
  }
}
