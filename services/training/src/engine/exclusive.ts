import { hashJson, InvalidSpec, isRecord, type PodTemplate } from "@remuda/core/resources";
import { JOB_KEY, jobKey, jobName } from "../template/names.ts";
import type { Group } from "../template/outline.ts";
import { applyPatches } from "../template/patch.ts";
import type { Run } from "./run.ts";

// Exclusive placement: each Job has one topology domain, such as a rack or a node pool, to itself.

const TOPOLOGY = "alpha.jobset.sigs.k8s.io/exclusive-topology";
const BY_NODE_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector";
const NODE_LABEL = "alpha.jobset.sigs.k8s.io/namespaced-job";
const NODE_TAINT = "alpha.jobset.sigs.k8s.io/no-schedule";
/** On a pod with exclusive placement: a digest of its `priorityClassName`, which may be too long for a label. */
const PRIORITY = "remuda.dev/exclusive-priority";

const LABEL_KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

type Annotations = Record<string, string> | undefined;

export function checkTopology(annotations: Annotations, field: string): void {
  const key = annotations?.[TOPOLOGY];
  if (key === undefined || LABEL_KEY.test(key)) return;
  throw new InvalidSpec(`${field}[${TOPOLOGY}]`, `is ${JSON.stringify(key)}, and must be the key of a node label`);
}

/** Puts the placement that each group asks for, or else the run as a whole, in its Job's and its pods' annotations. */
export function withExclusivePlacement(groups: readonly Group[], ofRun: Annotations): Group[] {
  const patches = groups.flatMap(({ name, job, field }) => {
    checkTopology(job.metadata.annotations, `${field}.template.metadata.annotations`);
    const asking = [ofRun, job.metadata.annotations].filter((each) => each?.[TOPOLOGY] !== undefined);
    return asking.map((each) => {
      const metadata = { annotations: { [TOPOLOGY]: each?.[TOPOLOGY], [BY_NODE_SELECTOR]: each?.[BY_NODE_SELECTOR] } };
      return { group: name, jobMetadata: metadata, pod: { metadata } };
    });
  });
  return applyPatches(groups, patches);
}

/** Whether the pods of a group differ from Job to Job in where they may run. */
export function isExclusive({ job }: Group): boolean {
  return job.metadata.annotations?.[TOPOLOGY] !== undefined;
}

/** The pod template of the Job at `index` of a group. */
export function podOf(run: Run, group: Group, index: number): PodTemplate {
  const { [TOPOLOGY]: topologyKey, [BY_NODE_SELECTOR]: byNodeSelector } = group.job.metadata.annotations ?? {};
  if (topologyKey === undefined) return group.pod;
  if (byNodeSelector === undefined) return withAffinities(group.pod, topologyKey, jobKey(run, group.name, index));
  return onLabelledNodes(group.pod, `${run.metadata.namespace}_${jobName(run, group.name, index)}`);
}

/** An administrator has labelled and tainted the nodes of each Job beforehand. */
function onLabelledNodes(pod: PodTemplate, job: string): PodTemplate {
  const nodeSelector = { ...pod.spec.nodeSelector, [NODE_LABEL]: job };
  const tolerations = [...(pod.spec.tolerations ?? []), { key: NODE_TAINT, operator: "Exists", effect: "NoSchedule" }];
  return { ...pod, spec: { ...pod.spec, nodeSelector, tolerations } };
}

/**
 * Each pod seeks the domain of its own Job's pods and shuns those of other Jobs. Exclusive pods of another priority
 * class are not shunned, since kube-scheduler cannot preempt a pod on one node to satisfy an anti-affinity on another.
 */
function withAffinities(pod: PodTemplate, topologyKey: string, key: string): PodTemplate {
  const priority = hashJson(pod.spec.priorityClassName ?? "", 10);
  const otherJobs = [
    { key: JOB_KEY, operator: "Exists" },
    { key: JOB_KEY, operator: "NotIn", values: [key] },
  ];
  const withTerms = (before: unknown, ...selectors: object[][]): object => {
    const own = isRecord(before) ? before : {};
    const terms = selectors.map((matchExpressions) => ({
      labelSelector: { matchExpressions },
      namespaceSelector: {},
      topologyKey,
    }));
    return { ...own, [REQUIRED]: [own[REQUIRED] ?? [], terms].flat() };
  };
  const { podAffinity, podAntiAffinity } = pod.spec.affinity ?? {};
  const affinity = {
    ...pod.spec.affinity,
    podAffinity: withTerms(podAffinity, [{ key: JOB_KEY, operator: "In", values: [key] }]),
    podAntiAffinity: withTerms(
      podAntiAffinity,
      [...otherJobs, { key: PRIORITY, operator: "In", values: [priority] }],
      [...otherJobs, { key: PRIORITY, operator: "DoesNotExist" }],
    ),
  };
  const labels = { ...pod.metadata?.labels, [JOB_KEY]: key, [PRIORITY]: priority };
  return { metadata: { ...pod.metadata, labels }, spec: { ...pod.spec, affinity } };
}
