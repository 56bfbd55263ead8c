import type { Problem } from "../controller/index.ts";
import type { Client } from "../kube/index.ts";
import { type Event, isControlledBy, isDeleting, type Job, type Pod } from "../resources/index.ts";
import { type PodProblem, podProblem } from "./pod-problem.ts";
import { pollAt } from "./requeue.ts";

// How a Kubernetes Job is doing, for the kinds that run their pods through Jobs.

export interface JobResult {
  failed: boolean;
  reason: string;
  message: string;
  /** In epoch milliseconds. */
  at: number;
}

/** How a Job ended, if it has. */
export function jobResult({ metadata, status }: Job): JobResult | undefined {
  const last = status?.conditions?.find((each) => ["Complete", "Failed"].includes(each.type) && each.status === "True");
  if (!last) return undefined;
  const { type, reason = type, message = "", lastTransitionTime } = last;
  return {
    failed: type === "Failed",
    reason,
    message,
    at: Date.parse(lastTransitionTime ?? metadata.creationTimestamp),
  };
}

/** The problem of the Job's pod that exited first, since the others usually fail because it did. */
export function firstFailure(job: Job, pods: readonly Pod[]): PodProblem | undefined {
  const exitedAt = ({ status }: Pod): string | null | undefined =>
    status?.containerStatuses?.find(({ state }) => state?.terminated?.exitCode)?.state?.terminated?.finishedAt;
  // "~" sorts after every time.
  const order = (pod: Pod): string => `${exitedAt(pod) ?? "~"} ${pod.metadata.name}`;
  return pods
    .filter((pod) => isControlledBy(pod, job) && !isDeleting(pod))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1))
    .map(podProblem)
    .find(Boolean);
}

/** How long a Job may lack pods before its Events are read. */
const POD_CREATION_MS = 2000;

/**
 * Why the API server refuses the pods of a Job that lacks some, as for a quota or a missing ServiceAccount. Only Events
 * say so, and they are not watched, so ask again at `retryAt`.
 */
export async function podCreationProblem(
  events: Client<Event>,
  { metadata, status }: Job,
  now: Date,
): Promise<{ problem?: Problem; retryAt: number }> {
  const since = status?.startTime ?? metadata.creationTimestamp;
  const retryAt = pollAt(since, now);
  if (now.getTime() - Date.parse(since) < POD_CREATION_MS) return { retryAt };

  const fieldSelector = `involvedObject.uid=${metadata.uid},reason=FailedCreate`;
  const { items } = await events.list({ namespace: metadata.namespace, fieldSelector });
  const latest = items.sort((a, b) => (a.lastTimestamp ?? "").localeCompare(b.lastTimestamp ?? "")).at(-1);
  if (!latest?.message) return { retryAt };
  // Each try has a new pod name, which would change the status for nothing.
  const why = latest.message.replace(/^.*?Error creating: /, "").replace(/^(pods|Pod) "[^"]*" is /, "");
  const message = `Job ${metadata.name} cannot create its pods: ${why}`;
  return { problem: { reason: "FailedCreate", message }, retryAt };
}
