import { type AITrainingJob, isDeleting, type Pod } from "@remuda/core/resources";
import { ATTEMPT, INDEX_LABEL, ROLE_LABEL } from "./names.ts";
import { recordOf } from "./record.ts";
import type { Role } from "./spec.ts";

/** One index of one role. */
export interface Seat {
  role: Role;
  index: number;
  pod: Pod | undefined;
  /** Whether another pod of this index has yet to go. */
  occupied: boolean;
}

export interface Roster {
  seats: Seat[];
  /** Pods that a restart replaces. */
  outdated: Pod[];
}

/** Gives each index the one pod of the present attempt that deserves it most. The others are not wanted. */
export function rosterOf(job: AITrainingJob, roles: readonly Role[], pods: readonly Pod[]): Roster {
  const seats = new Map<string, Seat>();
  for (const role of roles) {
    for (let index = 0; index < recordOf(job, role).replicas; index++)
      seats.set(`${role.id}/${index}`, { role, index, pod: undefined, occupied: false });
  }
  const replaced = new Set(job.status?.restart?.pods);
  const roster: Roster = { seats: [...seats.values()], outdated: [] };

  for (const pod of pods.toSorted(byMerit)) {
    const { labels = {}, annotations = {}, uid } = pod.metadata;
    const role = roles.find(({ id }) => id === labels[ROLE_LABEL]);
    const seat = seats.get(`${labels[ROLE_LABEL]}/${labels[INDEX_LABEL]}`);
    // The original operator's pods have no annotation, and so belong to the first attempt.
    const current = role && Number(annotations[ATTEMPT] ?? 0) === recordOf(job, role).attempt && !replaced.has(uid);
    if (current && seat && !seat.pod) {
      seat.pod = pod;
      continue;
    }
    if (seat) seat.occupied = true;
    if (!current) roster.outdated.push(pod);
  }
  return roster;
}

const PROGRESS = ["Failed", "Pending", "Running", "Succeeded"];

function byMerit(a: Pod, b: Pod): number {
  const merit = (pod: Pod): number => (isDeleting(pod) ? -2 : PROGRESS.indexOf(pod.status?.phase ?? "Pending"));
  const age = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return merit(b) - merit(a) || (age(a) < age(b) ? -1 : 1);
}
