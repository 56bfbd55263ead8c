import type { AITrainingJob, EnvVar } from "@remuda/core/resources";
import { replicaAddress } from "./names.ts";
import type { Role } from "./spec.ts";

/** What every pod of the job is told about each role. */
export function peerEnvironment(job: AITrainingJob, roles: readonly Role[], sizeOf: (role: Role) => number): EnvVar[] {
  return roles.flatMap((role) => {
    const instances = Array.from({ length: sizeOf(role) }, (_, index) => replicaAddress(job, role, index));
    const hosts = instances.flatMap((instance) => role.ports.map((port) => `${instance}:${port}`));
    const lists = Object.entries({ INSTANCES: instances, PORTS: role.ports, HOSTS: hosts });
    // A shell cannot read a name with a hyphen, so such a role gets both spellings.
    const prefixes = new Set([role.id, role.id.replaceAll("-", "_")].map((prefix) => prefix.toUpperCase()));
    return [...prefixes].flatMap((prefix) =>
      lists.flatMap(([list, items]) => [
        { name: `${prefix}_${list}`, value: items.join(",") },
        { name: `${prefix}_${list}_NUM`, value: String(items.length) },
      ]),
    );
  });
}

/** What one pod is told about itself. */
export function ownEnvironment(job: AITrainingJob, role: Role, index: number, restarts: number): EnvVar[] {
  return Object.entries({
    NAME: job.metadata.name,
    NAMESPACE: job.metadata.namespace,
    SERVICE: replicaAddress(job, role, index),
    REPLICA_NAME: role.id,
    REPLICA_INDEX: index,
    REPLICA_RESTARTCOUNT: restarts,
  }).map(([name, value]) => ({ name: `TRAININGJOB_${name}`, value: String(value) }));
}
