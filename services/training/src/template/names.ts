import { createHash } from "node:crypto";
import type { KubeObject } from "@remuda/core/resources";
import type { Layout } from "./outline.ts";

const JOBSET = "jobset.sigs.k8s.io";

/** JobSet's labels that Remuda reads back, as do the Kubeflow SDK and Kueue. */
export const JOB_NAME = `${JOBSET}/jobset-name`;
export const GROUP_NAME = `${JOBSET}/replicatedjob-name`;
export const RESTART_ATTEMPT = `${JOBSET}/restart-attempt`;
export const JOB_RESTART_ATTEMPT = `${JOBSET}/job-restart-attempt`;
export const JOB_INDEX = `${JOBSET}/job-index`;
export const JOB_KEY = `${JOBSET}/job-key`;

/** On a Job: the `status.attempt` that it was made for. */
export const ATTEMPT = "remuda.dev/attempt";
/** On a Job: its template's `ttlSecondsAfterFinished`, which Kubernetes must not act on before the outcome is recorded. */
export const JOB_TTL = "remuda.dev/ttl-seconds-after-finished";

export function jobSetLabels(values: Record<string, string | number | undefined>): Record<string, string> {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [`${JOBSET}/${key}`, String(value)]));
}

export function jobName({ metadata }: KubeObject, group: string, index: number): string {
  return `${metadata.name}-${group}-${index}`;
}

/** Tells one Job's pods from all others in the cluster. */
export function jobKey(owner: KubeObject, group: string, index: number): string {
  return createHash("sha1")
    .update(`${owner.metadata.namespace}/${jobName(owner, group, index)}`)
    .digest("hex");
}

export function subdomainOf({ metadata }: KubeObject, { spec }: Layout): string {
  return spec.network?.subdomain || metadata.name;
}

/** The name by which the job's other pods reach one pod. */
export function podAddress(job: KubeObject, layout: Layout, group: string, jobIndex = 0, podIndex = 0): string {
  return `${jobName(job, group, jobIndex)}-${podIndex}.${subdomainOf(job, layout)}`;
}
