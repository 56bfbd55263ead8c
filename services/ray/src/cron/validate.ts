import { InvalidSpec, orInvalid, type RayCronJob, refuseIf } from "@remuda/core/resources";
import { checkName } from "../checks.ts";
import { readJob, selectedCluster } from "../job/validate.ts";
import { readSchedule, type Schedule } from "./schedule.ts";

/** The schedule of a valid RayCronJob. It throws an `InvalidSpec` for the first thing that is wrong. */
export function readCronJob(cronJob: RayCronJob): Schedule {
  const { apiVersion, metadata, spec } = cronJob;
  checkName(cronJob, 36);
  const schedule = readSchedule(spec, Date.parse(metadata.creationTimestamp));
  const { jobTemplate } = spec;
  const job = orInvalid(() => readJob({ apiVersion, kind: "RayJob", metadata, spec: jobTemplate }));
  if (job instanceof InvalidSpec) throw new InvalidSpec(job.field.replace(/^spec\./, "spec.jobTemplate."), job.problem);
  const repeatsId =
    jobTemplate.jobId && selectedCluster(jobTemplate) && jobTemplate.submissionMode !== "InteractiveMode";
  refuseIf(
    repeatsId,
    "spec.jobTemplate.jobId",
    "cannot be set together with clusterSelector, since a cluster takes each id once",
  );
  return schedule;
}
