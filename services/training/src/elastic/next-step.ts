import { type AITrainingJob, clip, timestamp } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { byTimeOfFailure, completeRoles, failureOf, successOf, timeoutOf } from "./endings.ts";
import { hasFailed, type Member } from "./members.ts";
import { byRole, type Decision, isRecorded, nextAttempt, recordOf } from "./record.ts";
import { absolves, type Failed, mayRestart, restartFor } from "./restarts.ts";
import { sizeFor } from "./sizes.ts";
import type { Role, Spec } from "./spec.ts";

export interface Step {
  decision: Decision;
  /** Whether it counts as a `restarted` event. */
  restarted?: boolean;
}

/** What the state of the pods and the time call for: an ending, a restart, or nothing. */
export function answerToPods(job: AITrainingJob, spec: Spec, members: readonly Member[], now: Date): Step | undefined {
  if (hasOtherRoles(job, spec.roles)) return undefined;
  const complete = completeRoles(spec, members);
  const open = members.filter(({ role }) => !complete.includes(role));
  const restarts = ({ role, state }: Failed): boolean => mayRestart(job, role, state);

  const failures = open.filter(hasFailed);
  const triggers = failures.filter(restarts).sort(byTimeOfFailure);
  // A node that may be about to count as failed has perhaps caused the failures that came after its silence.
  const looming = open.flatMap((member) =>
    member.looming?.failure ? { ...member, state: member.looming.failure } : [],
  );
  const excuses = [...triggers, ...looming.filter(restarts)];
  const final = failures.filter((failure) => !restarts(failure) && !excuses.some((each) => absolves(each, failure)));

  const ending = successOf(spec, members) ?? failureOf(job, spec, members, new Set(final)) ?? timeoutOf(job, now);
  if (ending) return { decision: { ending } };
  return triggers[0] && { decision: restartFor(triggers[0], job, spec.roles, now), restarted: true };
}

/** What the spec's sizes and the GPU booking call for: stopping the pods, a change of size, or nothing. */
export function answerToSizes(
  job: AITrainingJob,
  { roles }: Spec,
  members: readonly Member[],
  booking: Pick<Booking, "state" | "standing" | "granted">,
  now: Date,
): Step | undefined {
  const hasPods = members.some(({ pod }) => pod);
  if (booking.state === "waiting" || booking.state === "evicted") {
    if (!hasPods) return undefined;
    const { reason = "Evicted", message = "" } = booking.standing;
    const next = byRole(roles, (role) => nextAttempt(recordOf(job, role)));
    return { decision: { roles: next, restart: { reason, message } } };
  }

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
  // Pods of a removed role are no members, and must go before the others start all the same.
  if (!hasPods && !hasOtherRoles(job, roles)) return { decision: { roles: resized } };
  return { decision: { roles: resized, restart, resizeTime: timestamp(now) }, restarted: true };
}

/** Whether roles were added or removed since the pods were told of their peers. */
function hasOtherRoles(job: AITrainingJob, roles: readonly Role[]): boolean {
  const recorded = job.status?.roles;
  if (!recorded) return false;
  return Object.keys(recorded).length !== roles.length || roles.some((role) => !isRecorded(job, role));
}
