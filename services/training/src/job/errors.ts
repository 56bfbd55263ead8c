import type { TrainingRuntime, TrainJob } from "@remuda/core/resources";
import { fieldOf } from "../template/outline.ts";

export class RuntimeNotFound extends Error {
  override readonly name = "RuntimeNotFound";

  constructor({ metadata, spec: { runtimeRef } }: TrainJob) {
    const where = runtimeRef.kind === "TrainingRuntime" ? ` in namespace ${metadata.namespace}` : "";
    super(`waiting for ${runtimeRef.kind} ${runtimeRef.name}, which does not exist${where}`);
  }
}

/** The runtime of a job that was adopted from JobSet has since been given other groups. */
export class RuntimeChanged extends Error {
  override readonly name = "RuntimeChanged";

  constructor(runtime: TrainingRuntime) {
    const field = fieldOf(runtime, "spec.template.spec.replicatedJobs");
    super(`${field}: the names or replicas are not those that the job began with, so it gets no new Job`);
  }
}
