import { type Child, createOnly, kept } from "@remuda/core/apply";
import { type AITrainingJob, type EnvVar, type Manifest, Pod, Service } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { peerEnvironment } from "./environment.ts";
import { podManifest, serviceManifest } from "./manifests.ts";
import type { Member } from "./members.ts";
import { memberName } from "./names.ts";
import { recordOf } from "./record.ts";
import type { Role } from "./spec.ts";

/** The pods and Services of the present attempt. With `mayCreate` false, no pod is added. */
export function childrenOf(
  job: AITrainingJob,
  roles: readonly Role[],
  members: readonly Member[],
  booking: Pick<Booking, "granted" | "prepare">,
  mayCreate: boolean,
): Child[] {
  let peers: EnvVar[] | undefined;
  return members.flatMap(({ role, index, pod, state, occupied }) => {
    const ref = { name: memberName(job, role, index) };
    const build = (): Manifest => {
      peers ??= peerEnvironment(job, roles, (each) => recordOf(job, each).replicas);
      return podManifest(job, role, index, booking.prepare(role.id, role.template), peers);
    };
    const wanted = mayCreate && state.is === "absent" && !occupied && index < booking.granted(role.id);
    return [
      ...(role.hasServices ? [createOnly(Service, ref, () => serviceManifest(job, role, index))] : []),
      ...(pod ? [kept(Pod, pod)] : wanted ? [createOnly(Pod, ref, build)] : []),
    ];
  });
}
