// Which plain pods start together, and what people call them.

import type { ObjectMeta, OwnerReference, PlainWorkloadRef } from "@remuda/core/resources";
import { hashJson, InvalidSpec, MOST_MEMBERS } from "@remuda/core/resources";

type Marks = Partial<Pick<ObjectMeta, "labels" | "annotations" | "ownerReferences">>;

/** One way of naming a pod group, and of giving its size. */
interface GroupMarks {
  name: string;
  /** Absent if a PodGroup object has the size. */
  size?: { in: "labels" | "annotations"; key: string };
}

export const COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group";

const GROUP_MARKS: readonly GroupMarks[] = [
  { name: "kueue.x-k8s.io/pod-group-name", size: { in: "annotations", key: "kueue.x-k8s.io/pod-group-total-count" } },
  { name: COSCHEDULING_GROUP },
  {
    name: "pod-group.scheduling.sigs.k8s.io/name",
    size: { in: "labels", key: "pod-group.scheduling.sigs.k8s.io/min-available" },
  },
];

function groupMarksOf({ labels }: Marks): GroupMarks | undefined {
  return GROUP_MARKS.find(({ name }) => labels?.[name]);
}

export function podGroupOf(pod: Marks): string | undefined {
  const marks = groupMarksOf(pod);
  return marks && pod.labels?.[marks.name];
}

/** The size that a pod gives its group, if its kind of group is sized that way. A bad one is an `InvalidSpec`. */
export function statedGroupSize(pod: Marks): number | undefined {
  const { name, size } = groupMarksOf(pod) ?? {};
  if (!size) return undefined;
  const written = pod[size.in]?.[size.key];
  const count = Number(written);
  if (Number.isInteger(count) && count >= 1 && count <= MOST_MEMBERS) return count;
  const problem = `must be a whole number from 1 to ${MOST_MEMBERS} on a pod with the label ${name}`;
  throw new InvalidSpec(
    `metadata.${size.in}[${size.key}]`,
    written ? `${JSON.stringify(written)} ${problem}` : problem,
  );
}

function controllerIn({ ownerReferences }: Marks, apiVersion: string, kind: string): OwnerReference | undefined {
  return ownerReferences?.find((owner) => owner.controller && owner.apiVersion === apiVersion && owner.kind === kind);
}

export function jobOf(pod: Marks): OwnerReference | undefined {
  return controllerIn(pod, "batch/v1", "Job");
}

/** The gang that a pod shares with the rest of its pod group or its Job. Undefined for one that starts alone. */
export function sharedGangOf(pod: Marks): string | undefined {
  const group = podGroupOf(pod);
  return group ? `group-${hashJson(group, 20)}` : jobOf(pod)?.uid;
}

/** What a pod that starts alone is a replica of, or else the pod itself. */
export function replicatedWorkloadOf(pod: ObjectMeta): PlainWorkloadRef {
  const statefulSet = controllerIn(pod, "apps/v1", "StatefulSet");
  if (statefulSet) return { kind: "StatefulSet", name: statefulSet.name };

  // A Deployment names each ReplicaSet after itself and the template's hash.
  const replicaSet = controllerIn(pod, "apps/v1", "ReplicaSet");
  const revision = pod.labels?.["pod-template-hash"];
  if (revision && replicaSet?.name.endsWith(`-${revision}`))
    return { kind: "Deployment", name: replicaSet.name.slice(0, -revision.length - 1), revision };
  return { kind: "Pod", name: pod.name };
}
