import { type JobSetSpec, sameJson, type TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { ROLE_LABEL, roleOf } from "../template/outline.ts";

const FROM_JOBSET = "remuda.dev/from-jobset";

/** Stands in for the snapshot that Trainer before 2.3 did not take. It serves to track Jobs, and never to make them. */
export function fromJobSet({ metadata, spec: { runtimeRef } }: TrainJob, spec: JobSetSpec): TrainingRuntime {
  const { uid, resourceVersion, creationTimestamp } = metadata;
  return {
    apiVersion: `${runtimeRef.apiGroup}/v1alpha1`,
    kind: runtimeRef.kind,
    metadata: { name: runtimeRef.name, labels: { [FROM_JOBSET]: "true" }, uid, resourceVersion, creationTimestamp },
    spec: { template: { spec } },
  };
}

export function isFromJobSet({ metadata }: TrainingRuntime): boolean {
  return metadata.labels?.[FROM_JOBSET] === "true";
}

/** Whether the two call for Jobs of the same names. */
export function haveSameJobs(a: TrainingRuntime, b: TrainingRuntime): boolean {
  const jobsOf = ({ spec }: TrainingRuntime): string[] =>
    (spec?.template?.spec?.replicatedJobs ?? [])
      .map(
        ({ name, replicas, template }) => `${name} ${roleOf(template.metadata?.labels?.[ROLE_LABEL]) ? 1 : replicas}`,
      )
      .sort();
  return sameJson(jobsOf(a), jobsOf(b));
}
