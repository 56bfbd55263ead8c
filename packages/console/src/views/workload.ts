import {
  type DeletedWorkload,
  deletedWorkloads,
  type Explanation,
  explain,
  gather,
  isPlainWorkload,
  type Moment,
  readEventLogs,
  replicasOf,
  summaryOf,
  timelineOf,
  withViewedStarts,
} from "@remuda/client";
import { ignore, isForbidden } from "@remuda/core/kube";
import { isSuspended, type KubeObject, type Pod, waitsForSweep } from "@remuda/core/resources";
import { isPodReady, podProblem } from "@remuda/core/workload";
import { stringify } from "yaml";
import { z } from "zod";
import { findWorkload, notFound } from "./find-workload.ts";
import { type View, workloadRef } from "./view.ts";

/** A UID tells a deleted workload from its namesakes. */
const params = workloadRef.extend({ uid: z.string().optional() });

export interface Rank {
  key: string;
  replica: string;
  rank: number | undefined;
  pod: string;
  node: string | undefined;
  state: string;
  attempt: number;
  restarts: number;
}

export interface PresentWorkload {
  uid: string;
  explanation: Explanation;
  timeline: Moment[];
  items: Rank[];
  /** A Job, Deployment or pod, which Remuda only queues. */
  isPlain: boolean;
  canSuspend: boolean;
  canResume: boolean;
  /** What could not be read. */
  notes: string[];
}

export type Workload = PresentWorkload | { gone: DeletedWorkload; timeline: Moment[] };

export const workload: View<typeof params, Workload> = {
  params,
  async read({ kube }, ref) {
    const { namespace, kind, name } = ref;
    const [found, history] = await Promise.all([
      findWorkload(kube, ref),
      readEventLogs(kube, { namespace, kind, name, since: new Date(0) }).catch(ignore(isForbidden)),
    ]);
    const uid = ref.uid ?? found?.metadata.uid ?? history?.events.at(-1)?.data.uid;
    const events = history?.events.filter(({ data }) => data.uid === uid) ?? [];
    if (!found || found.metadata.uid !== uid) {
      const [gone] = deletedWorkloads(events);
      if (gone) return { gone, timeline: timelineOf(events, undefined) };
      throw notFound(ref);
    }

    const notes: string[] = [];
    const evidence = await gather({ kube, notify: (note) => notes.push(note) }, found);
    const explanation = explain(found, evidence);
    const [own] = (await withViewedStarts(kube, namespace, [summaryOf(found)]).catch(ignore(isForbidden))) ?? [];
    const isOpen =
      !["Succeeded", "Failed", "Terminating"].includes(explanation.state) && found.kind !== "AITrainingJob";
    return {
      uid: found.metadata.uid,
      explanation: { ...explanation, start: own?.start },
      timeline: timelineOf(events, explanation),
      items: ranksOf(found, evidence.pods),
      isPlain: isPlainWorkload(found),
      canSuspend: isOpen && (!isSuspended(found) || waitsForSweep(found)),
      canResume: isOpen && isSuspended(found),
      notes: notes.sort(),
    };
  },
};

function ranksOf(owner: KubeObject, pods: readonly Pod[]): Rank[] {
  // A plain workload's pods may be older than the claim that stands for it.
  const replicas = isPlainWorkload(owner)
    ? pods.map((pod) => ({ pod, name: pod.metadata.name, rank: undefined, restarts: 0 }))
    : replicasOf(owner, pods);
  return replicas.map(({ pod, name, rank, restarts }) => ({
    key: `${pod.metadata.name}/${name}`,
    replica: name,
    rank,
    pod: pod.metadata.name,
    node: pod.spec.nodeName,
    state: stateOf(pod),
    attempt: restarts + 1,
    restarts: Math.max(0, ...(pod.status?.containerStatuses ?? []).map(({ restartCount }) => restartCount)),
  }));
}

function stateOf(pod: Pod): string {
  const { phase = "Pending" } = pod.status ?? {};
  if (phase === "Succeeded" || phase === "Failed") return phase;
  if (pod.metadata.deletionTimestamp) return "Terminating";
  return podProblem(pod)?.reason ?? (isPodReady(pod) ? "Running" : "Pending");
}

export const manifest: View<typeof workloadRef, { yaml: string }> = {
  params: workloadRef,
  async read({ kube }, ref) {
    const found = await findWorkload(kube, ref);
    if (!found) throw notFound(ref);
    const { apiVersion, kind, metadata, ...rest } = found;
    return {
      yaml: stringify({ apiVersion, kind, metadata, ...rest }, { version: "1.1", aliasDuplicateObjects: false }),
    };
  },
};
