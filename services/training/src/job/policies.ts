import {
  controllerOf,
  type FailurePolicy,
  findCondition,
  isDeleting,
  type Job,
  type JobSetSpec,
  type Pod,
  type TrainJobStatus,
} from "@remuda/core/resources";
import { podProblem } from "@remuda/core/workload";
import { RE2JS } from "re2js";
import { rememberedCrash } from "./crashes.ts";
import { groupOf, isFailed, type Progress } from "./progress.ts";

export type Judgement =
  | { action: "succeed" }
  | { action: "fail"; reason: string; message: string }
  | { action: "restart"; counted: boolean; message: string };

type Rule = NonNullable<FailurePolicy["rules"]>[number];

/** What the success and failure policies make of the Jobs so far. Failure is looked for first. */
export function judge(spec: JobSetSpec, progress: Progress, status: TrainJobStatus | undefined): Judgement | undefined {
  const failed = progress.jobs.filter(isFailed).sort(byFailure);
  const [first] = failed;
  if (!first) return hasSucceeded(spec, progress) ? { action: "succeed" } : undefined;
  const policy = spec.failurePolicy;
  if (!policy) return { action: "fail", reason: "FailedJobs", message: describe(first, progress.pods, status) };

  const rule = policy.rules?.find((each) => failed.some((job) => matches(each, job)));
  const message = describe(failed.find((job) => rule && matches(rule, job)) ?? first, progress.pods, status);
  switch (rule?.action ?? "RestartJobSet") {
    case "FailJobSet":
      return { action: "fail", reason: "FailJobSetFailurePolicyAction", message };
    case "RestartJobSetAndIgnoreMaxRestarts":
    case "RestartJobAndIgnoreMaxRestarts":
      return { action: "restart", counted: false, message };
    case "RestartJobSet":
    case "RestartJob": {
      const most = policy.maxRestarts ?? 0;
      if ((status?.restartsCountTowardsMax ?? 0) < most) return { action: "restart", counted: true, message };
      return { action: "fail", reason: "ReachedMaxRestarts", message: `${message}; maxRestarts is ${most}` };
    }
  }
}

function hasSucceeded({ successPolicy }: JobSetSpec, { groups }: Progress): boolean {
  const named = successPolicy?.targetReplicatedJobs ?? [];
  const withJobs = groups.filter(({ group }) => group.replicas > 0);
  const targeted = withJobs.filter(({ group }) => named.includes(group.name));
  // Targets that have no Jobs must not make a job succeed before it has run.
  const targets = targeted.length > 0 ? targeted : withJobs;
  if (successPolicy?.operator === "Any") return targets.some(({ counts }) => counts.succeeded > 0);
  return targets.length > 0 && targets.every(({ complete }) => complete);
}

function failureOf({ status }: Job): { reason: string; message: string; time: string } {
  const { reason = "", message = "", lastTransitionTime } = findCondition(status?.conditions, "Failed") ?? {};
  return { reason, message, time: lastTransitionTime ?? "" };
}

function byFailure(a: Job, b: Job): number {
  return failureOf(a).time.localeCompare(failureOf(b).time) || a.metadata.name.localeCompare(b.metadata.name);
}

function matches(rule: Rule, job: Job): boolean {
  const { reason, message } = failureOf(job);
  const any = (list: string[] | undefined, test: (item: string) => boolean): boolean =>
    !list?.length || list.some(test);
  return (
    any(rule.targetReplicatedJobs, (name) => name === groupOf(job)) &&
    any(rule.onJobFailureReasons, (each) => each === reason) &&
    any(rule.onJobFailureMessagePatterns, (pattern) => finds(pattern, message))
  );
}

/** The patterns are in Go's syntax, and RE2 takes linear time whatever they are. */
function finds(pattern: string, text: string): boolean {
  try {
    return RE2JS.compile(pattern).matcher(text).find();
  } catch {
    // Only an adopted job gets here with a bad pattern, and its status already says so.
    return false;
  }
}

/** Names the pod that ended first, since the others usually fail because it did. */
function describe(job: Job, pods: readonly Pod[], status: TrainJobStatus | undefined): string {
  const endOf = (pod: Pod): string =>
    pod.status?.containerStatuses?.find(({ state }) => state?.terminated?.exitCode)?.state?.terminated?.finishedAt ??
    "~";
  const cause = pods
    .filter((pod) => controllerOf(pod)?.uid === job.metadata.uid && !isDeleting(pod))
    .sort((a, b) => (endOf(a) + a.metadata.name < endOf(b) + b.metadata.name ? -1 : 1))
    .map(podProblem)
    .find(Boolean);
  const { reason, message } = failureOf(job);
  return `Job ${job.metadata.name} failed (${reason}): ${cause?.message ?? rememberedCrash(status, job) ?? message}`;
}
