import { createHash } from "node:crypto";
import { type Manifest, type PodTemplate, sumBy, type TrainJob } from "@remuda/core/resources";
import { ATTEMPT, JOB_NAME, JOB_TTL, jobName, jobSetLabels, subdomainOf } from "../template/names.ts";
import type { Group } from "../template/outline.ts";
import type { Plan } from "./plan.ts";

/** The Job at `index` of a group, for the attempt that the TrainJob's status records. */
export function jobManifest(
  job: TrainJob,
  plan: Plan,
  group: Group,
  index: number,
  pod: PodTemplate = group.pod,
): Manifest {
  const name = jobName(job, group.name, index);
  const common = labelsOf(job, plan, group, index);
  const { ttlSecondsAfterFinished, ...spec } = group.job.spec;
  const own = {
    [ATTEMPT]: String(job.status?.attempt ?? 0),
    ...(ttlSecondsAfterFinished !== undefined && { [JOB_TTL]: String(ttlSecondsAfterFinished) }),
  };
  const metadataOf = ({ labels, annotations }: Group["job"]["metadata"] = {}, more?: object): object => ({
    labels: { ...labels, ...common },
    annotations: { ...annotations, ...common, ...more },
  });
  return {
    metadata: { name, ...metadataOf(group.job.metadata, own) },
    spec: {
      completionMode: "Indexed",
      ...spec,
      parallelism: group.pods,
      completions: group.pods,
      suspend: job.spec.suspend,
      // Otherwise a rank's replacement starts while the rank is still terminating.
      podReplacementPolicy: "Failed",
      template: {
        metadata: { ...pod.metadata, ...metadataOf(pod.metadata) },
        spec: { restartPolicy: "OnFailure", ...pod.spec, ...(hasDns(plan) && { subdomain: subdomainOf(job, plan) }) },
      },
    },
  };
}

export function serviceManifest(job: TrainJob, plan: Plan): Manifest | undefined {
  if (!hasDns(plan)) return undefined;
  const selector = { [JOB_NAME]: job.metadata.name };
  const publishNotReadyAddresses = plan.spec.network?.publishNotReadyAddresses ?? true;
  return {
    metadata: { name: subdomainOf(job, plan), labels: selector },
    spec: { clusterIP: "None", selector, publishNotReadyAddresses },
  };
}

function hasDns({ spec }: Plan): boolean {
  return spec.network?.enableDNSHostnames ?? true;
}

/** The labels that JobSet would give a Job and its pods. It gives them as annotations too. */
function labelsOf(job: TrainJob, { groups, coordinator }: Plan, group: Group, index: number): Record<string, string> {
  const jobsIn = (some: readonly Group[]): number => sumBy(some, ({ replicas }) => replicas);
  const earlier = groups.slice(0, groups.indexOf(group));
  const alike = ({ groupName }: Group): boolean => groupName === group.groupName;
  const key = `${job.metadata.namespace}/${jobName(job, group.name, index)}`;
  return jobSetLabels({
    "jobset-name": job.metadata.name,
    "jobset-uid": job.metadata.uid,
    "replicatedjob-name": group.name,
    "replicatedjob-replicas": group.replicas,
    "global-replicas": jobsIn(groups),
    "job-index": index,
    "job-global-index": jobsIn(earlier) + index,
    "job-key": createHash("sha1").update(key).digest("hex"),
    "group-name": group.groupName,
    "group-replicas": jobsIn(groups.filter(alike)),
    "job-group-index": jobsIn(earlier.filter(alike)) + index,
    "restart-attempt": job.status?.restarts ?? 0,
    coordinator,
  });
}
