import { InvalidSpec, messageOf, refuseIf } from "@remuda/core/resources";
import { RE2JS } from "re2js";
import { CONTAINER_OF, fieldOf, type Group, namesOf, type Outline } from "./outline.ts";

const EXCLUSIVE_PLACEMENT = ["alpha.jobset.sigs.k8s.io/exclusive-topology", "alpha.jobset.sigs.k8s.io/node-selector"];
const JOBSET_CONTROLLER = "jobset.sigs.k8s.io/jobset-controller";
const FAILURE_REASONS = [
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "FailedIndexes",
  "MaxFailedIndexesExceeded",
  "PodFailurePolicy",
];
const DNS_LABEL = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;
const MOST_GROUPS = 100;
const LONGEST_PATTERN = 1024;

/** Throws for the first thing in a runtime that no job could run with. */
export function checkRuntime(outline: Outline): void {
  const { runtime, spec, groups } = outline;
  const at = (path: string): string => fieldOf(runtime, `spec.template.spec.${path}`);
  refuseIf(groups.length > MOST_GROUPS, at("replicatedJobs"), `may have at most ${MOST_GROUPS} entries`);
  refuseUnsupported(outline, at);
  for (const [i, group] of groups.entries()) checkGroup(outline, group, i);
  checkTargets(groups, spec.successPolicy?.targetReplicatedJobs, at("successPolicy.targetReplicatedJobs"));
  checkFailureRules(outline, at);
  if (spec.network?.subdomain) checkLabel(spec.network.subdomain, at("network.subdomain"));
}

export function refuseExclusivePlacement(annotations: Record<string, string> | undefined, field: string): void {
  const asked = EXCLUSIVE_PLACEMENT.find((name) => annotations?.[name] !== undefined);
  if (asked) throw new InvalidSpec(`${field}[${asked}]`, "exclusive topology is not supported; use pod affinity");
}

function refuseUnsupported({ runtime, spec, groups }: Outline, at: (path: string) => string): void {
  const { mlPolicy, template } = runtime.spec ?? {};
  refuseIf(mlPolicy?.flux, fieldOf(runtime, "spec.mlPolicy.flux"), "Flux is not supported; use the mpi policy");
  refuseExclusivePlacement(template?.metadata?.annotations, fieldOf(runtime, "spec.template.metadata.annotations"));
  for (const { job, field } of groups) {
    refuseExclusivePlacement(job.metadata.annotations, `${field}.template.metadata.annotations`);
  }
  const inPlace = spec.failurePolicy?.restartStrategy === "InPlaceRestart";
  refuseIf(inPlace, at("failurePolicy.restartStrategy"), "InPlaceRestart is not supported; use Recreate");
  for (const [i, { action }] of (spec.failurePolicy?.rules ?? []).entries()) {
    if (action !== "RestartJob" && action !== "RestartJobAndIgnoreMaxRestarts") continue;
    throw new InvalidSpec(at(`failurePolicy.rules[${i}].action`), `${action} is not supported; use RestartJobSet`);
  }
  const isForeign = spec.managedBy && spec.managedBy !== JOBSET_CONTROLLER;
  refuseIf(isForeign, at("managedBy"), "is not supported, as no JobSet is made; set the TrainJob's spec.managedBy");
}

function checkGroup({ runtime, spec, groups }: Outline, { name, role, pod, field }: Group, index: number): void {
  const { replicas = 1, dependsOn = [] } = spec.replicatedJobs?.[index] ?? {};
  checkLabel(name, `${field}.name`);
  if (replicas < 0) throw new InvalidSpec(`${field}.replicas`, `is ${replicas}, and must not be negative`);
  const inOrder = spec.startupPolicy?.startupPolicyOrder === "InOrder";
  refuseIf(inOrder && dependsOn.length > 0, `${field}.dependsOn`, "cannot be combined with startupPolicy InOrder");
  const earlier = groups.slice(0, index);
  const unknown = dependsOn.find((dependency) => !earlier.some((group) => group.name === dependency.name));
  refuseIf(unknown, `${field}.dependsOn`, `${unknown?.name} is not among the earlier entries (${namesOf(earlier)})`);

  if (!role || runtime.metadata.labels?.["trainer.kubeflow.org/webhook-validation"] === "disabled") return;
  if (replicas !== 1) throw new InvalidSpec(`${field}.replicas`, `is ${replicas}, and must be 1 for the ${role}`);
  if (!pod.spec.containers.some((container) => container.name === CONTAINER_OF[role])) {
    const containers = `${field}.template.spec.template.spec.containers`;
    throw new InvalidSpec(containers, `the ${role} needs a container named ${CONTAINER_OF[role]}`);
  }
}

function checkFailureRules({ spec, groups }: Outline, at: (path: string) => string): void {
  for (const [i, rule] of (spec.failurePolicy?.rules ?? []).entries()) {
    const field = at(`failurePolicy.rules[${i}]`);
    checkTargets(groups, rule.targetReplicatedJobs, `${field}.targetReplicatedJobs`);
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

function checkTargets(groups: readonly Group[], targets: readonly string[] | undefined, field: string): void {
  for (const target of targets ?? []) groupNamed(groups, target, field);
}

export function groupNamed(groups: readonly Group[], name: string, field: string): Group {
  const group = groups.find((each) => each.name === name);
  if (!group) throw new InvalidSpec(field, `the runtime has no replicated job ${name}, only ${namesOf(groups)}`);
  return group;
}

function checkLabel(name: string, field: string): void {
  if (DNS_LABEL.test(name)) return;
  const rule = "must start with a letter and hold at most 63 lower-case letters, digits and hyphens";
  throw new InvalidSpec(field, `${JSON.stringify(name)} ${rule}`);
}
