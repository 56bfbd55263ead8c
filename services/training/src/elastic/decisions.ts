import { type AITrainingJob, clip, timestamp } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { byTimeOfFailure, completeRoles, failureOf, successOf, timeoutOf } from "./endings.ts";
import { byRole, type Decision, isRecorded, nextAttempt, recordOf } from "./record.ts";
import { hasFailed, type Replica } from "./replicas.ts";
import { covers, type Failed, mayRestart, restartFor } from "./restarts.ts";
import { sizeFor } from "./sizes.ts";
import type { Role, Spec } from "./spec.ts";

export interface RoleChange {
  decision: Decision;
  /** Whether it counts as a `restarted` event. */
  restarted?: boolean;
}

/** What the state of the pods and the time call for: an ending, a restart, or nothing. */
export function decideOnPods(
  job: AITrainingJob,
  spec: Spec,
  replicas: readonly Replica[],
  now: Date,
): RoleChange | undefined {
  if (hasOtherRoles(job, spec.roles)) return undefined;
  const complete = completeRoles(spec, replicas);
  const open = replicas.filter(({ role }) => !complete.includes(role));
  const restarts = ({ role, state }: Failed): boolean => mayRestart(job, role, state);

  const failures = open.filter(hasFailed);
  const triggers = failures.filter(restarts).sort(byTimeOfFailure);
  // Peers may have failed because a node went NotReady. Wait out its grace period, as a restart may then cover them.
  const upcoming = open.flatMap((replica) =>
    replica.upcoming?.failure ? { ...replica, state: replica.upcoming.failure } : [],
  );
  const restarting = [...triggers, ...upcoming.filter(restarts)];
  const final = failures.filter((failure) => !restarts(failure) && !restarting.some((each) => covers(each, failure)));

  const ending = successOf(spec, replicas) ?? failureOf(job, spec, replicas, new Set(final)) ?? timeoutOf(job, now);
  if (ending) return { decision: { ending } };
  return triggers[0] && { decision: restartFor(triggers[0], job, spec.roles, now), restarted: true };
}

/** Ends the present attempt of every role, at no cost to its `restartLimit`. It needs no valid spec. */
export function endAttempts({ status }: AITrainingJob): Decision["roles"] {
  const records = Object.entries(status?.roles ?? {}).map(([name, record]) => [name, nextAttempt(record)]);
  return status?.roles && Object.fromEntries(records);
}

/** The change of size that the spec and the booking call for, if any, in a job whose pods may run. */
export function decideOnSizes(
  job: AITrainingJob,
  { roles }: Spec,
  replicas: readonly Replica[],
  booking: Pick<Booking, "state" | "granted">,
  now: Date,
): RoleChange | undefined {
  const hasPods = replicas.some(({ pod }) => pod);
  const size = (role: Role): number => sizeFor(job, role, booking);
  if (!job.status?.roles)
    return { decision: { roles: byRole(roles, (role) => ({ replicas: size(role), attempt: 0 })) } };
  const changes = roles
    .filter((role) => size(role) !== recordOf(job, role).replicas)
    .map((role) => `${role.name} goes from ${recordOf(job, role).replicas} to ${size(role)} replicas`);
  if (hasOtherRoles(job, roles)) changes.push(`the roles are now ${roles.map(({ name }) => name).join(", ")}`);
  if (changes.length === 0) return undefined;

  const resized = byRole(roles, (role) => nextAttempt(recordOf(job, role), size(role)));
  const restart = { reason: "Resized", message: clip(changes.join("; ")) };
  // Pods of a removed role have no slots, and must go before the others start all the same.
  if (!hasPods && !hasOtherRoles(job, roles)) return { decision: { roles: resized } };
  return { decision: { roles: resized, restart, resizeTime: timestamp(now) }, restarted: true };
}

/** Whether roles were added or removed since the pods were told of their peers. */
function hasOtherRoles(job: AITrainingJob, roles: readonly Role[]): boolean {
  const recorded = job.status?.roles;
  if (!recorded) return false;
  return Object.keys(recorded).length !== roles.length || roles.some((role) => !isRecorded(job, role));
}
