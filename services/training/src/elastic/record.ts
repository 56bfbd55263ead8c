import type { AITrainingJob, AITrainingJobRoleRecord, AITrainingJobStatus } from "@remuda/core/resources";
import type { Role } from "./spec.ts";

/** The fields of status that hold decisions. Each is stored one reconcile before it is acted on, so none is made twice. */
export type Decision = Pick<
  AITrainingJobStatus,
  "roles" | "resizeTime" | "restart" | "backoff" | "ending" | "RestartCount" | "RestartReplicaName"
>;

export type Ending = NonNullable<AITrainingJobStatus["ending"]>;

/** Reads own keys only, as a role may be called `constructor`. */
function entry<T>(byRole: Record<string, T> | undefined, { name }: Role): T | undefined {
  return byRole && Object.hasOwn(byRole, name) ? byRole[name] : undefined;
}

export function isRecorded({ status }: AITrainingJob, role: Role): boolean {
  return entry(status?.roles, role) !== undefined;
}

export function recordOf({ status }: AITrainingJob, role: Role): AITrainingJobRoleRecord {
  return entry(status?.roles, role) ?? { replicas: role.replicas, attempt: 0 };
}

export function restartsOf({ status }: AITrainingJob, role: Role): number {
  return entry(status?.RestartCount, role) ?? 0;
}

export function byRole<T>(roles: readonly Role[], value: (role: Role) => T): Record<string, T> {
  return Object.fromEntries(roles.map((role) => [role.name, value(role)]));
}

/** The record of a role whose pods all start again. */
export function nextAttempt(record: AITrainingJobRoleRecord, replicas = record.replicas): AITrainingJobRoleRecord {
  return { replicas, attempt: record.attempt + 1 };
}
