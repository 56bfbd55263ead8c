import type { GpuWhy } from "@remuda/core/events";
import {
  type Event,
  type FirstFailure,
  GpuClaim,
  isDeleting,
  isKind,
  type KubeObject,
  lifecycleOf,
  type Pod,
} from "@remuda/core/resources";
import { isPodFinished, isPodReady, podProblem } from "@remuda/core/workload";
import { type Place, placeIn } from "../queues/queues.ts";
import { label, labelOf } from "../workloads/kinds.ts";
import { isPlainWorkload } from "../workloads/plain.ts";
import { type Summary, summaryOf, withMeasured } from "../workloads/summary.ts";
import { nextStep } from "./advice.ts";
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
  /** Those that failed or were interrupted, oldest first, each with its first failure. */
  attempts: FailureOfAttempt[];
  /** The last of them, unless the workload has got past it. */
  firstFailure: FailureOfAttempt | undefined;
  warnings: Warning[];
  /** Its place in the queue, as the namespace's QueueView shows it. */
  place: Place | undefined;
  /** What its user can do about it. */
  next: string | undefined;
}

export type FailureOfAttempt = FirstFailure & { attempt: number };

type Warning = { object: string; reason: string | undefined; message: string | undefined; time: string };

export function explain(workload: KubeObject, evidence: Evidence): Explanation {
  const { children, pods, warnings, logs, queues, view } = evidence;
  const troubled = pods.flatMap((pod) => {
    const problem = problemOfPod(pod);
    const { name } = pod.metadata;
    return problem ? [{ name, node: pod.spec.nodeName, ...problem, log: logs.get(name) }] : [];
  });
  const succeeded = pods.filter(({ status }) => status?.phase === "Succeeded").length;
  // A failure with a log is the likeliest cause of what the others show.
  troubled.sort((a, b) => Number(!a.log) - Number(!b.log));
  const own = { ...summaryOf(workload), ...unattended(workload) };
  const [summary = own] = withMeasured([own, ...children.map(summaryOf)], children);
  const attempts = evidence.attempts.map(({ attempt, failure }) => ({ attempt, ...failure }));
  const isPast = summary.state === "Succeeded" || (summary.state === "Running" && troubled.length === 0);
  const firstFailure = isPast ? undefined : attempts.at(-1);
  const ofFailure = summary.state === "Failed" ? [firstFailure?.cause] : [];
  const causes = [...ofFailure, ...[...troubled, ...children.map(summaryOf)].map(({ reason }) => reason)];
  return {
    ...summary,
    children: children.map((child) => ({
      ...summaryOf(child),
      live: isKind(GpuClaim, child) ? queues.get(child.metadata.name) : undefined,
    })),
    pods: {
      total: pods.length,
      ready: pods.filter(isPodReady).length,
      succeeded,
      troubled,
    },
    attempts,
    firstFailure,
    warnings: warnings.map(toWarning).sort((a, b) => (a.time < b.time ? 1 : -1)),
    place: summary.state === "Queued" ? placeIn(view, labelOf(workload)) : undefined,
    // The commands that the advice names act only on Remuda's own kinds.
    next: isPlainWorkload(workload) ? undefined : nextStep(labelOf(workload), summary, causes),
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
