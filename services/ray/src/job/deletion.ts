import type { DeletionPolicy, RayJobSpec, RayJobStatus } from "@remuda/core/resources";
import { refuseIf } from "@remuda/core/resources";

/** From the mildest to the most thorough. */
const POLICIES: readonly DeletionPolicy[] = ["DeleteNone", "DeleteWorkers", "DeleteCluster", "DeleteSelf"];

interface Rule {
  field: string;
  policy: DeletionPolicy | undefined;
  /** `SUCCEEDED` or `FAILED` for what Ray says, `Failed` for the RayJob. */
  when: string | undefined;
  ttlSeconds: number;
}

function rulesOf({ deletionStrategy: strategy, ttlSecondsAfterFinished: ttlSeconds }: RayJobSpec): Rule[] {
  const at = "spec.deletionStrategy";
  if (!strategy) return [];
  return (
    strategy.deletionRules?.map(({ policy, condition }, index) => ({
      field: `${at}.deletionRules[${index}]`,
      policy,
      when: condition.jobStatus ?? condition.jobDeploymentStatus,
      ttlSeconds: condition.ttlSeconds,
    })) ?? [
      { field: `${at}.onSuccess`, policy: strategy.onSuccess?.policy, when: "SUCCEEDED", ttlSeconds },
      { field: `${at}.onFailure`, policy: strategy.onFailure?.policy, when: "FAILED", ttlSeconds },
    ]
  );
}

export function checkDeletion(spec: RayJobSpec, borrowsCluster: boolean): void {
  const { shutdownAfterJobFinishes: shutdown, deletionStrategy } = spec;
  refuseIf(
    shutdown && deletionStrategy?.deletionRules,
    "spec.shutdownAfterJobFinishes",
    "cannot be true together with deletionRules",
  );
  const earlier: Rule[] = [];
  for (const rule of rulesOf(spec)) {
    const { field, policy, when } = rule;
    const at = `${field}.policy`;
    refuseIf(!policy, at, "is required");
    refuseIf(policy === "DeleteNone" && shutdown, at, "cannot be DeleteNone together with shutdownAfterJobFinishes");
    refuseIf(
      borrowsCluster && (policy === "DeleteCluster" || policy === "DeleteWorkers"),
      at,
      `cannot be ${policy} together with clusterSelector`,
    );
    refuseIf(
      policy === "DeleteWorkers" && spec.rayClusterSpec?.enableInTreeAutoscaling,
      at,
      "cannot be DeleteWorkers under the autoscaler",
    );
    for (const other of earlier.filter((each) => each.when === when)) {
      refuseIf(other.policy === policy, field, `repeats ${other.field}`);
      const [milder, harsher] = rank(other) < rank(rule) ? [other, rule] : [rule, other];
      refuseIf(
        milder.policy !== "DeleteNone" && milder.ttlSeconds > harsher.ttlSeconds,
        `${field}.condition.ttlSeconds`,
        `${milder.policy} must not come after ${harsher.policy}`,
      );
    }
    earlier.push(rule);
  }
}

function rank({ policy }: Pick<Rule, "policy">): number {
  return policy ? POLICIES.indexOf(policy) : 0;
}

export interface Deletion {
  /** The most thorough policy that is due. */
  policy: DeletionPolicy;
  /** When another one is. */
  nextAt: number | undefined;
}

/** What should be gone of a job that has ended. `onShutdown` is what `shutdownAfterJobFinishes` stands for. */
export function dueDeletion(spec: RayJobSpec, status: RayJobStatus, onShutdown: DeletionPolicy, now: Date): Deletion {
  const shutdown = spec.shutdownAfterJobFinishes
    ? [{ policy: onShutdown, ttlSeconds: spec.ttlSecondsAfterFinished }]
    : [];
  const rules = spec.deletionStrategy
    ? rulesOf(spec).filter(({ when }) => when === status.jobStatus || when === status.jobDeploymentStatus)
    : shutdown;
  // A cluster that is still in its queue has nothing to look into, and would take GPUs for no job.
  const wasQueued = status.jobDeploymentStatus === "Failed" && status.rayClusterStatus?.lifecycle?.phase === "Queued";
  const unused = wasQueued ? [{ policy: "DeleteCluster" as const, ttlSeconds: 0 }] : [];
  const timed = [...rules, ...unused].map((rule) => ({
    ...rule,
    at: Date.parse(status.endTime ?? "") + rule.ttlSeconds * 1000,
  }));
  const due = timed.filter(({ at }) => at <= now.getTime());
  const later = timed.map(({ at }) => at).filter((at) => at > now.getTime());
  return {
    policy: POLICIES[Math.max(0, ...due.map(rank))] ?? "DeleteNone",
    nextAt: later.length > 0 ? Math.min(...later) : undefined,
  };
}
