import type { GpuWhy } from "@remuda/core/events";
import {
  type Event,
  GpuClaim,
  isDeleting,
  isKind,
  type KubeObject,
  lifecycleOf,
  type Pod,
} from "@remuda/core/resources";
import { isPodFinished, isPodReady, podProblem } from "@remuda/core/workload";
import { type Summary, summaryOf } from "../commands/ls.ts";
import { label } from "../kinds.ts";
import type { Evidence } from "./gather.ts";

export interface PodWithProblem {
  name: string;
  node: string | undefined;
  reason: string;
  message: string;
  log: string[] | undefined;
}

export interface Explanation extends Summary {
  children: (Summary & { live: GpuWhy | undefined })[];
  pods: { total: number; ready: number; succeeded: number; troubled: PodWithProblem[] };
  warnings: Warning[];
}

type Warning = { object: string; reason: string | undefined; message: string | undefined; time: string };

export function explain(workload: KubeObject, { children, pods, warnings, logs, queues }: Evidence): Explanation {
  const troubled = pods.flatMap((pod) => {
    const problem = problemOfPod(pod);
    const { name } = pod.metadata;
    return problem ? [{ name, node: pod.spec.nodeName, ...problem, log: logs.get(name) }] : [];
  });
  const succeeded = pods.filter(({ status }) => status?.phase === "Succeeded").length;
  return {
    ...summaryOf(workload),
    ...unattended(workload),
    children: children.map((child) => ({
      ...summaryOf(child),
      live: isKind(GpuClaim, child) ? queues.get(child.metadata.name) : undefined,
    })),
    // A failure with a log is the likeliest cause of what the others show.
    pods: {
      total: pods.length,
      ready: pods.filter(isPodReady).length,
      succeeded,
      troubled: troubled.sort((a, b) => Number(!a.log) - Number(!b.log)),
    },
    warnings: warnings.map(toWarning).sort((a, b) => (a.time < b.time ? 1 : -1)),
  };
}

/** What its status cannot say. */
function unattended(workload: KubeObject): Partial<Summary> {
  const { finalizers = [], deletionTimestamp } = workload.metadata;
  if (isDeleting(workload)) {
    return { since: deletionTimestamp, reason: "Finalizers", message: `it waits for ${finalizers.join(", ")}` };
  }
  if (lifecycleOf(workload)) return {};
  const message = "Remuda has written no status for it; check spec.managedBy, and run `remuda doctor`";
  return { reason: "NotReconciled", message };
}

function problemOfPod(pod: Pod): { reason: string; message: string } | undefined {
  const problem = podProblem(pod);
  if (problem) return { reason: problem.reason, message: problem.message.replace(`pod ${problem.pod}: `, "") };
  if (isPodReady(pod) || isPodFinished(pod)) return undefined;
  if (isDeleting(pod)) return { reason: "Terminating", message: "it is being deleted" };
  const gates = pod.spec.schedulingGates?.map(({ name }) => name) ?? [];
  if (gates.length > 0) return { reason: "SchedulingGated", message: `it waits for ${gates.join(", ")}` };
  if (!pod.spec.nodeName) return { reason: "Pending", message: "it waits for the scheduler" };
  const init = pod.status?.initContainerStatuses?.find(({ state }) => state?.running);
  if (pod.status?.phase === "Running") return { reason: "NotReady", message: "its readiness probe has not passed" };
  return {
    reason: "Starting",
    message: init ? `init container ${init.name} still runs` : "its containers are being created",
  };
}

function toWarning({ involvedObject, reason, message, lastTimestamp, metadata }: Event): Warning {
  const object = label(involvedObject.kind ?? "", involvedObject.name);
  return { object, reason, message, time: lastTimestamp ?? metadata.creationTimestamp };
}
