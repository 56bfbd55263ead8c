import {
  ATTEMPT_NUMBER,
  attemptNumber,
  type Manifest,
  type OpenObject,
  type PodTemplate,
  sumBy,
} from "@remuda/core/resources";
import { withAttemptVariable } from "@remuda/core/workload";
import { ATTEMPT, JOB_NAME, JOB_TTL, jobKey, jobName, jobSetLabels, subdomainOf } from "../template/names.ts";
import type { Group } from "../template/outline.ts";
import { podOf } from "./exclusive.ts";
import { keepsProgress, type Plan, type Run } from "./run.ts";

/** The Job at `index` of a group, for the attempt that the run's status records. */
export function jobManifest(
  run: Run,
  plan: Plan,
  group: Group,
  index: number,
  pod: PodTemplate = podOf(run, group, index),
): Manifest & { spec: OpenObject & { template: PodTemplate } } {
  const name = jobName(run, group.name, index);
  const common = labelsOf(run, plan, group, index);
  const { ttlSecondsAfterFinished, ...spec } = group.job.spec;
  const own = {
    [ATTEMPT]: String(run.status?.attempt ?? 0),
    ...(ttlSecondsAfterFinished !== undefined && { [JOB_TTL]: String(ttlSecondsAfterFinished) }),
  };
  const metadataOf = ({ labels, annotations }: Group["job"]["metadata"] = {}, more?: object): object => ({
    labels: { ...labels, ...common },
    annotations: { ...annotations, ...common, ...more },
  });
  const { lifecycle } = run.status ?? {};
  const number = { [ATTEMPT_NUMBER]: String(attemptNumber(lifecycle)) };
  // A JobSet's Jobs are resumed in place, which Kubernetes allows only while their containers stay as they are.
  const told = keepsProgress(run) ? pod : withAttemptVariable(pod, lifecycle);
  return {
    metadata: { name, ...metadataOf(group.job.metadata, own) },
    spec: {
      ...spec,
      completionMode: spec.completionMode ?? "Indexed",
      suspend: run.spec.suspend ?? false,
      template: {
        metadata: { ...pod.metadata, ...metadataOf(pod.metadata, number) },
        spec: { restartPolicy: "OnFailure", ...told.spec, ...(hasDns(plan) && { subdomain: subdomainOf(run, plan) }) },
      },
    },
  };
}

export function serviceManifest(run: Run, plan: Plan): Manifest | undefined {
  if (!hasDns(plan)) return undefined;
  const selector = { [JOB_NAME]: run.metadata.name };
  const publishNotReadyAddresses = plan.spec.network?.publishNotReadyAddresses ?? true;
  return {
    metadata: { name: subdomainOf(run, plan), labels: selector },
    spec: { clusterIP: "None", selector, publishNotReadyAddresses },
  };
}

function hasDns({ spec }: Plan): boolean {
  return spec.network?.enableDNSHostnames ?? true;
}

/** The labels that JobSet would give a Job and its pods. It gives them as annotations too. */
function labelsOf(run: Run, { groups, coordinator }: Plan, group: Group, index: number): Record<string, string> {
  const jobsIn = (some: readonly Group[]): number => sumBy(some, ({ replicas }) => replicas);
  const earlier = groups.slice(
    0,
    groups.findIndex(({ name }) => name === group.name),
  );
  const alike = ({ groupName }: Group): boolean => groupName === group.groupName;
  const { jobRestarts } = run.status?.jobsStatus?.find(({ name }) => name === group.name) ?? {};
  return jobSetLabels({
    "jobset-name": run.metadata.name,
    "jobset-uid": run.metadata.uid,
    "replicatedjob-name": group.name,
    "replicatedjob-replicas": group.replicas,
    "global-replicas": jobsIn(groups),
    "job-index": index,
    "job-global-index": jobsIn(earlier) + index,
    "job-key": jobKey(run, group.name, index),
    "group-name": group.groupName,
    "group-replicas": jobsIn(groups.filter(alike)),
    "job-group-index": jobsIn(earlier.filter(alike)) + index,
    "restart-attempt": run.status?.restarts ?? 0,
    "job-restart-attempt": jobRestarts?.[index] ?? 0,
    coordinator,
  });
}
