import { type AITrainingJob, isDeleting, type KubeObject, type Pod } from "@remuda/core/resources";
import { ATTEMPT, INDEX_LABEL, ROLE_LABEL } from "./names.ts";
import { recordOf } from "./record.ts";
import type { Role } from "./spec.ts";

/** One index of one role. */
export interface ReplicaSlot {
  role: Role;
  index: number;
  pod: Pod | undefined;
  /** Whether another pod of this index has yet to go. */
  occupied: boolean;
}

export interface Slots {
  slots: ReplicaSlot[];
  /** Pods that a restart replaces. */
  outdated: Pod[];
}

/** The pods or Services of one role. */
export function filterByRole<T extends KubeObject>(objects: readonly T[], role: Role): T[] {
  return objects.filter(({ metadata }) => metadata.labels?.[ROLE_LABEL] === role.id);
}

/** One role's pods or Services by replica index. One whose index is not below `size` is in no slice. */
export function slicesByIndex<T extends KubeObject>(objects: readonly T[], size: number): T[][] {
  const slices = new Map(Array.from({ length: size }, (_, index): [string | undefined, T[]] => [String(index), []]));
  for (const object of objects) slices.get(object.metadata.labels?.[INDEX_LABEL])?.push(object);
  return [...slices.values()];
}

/** Gives each index the pod of the present attempt that has got furthest. The others are not wanted. */
export function slotsOf(job: AITrainingJob, roles: readonly Role[], pods: readonly Pod[]): Slots {
  const replaced = new Set(job.status?.restart?.pods);
  const isCurrent = ({ metadata: { labels, annotations, uid } }: Pod): boolean => {
    const role = roles.find(({ id }) => id === labels?.[ROLE_LABEL]);
    // The original operator's pods have no annotation, and so belong to the first attempt.
    const attempt = Number(annotations?.[ATTEMPT] ?? 0);
    return role !== undefined && attempt === recordOf(job, role).attempt && !replaced.has(uid);
  };
  const slots = roles.flatMap((role) =>
    slicesByIndex(filterByRole(pods, role), recordOf(job, role).replicas).map((slice, index) => {
      const pod = slice.sort(byProgress).find(isCurrent);
      return { role, index, pod, occupied: slice.some((other) => other !== pod) };
    }),
  );
  return { slots, outdated: pods.filter((pod) => !isCurrent(pod)) };
}

const PROGRESS = ["Failed", "Pending", "Running", "Succeeded"];

function byProgress(a: Pod, b: Pod): number {
  const progress = (pod: Pod): number => (isDeleting(pod) ? -2 : PROGRESS.indexOf(pod.status?.phase ?? "Pending"));
  const age = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return progress(b) - progress(a) || (age(a) < age(b) ? -1 : 1);
}
