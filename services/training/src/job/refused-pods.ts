import type { Client } from "@remuda/core/kube";
import type { Event, Job } from "@remuda/core/resources";
import type { Obstacle } from "./plans.ts";
import { isOver, type Progress } from "./progress.ts";

/** A Job that the Job controller has taken up, and that still lacks pods. */
export function shortOfPods({ jobs }: Progress): Job | undefined {
  const isShort = (job: Job): boolean => {
    const { startTime, active = 0, succeeded = 0, terminating = 0 } = job.status ?? {};
    const present = active + succeeded + terminating;
    return startTime !== undefined && !job.spec.suspend && !isOver(job) && present < (job.spec.parallelism ?? 1);
  };
  return jobs.filter(isShort).sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))[0];
}

/** Why the API server refuses a Job's pods, for a quota or a missing ServiceAccount, is told only in Events. */
export async function whyRefused(events: Client<Event>, { metadata }: Job): Promise<Obstacle | undefined> {
  const fieldSelector = `involvedObject.uid=${metadata.uid},reason=FailedCreate`;
  const { items } = await events.list({ namespace: metadata.namespace, fieldSelector });
  const latest = items.sort((a, b) => (a.lastTimestamp ?? "").localeCompare(b.lastTimestamp ?? "")).at(-1);
  if (!latest?.message) return undefined;
  // Each try has a new pod name, which would change the status for nothing.
  const why = latest.message.replace(/^.*?Error creating: /, "").replace(/^(pods|Pod) "[^"]*" is /, "");
  return { reason: "FailedCreate", message: `Job ${metadata.name} cannot create its pods: ${why}` };
}
