import { type DeletionPolicy, type RayJobSpec, type RayJobStatus, refuseIf } from "@remuda/core/resources";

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
  if (!strategy.deletionRules) {
    return [
      { field: `${at}.onSuccess`, policy: strategy.onSuccess?.policy, when: "SUCCEEDED", ttlSeconds },
      { field: `${at}.onFailure`, policy: strategy.onFailure?.policy, when: "FAILED", ttlSeconds },
    ];
  }
  return strategy.deletionRules.map(({ policy, condition: { jobStatus, jobDeploymentStatus, ttlSeconds } }, index) => {
    return { field: `${at}.deletionRules[${index}]`, policy, when: jobStatus ?? jobDeploymentStatus, ttlSeconds };
  });
}

export function checkDeletion(spec: RayJobSpec, selectsCluster: boolean): void {
  const { shutdownAfterJobFinishes: shutdown, deletionStrategy } = spec;
  const hasRules = deletionStrategy?.deletionRules !== undefined;
  refuseIf(shutdown && hasRules, "spec.shutdownAfterJobFinishes", "cannot be true together with deletionRules");
  const autoscales = spec.rayClusterSpec?.enableInTreeAutoscaling;
  const earlier: Rule[] = [];
  for (const rule of rulesOf(spec)) {
    const { field, policy, when } = rule;
    const at = `${field}.policy`;
    refuseIf(!policy, at, "is required");
    refuseIf(policy === "DeleteNone" && shutdown, at, "cannot be DeleteNone together with shutdownAfterJobFinishes");
    const changesCluster = policy === "DeleteCluster" || policy === "DeleteWorkers";
    refuseIf(selectsCluster && changesCluster, at, `cannot be ${policy} together with clusterSelector`);
    refuseIf(policy === "DeleteWorkers" && autoscales, at, "cannot be DeleteWorkers under the autoscaler");
    for (const other of earlier.filter((each) => each.when === when)) {
      refuseIf(other.policy === policy, field, `repeats ${other.field}`);
      const [milder, harsher] = rank(other) < rank(rule) ? [other, rule] : [rule, other];
      const isLate = milder.policy !== "DeleteNone" && milder.ttlSeconds > harsher.ttlSeconds;
      refuseIf(isLate, `${field}.condition.ttlSeconds`, `${milder.policy} must not come after ${harsher.policy}`);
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
  /** When the next one is due, in epoch milliseconds. */
  nextAt: number | undefined;
}

/** What to delete of a job that has ended. `onShutdown` is the policy that `shutdownAfterJobFinishes` stands for. */
export function dueDeletion(spec: RayJobSpec, status: RayJobStatus, onShutdown: DeletionPolicy, now: Date): Deletion {
  const applies = ({ when }: Rule): boolean => when === status.jobStatus || when === status.jobDeploymentStatus;
  const rules: Pick<Rule, "policy" | "ttlSeconds">[] = rulesOf(spec).filter(applies);
  if (spec.shutdownAfterJobFinishes && !spec.deletionStrategy) {
    rules.push({ policy: onShutdown, ttlSeconds: spec.ttlSecondsAfterFinished });
  }
  // A cluster that is still in its queue has no logs worth keeping, and would take GPUs for no job.
  const wasQueued = status.jobDeploymentStatus === "Failed" && status.rayClusterStatus?.lifecycle?.phase === "Queued";
  if (wasQueued) rules.push({ policy: "DeleteCluster", ttlSeconds: 0 });

  const dueAt = (rule: { ttlSeconds: number }): number => Date.parse(status.endTime ?? "") + rule.ttlSeconds * 1000;
  const due = rules.filter((rule) => dueAt(rule) <= now.getTime());
  const later = rules.map(dueAt).filter((at) => at > now.getTime());
  const policy = POLICIES[Math.max(0, ...due.map(rank))] ?? "DeleteNone";
  return { policy, nextAt: later.length > 0 ? Math.min(...later) : undefined };
}
