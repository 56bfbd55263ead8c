import { InvalidSpec, messageOf, refuseIf } from "@remuda/core/resources";
import { RE2JS } from "re2js";
import { type Group, type Layout, namesOf } from "./outline.ts";

const FAILURE_REASONS = [
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "FailedIndexes",
  "MaxFailedIndexesExceeded",
  "PodFailurePolicy",
];
const DNS_LABEL = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;
const RULE_NAME = /^[A-Za-z]([\w,:]{0,126}\w)?$/;
const MOST_GROUPS = 100;
const LONGEST_PATTERN = 1024;
/** The status has a restart count for each Job. */
const MOST_RESTARTABLE_JOBS = 1024;

/** Throws for the first thing in a JobSet's spec that could never run. */
export function checkLayout(layout: Layout): void {
  const { spec, groups, at } = layout;
  refuseIf(groups.length > MOST_GROUPS, at("replicatedJobs"), `may have at most ${MOST_GROUPS} entries`);
  for (const [i, group] of groups.entries()) checkGroup(layout, group, i);
  checkTargets(layout, spec.successPolicy?.targetReplicatedJobs, at("successPolicy.targetReplicatedJobs"));
  checkFailureRules(layout);
  if (spec.network?.subdomain) checkLabel(spec.network.subdomain, at("network.subdomain"));
}

function checkGroup({ spec, groups }: Layout, { name, field }: Group, index: number): void {
  const { replicas = 1, dependsOn = [] } = spec.replicatedJobs?.[index] ?? {};
  checkLabel(name, `${field}.name`);
  if (replicas < 0) throw new InvalidSpec(`${field}.replicas`, `is ${replicas}, and must not be negative`);
  const inOrder = spec.startupPolicy?.startupPolicyOrder === "InOrder";
  refuseIf(inOrder && dependsOn.length > 0, `${field}.dependsOn`, "cannot be combined with startupPolicy InOrder");
  const earlier = groups.slice(0, index);
  const unknown = dependsOn.find((dependency) => !earlier.some((group) => group.name === dependency.name));
  refuseIf(unknown, `${field}.dependsOn`, `${unknown?.name} is not among the earlier entries (${namesOf(earlier)})`);
}

function checkFailureRules(layout: Layout): void {
  const { spec, groups, at, noun } = layout;
  for (const [i, rule] of (spec.failurePolicy?.rules ?? []).entries()) {
    const field = at(`failurePolicy.rules[${i}]`);
    // Only a JobSet shows the name, in a condition's reason.
    const isMisnamed = noun === "JobSet" && rule.name && !RULE_NAME.test(rule.name);
    refuseIf(isMisnamed, `${field}.name`, "must start with a letter and hold at most 128 letters, digits and _ , :");
    const tooLarge = restartsOneJob(rule) && groups.find(({ replicas }) => replicas > MOST_RESTARTABLE_JOBS);
    if (tooLarge) {
      throw new InvalidSpec(
        `${tooLarge.field}.replicas`,
        `may be at most ${MOST_RESTARTABLE_JOBS} with ${rule.action}`,
      );
    }
    checkTargets(layout, rule.targetReplicatedJobs, `${field}.targetReplicatedJobs`);
    const reason = rule.onJobFailureReasons?.find((each) => !FAILURE_REASONS.includes(each));
    const known = FAILURE_REASONS.join(", ");
    refuseIf(reason !== undefined, `${field}.onJobFailureReasons`, `${reason} is not one of ${known}`);
    for (const pattern of rule.onJobFailureMessagePatterns ?? []) {
      try {
        if (pattern.length > LONGEST_PATTERN) throw new Error(`a pattern may have ${LONGEST_PATTERN} characters`);
        RE2JS.compile(pattern);
      } catch (error) {
        throw new InvalidSpec(`${field}.onJobFailureMessagePatterns`, messageOf(error));
      }
    }
  }
}

export function restartsOneJob({ action }: { action: string }): boolean {
  return action === "RestartJob" || action === "RestartJobAndIgnoreMaxRestarts";
}

function checkTargets({ groups, noun }: Layout, targets: readonly string[] | undefined, field: string): void {
  for (const target of targets ?? []) groupNamed(groups, target, field, noun);
}

export function groupNamed(groups: readonly Group[], name: string, field: string, noun = "runtime"): Group {
  const group = groups.find((each) => each.name === name);
  if (!group) throw new InvalidSpec(field, `the ${noun} has no replicated job ${name}, only ${namesOf(groups)}`);
  return group;
}

export function checkLabel(name: string, field: string): void {
  if (DNS_LABEL.test(name)) return;
  const rule = "must start with a letter and hold at most 63 lower-case letters, digits and hyphens";
  throw new InvalidSpec(field, `${JSON.stringify(name)} ${rule}`);
}
