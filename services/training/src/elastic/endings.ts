import { AITJ_ENDINGS, type AITrainingJob, clip } from "@remuda/core/resources";
import { timeLimitFailure } from "@remuda/core/workload";
import { type Ending, restartsOf } from "./record.ts";
import { type Failure, hasFailed, type Replica } from "./replicas.ts";
import type { Role, Spec } from "./spec.ts";

/** The replicas that satisfy a role's policy, or none if it is not met. */
function meeting<M extends Replica>(
  policy: Role["failPolicy"],
  replicas: readonly Replica[],
  counts: (replica: Replica) => replica is M,
): M[] {
  const counted = replicas.filter(counts);
  switch (policy) {
    case "All":
      return counted.length === replicas.length ? counted : [];
    case "Any":
      return counted;
    case "Rank0":
      return counted.filter(({ index }) => index === 0);
    case "None":
      return [];
  }
}

function isMet(policy: Spec["failPolicy"], roles: number, replicas: readonly Replica[]): boolean {
  // A role of no pods would otherwise hold up `All` for ever.
  const withPods = new Set(replicas.map(({ role }) => role)).size;
  return roles > 0 && (policy === "Any" || (policy === "All" && roles === withPods));
}

function replicasOf(role: Role, replicas: readonly Replica[]): Replica[] {
  return replicas.filter((replica) => replica.role === role);
}

export function completeRoles({ roles }: Spec, replicas: readonly Replica[]): Role[] {
  const succeeded = (replica: Replica): replica is Replica => replica.state.is === "succeeded";
  return roles.filter((role) => meeting(role.completePolicy, replicasOf(role, replicas), succeeded).length > 0);
}

export function successOf(spec: Spec, replicas: readonly Replica[]): Ending | undefined {
  const complete = completeRoles(spec, replicas).map(({ name }) => name);
  if (!isMet(spec.completePolicy, complete.length, replicas)) return undefined;
  return { phase: "Succeed", reason: "Completed", message: `${complete.join(", ")} completed` };
}

/** `final` holds the failures that no restart will undo. */
export function failureOf(
  job: AITrainingJob,
  spec: Spec,
  replicas: readonly Replica[],
  final: ReadonlySet<Replica>,
): Ending | undefined {
  const counts = (replica: Replica): replica is Replica & { state: Failure } =>
    hasFailed(replica) && final.has(replica);
  const failedByRole = spec.roles.map((role) => meeting(role.failPolicy, replicasOf(role, replicas), counts));
  const [first] = failedByRole.flat().toSorted(byTimeOfFailure);
  if (!first || !isMet(spec.failPolicy, failedByRole.filter(({ length }) => length > 0).length, replicas))
    return undefined;

  const { is, reason, message, restartable } = first.state;
  const phase = is === "lost" ? "NodeFail" : "Failed";
  if (!restartable) return { phase, reason, message: clip(message) };
  const spent = `${first.role.name} has used its restartLimit of ${restartsOf(job, first.role)}`;
  return { phase, reason: "RestartLimitReached", message: clip(`${message}; ${spent}`) };
}

export function byTimeOfFailure(a: { state: Failure }, b: { state: Failure }): number {
  return (a.state.at ?? 0) - (b.state.at ?? 0);
}

/** The ending that the user asks for by annotation. */
export function requestedEnding({ metadata: { annotations = {} } }: AITrainingJob): Ending | undefined {
  const phase = (["Preempted", "Failed"] as const).find((name) => name in annotations);
  if (!phase) return undefined;
  const reason = phase === "Preempted" ? "Preempted" : "MarkedFailed";
  return { phase, reason, message: clip(annotations[phase] || `the job was annotated ${phase}`) };
}

/** When the time limit runs out, in milliseconds since 1970. */
export function deadlineOf({ spec, status }: AITrainingJob): number {
  if (spec.timeLimit === undefined || !status?.startRunningTime) return Infinity;
  return Date.parse(status.startRunningTime) + spec.timeLimit * 1000;
}

export function timeoutOf(job: AITrainingJob, now: Date): Ending | undefined {
  const overrun = timeLimitFailure(job.status?.lifecycle);
  if (overrun) return { phase: "Timeout", ...overrun };
  if (!(now.getTime() >= deadlineOf(job))) return undefined;
  return { phase: "Timeout", reason: "DeadlineExceeded", message: `the time limit of ${job.spec.timeLimit} s ran out` };
}

/** An ending that the original operator began or completed, which must not be run again. */
export function inheritedEnding({ metadata: { annotations = {} }, status }: AITrainingJob): Ending | undefined {
  const underWay = status?.phase === "Terminating" && !status.roles;
  const phase = AITJ_ENDINGS.find((name) => name === status?.phase || (underWay && name in annotations));
  if (!phase) return undefined;
  return { phase, reason: phase, message: clip(annotations[phase] ?? status?.conditions?.at(-1)?.message ?? "") };
}

export function keepsPods({ spec }: AITrainingJob, { phase }: Ending): boolean {
  return spec.cleanPodPolicy === "None" && (phase === "Succeed" || phase === "Failed");
}
