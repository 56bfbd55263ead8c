import {
  type FailurePolicy,
  type FirstFailure,
  type Job,
  type JobSetSpec,
  type Pod,
  sumBy,
} from "@remuda/core/resources";
import { firstFailure, jobResult } from "@remuda/core/workload";
import { RE2JS } from "re2js";
import { restartsOneJob } from "../template/checks.ts";
import { groupOf, isFailed, type Progress } from "./progress.ts";
import type { RunState } from "./run.ts";

export interface Restart {
  action: "restart";
  /** Whether it counts towards `maxRestarts`. */
  counted: boolean;
  message: string;
  /** The name of the rule that matched, if one did. */
  rule: string | undefined;
  /** The one Job to restart, where it is not all of them. */
  only: Job | undefined;
}

export type PolicyAction = { action: "succeed" } | { action: "fail"; reason: string; message: string } | Restart;

type Rule = NonNullable<FailurePolicy["rules"]>[number];

/** What the success and failure policies make of the Jobs so far. Failure is looked for first. */
export function applyPolicies(
  spec: JobSetSpec,
  progress: Progress,
  status: RunState | undefined,
  failure?: FirstFailure,
): PolicyAction | undefined {
  const failed = progress.jobs.filter(isFailed).sort(byFailure);
  const [first] = failed;
  if (!first) return hasSucceeded(spec, progress) ? { action: "succeed" } : undefined;
  const policy = spec.failurePolicy;
  if (!policy)
    return { action: "fail", reason: "FailedJobs", message: describe(first, progress.pods, status, failure) };

  const rules = policy.rules ?? [];
  const rule = rules.find((each) => failed.some((job) => matches(each, job)));
  const culprit = failed.find((job) => rule && matches(rule, job)) ?? first;
  const message = describe(culprit, progress.pods, status, failure);
  const restart = (counted: boolean): Restart => ({
    action: "restart",
    counted,
    message,
    rule: rule && (rule.name || `failurePolicyRule${rules.indexOf(rule)}`),
    only: rule && restartsOneJob(rule) ? culprit : undefined,
  });
  switch (rule?.action ?? "RestartJobSet") {
    case "FailJobSet":
      return { action: "fail", reason: "FailJobSetFailurePolicyAction", message };
    case "RestartJobSetAndIgnoreMaxRestarts":
    case "RestartJobAndIgnoreMaxRestarts":
      return restart(false);
    case "RestartJobSet":
    case "RestartJob": {
      const most = policy.maxRestarts ?? 0;
      if (restartsSpent(status) < most) return restart(true);
      return { action: "fail", reason: "ReachedMaxRestarts", message: `${message}; maxRestarts is ${most}` };
    }
  }
}

/** Restarts of all Jobs and of single ones share one budget. */
function restartsSpent({ restartsCountTowardsMax = 0, jobsStatus = [] }: RunState = {}): number {
  const single = jobsStatus.flatMap(({ jobRestartsCountTowardsMax = [] }) => jobRestartsCountTowardsMax);
  return restartsCountTowardsMax + sumBy(single, (count) => count);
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

function describe(
  job: Job,
  pods: readonly Pod[],
  status: RunState | undefined,
  failure: FirstFailure | undefined,
): string {
  const { name } = job.metadata;
  const result = jobResult(job);
  const ofProgram = failure?.cause === "Program" || failure?.cause === "OutOfMemory" ? failure : undefined;
  const cause =
    (ofProgram?.pod ? ofProgram : undefined) ??
    firstFailure(job, pods) ??
    (status?.lastCrash?.job === name ? status.lastCrash : result);
  return `Job ${name} failed (${result?.reason}): ${cause?.message}`;
}
