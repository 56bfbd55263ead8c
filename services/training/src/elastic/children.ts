import { type Child, createOnly, kept } from "@remuda/core/apply";
import { type AITrainingJob, type EnvVar, type Manifest, Pod, Service } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { peerEnvironment } from "./environment.ts";
import { podManifest, serviceManifest } from "./manifests.ts";
import { replicaName } from "./names.ts";
import { recordOf } from "./record.ts";
import type { Replica } from "./replicas.ts";
import { filterByRole, slicesByIndex } from "./slots.ts";
import type { Role } from "./spec.ts";

/** The pods of the present attempt. With `mayCreate` false, none is added. */
export function podsOf(
  job: AITrainingJob,
  roles: readonly Role[],
  replicas: readonly Replica[],
  booking: Pick<Booking, "granted" | "prepare">,
  mayCreate: boolean,
): Child[] {
  let peers: EnvVar[] | undefined;
  return replicas.flatMap(({ role, index, pod, state, occupied }) => {
    if (pod) return [kept(Pod, pod)];
    if (!mayCreate || state.is !== "absent" || occupied || index >= booking.granted(role.id)) return [];
    const build = (): Manifest => {
      peers ??= peerEnvironment(job, roles, (each) => recordOf(job, each).replicas);
      return podManifest(job, role, index, booking.prepare(role.id, role.template), peers);
    };
    return [createOnly(Pod, { name: replicaName(job, role, index) }, build)];
  });
}

/** One Service for each replica of a role that has a marked container. */
export function servicesOf(job: AITrainingJob, role: Role, existing: readonly Service[]): Child[] {
  if (!role.hasServices) return [];
  return slicesByIndex(filterByRole(existing, role), recordOf(job, role).replicas).map((slice, index) => {
    const name = replicaName(job, role, index);
    const service = slice.find(({ metadata }) => metadata.name === name);
    return service ? kept(Service, service) : createOnly(Service, { name }, () => serviceManifest(job, role, index));
  });
}
