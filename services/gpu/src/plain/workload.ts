import type { Problem } from "@remuda/core/controller";
import type { Job, Labels, OwnerReference, PlainWorkloadRef, Pod, Ref } from "@remuda/core/resources";
import {
  controllerReference,
  type InvalidSpec,
  MOST_MEMBERS,
  orInvalid,
  type QueueTerms,
  SUBMITTED_BY,
} from "@remuda/core/resources";
import { claimRefOf, termsOf } from "@remuda/core/workload";
import { isExemptPod } from "../ledger/pods.ts";
import { replicatedWorkloadOf } from "./family.ts";
import { isSuspendedByQueue, podsWantedBy } from "./job.ts";

/** A workload of a kind that we do not own, as its claim needs to know it. */
export interface PlainWorkload {
  claimRef: Ref;
  owner?: OwnerReference | undefined;
  /** Its owner's own, for `remuda ls -l` and `remuda usage`. */
  labels?: Labels | undefined;
  /** Undefined for an exempt pod. */
  ref: PlainWorkloadRef | undefined;
  terms: QueueTerms | InvalidSpec | undefined;
  /** How many pods must exist before any starts. */
  size: number;
  /** Why its size is not known. */
  problem?: Problem | undefined;
  /** Whether it makes a new pod for each that is missing, so that the missing ones keep their places. */
  replacesPods: boolean;
  /** Whether it makes its pods only once it is admitted. */
  isSuspended?: boolean;
}

export type GroupSize = Pick<PlainWorkload, "size" | "problem">;

/** A claim must not hold up the deletion of its owner. */
function referenceTo(owner: Job | Pod): OwnerReference {
  return { ...controllerReference(owner), blockOwnerDeletion: undefined };
}

/** Nothing vouches for the submitter of a kind that we do not own, so it takes its namespace's turn. */
function plainTermsOf(source: Job | Pod): PlainWorkload["terms"] {
  const { [SUBMITTED_BY]: _, ...annotations } = source.metadata.annotations ?? {};
  return orInvalid(() => termsOf({ metadata: { ...source.metadata, annotations } }));
}

function labelsOf({ metadata }: Job | Pod): Labels {
  return Object.fromEntries(
    Object.entries(metadata.labels ?? {}).filter(([key]) => !/^(remuda\.dev|hami\.io)\//.test(key)),
  );
}

/** A Job with more pods than a claim can hold runs that many at a time. */
export function jobWorkload(job: Job, pods: readonly Pod[]): PlainWorkload {
  const succeeded = pods.filter(({ status }) => status?.phase === "Succeeded").length;
  return {
    claimRef: claimRefOf(job),
    owner: referenceTo(job),
    labels: labelsOf(job),
    terms: plainTermsOf(job),
    ref: { kind: "Job", name: job.metadata.name },
    size: Math.min(podsWantedBy(job, succeeded), MOST_MEMBERS),
    replacesPods: true,
    isSuspended: isSuspendedByQueue(job),
  };
}

/** Its claim has no owner, since any one of its pods may go while the others run. `source` has its terms: a Job of it, or else a pod. */
export function podGroupWorkload(name: string, gang: string, source: Job | Pod, size: GroupSize): PlainWorkload {
  const { namespace } = source.metadata;
  // A label's value may have capitals and underscores, and a name may not.
  const stem = name.toLowerCase().replaceAll(/[^a-z0-9]+/g, "-");
  return {
    claimRef: { namespace, name: `podgroup-${stem}-${gang.slice(-5)}` },
    ref: { kind: "PodGroup", name },
    terms: plainTermsOf(source),
    ...size,
    replacesPods: false,
  };
}

export function singlePodWorkload(pod: Pod): PlainWorkload {
  return {
    claimRef: claimRefOf(pod),
    owner: referenceTo(pod),
    labels: labelsOf(pod),
    terms: plainTermsOf(pod),
    ref: isExemptPod(pod) ? undefined : replicatedWorkloadOf(pod.metadata),
    size: 1,
    replacesPods: false,
  };
}
