import type { FailurePolicy, Job, JobSetSpec, Pod, TrainJobStatus } from "@remuda/core/resources";
import { firstFailure, jobResult } from "@remuda/core/workload";
import { RE2JS } from "re2js";
import { groupOf, isFailed, type Progress } from "./progress.ts";

export type PolicyAction =
  | { action: "succeed" }
  | { action: "fail"; reason: string; message: string }
  | { action: "restart"; counted: boolean; message: string };

type Rule = NonNullable<FailurePolicy["rules"]>[number];

/** What the success and failure policies make of the Jobs so far. Failure is looked for first. */
export function applyPolicies(
  spec: JobSetSpec,
  progress: Progress,
  status: TrainJobStatus | undefined,
): PolicyAction | undefined {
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

function byFailure(a: Job, b: Job): number {
  return (jobResult(a)?.at ?? 0) - (jobResult(b)?.at ?? 0) || a.metadata.name.localeCompare(b.metadata.name);
}

function matches(rule: Rule, job: Job): boolean {
  const { reason, message = "" } = jobResult(job) ?? {};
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

function describe(job: Job, pods: readonly Pod[], status: TrainJobStatus | undefined): string {
  const { name } = job.metadata;
  const result = jobResult(job);
  const cause = firstFailure(job, pods) ?? (status?.lastCrash?.job === name ? status.lastCrash : result);
  return `Job ${name} failed (${result?.reason}): ${cause?.message}`;
}
