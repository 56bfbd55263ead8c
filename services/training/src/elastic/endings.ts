import { AITJ_ENDINGS, type AITrainingJob, clip } from "@remuda/core/resources";
import { type Failure, hasFailed, type Member } from "./members.ts";
import { type Ending, restartsOf } from "./record.ts";
import type { Role, Spec } from "./spec.ts";

/** The members that satisfy a role's policy, or none if it is not met. */
function meeting<M extends Member>(
  policy: Role["failPolicy"],
  members: readonly Member[],
  counts: (member: Member) => member is M,
): M[] {
  const counted = members.filter(counts);
  switch (policy) {
    case "All":
      return counted.length === members.length ? counted : [];
    case "Any":
      return counted;
    case "Rank0":
      return counted.filter(({ index }) => index === 0);
    case "None":
      return [];
  }
}

function isMet(policy: Spec["failPolicy"], roles: number, members: readonly Member[]): boolean {
  // A role of no pods would otherwise hold up `All` for ever.
  const peopled = new Set(members.map(({ role }) => role)).size;
  return roles > 0 && (policy === "Any" || (policy === "All" && roles === peopled));
}

function membersOf(role: Role, members: readonly Member[]): Member[] {
  return members.filter((member) => member.role === role);
}

export function completeRoles({ roles }: Spec, members: readonly Member[]): Role[] {
  const succeeded = (member: Member): member is Member => member.state.is === "succeeded";
  return roles.filter((role) => meeting(role.completePolicy, membersOf(role, members), succeeded).length > 0);
}

export function successOf(spec: Spec, members: readonly Member[]): Ending | undefined {
  const complete = completeRoles(spec, members).map(({ name }) => name);
  if (!isMet(spec.completePolicy, complete.length, members)) return undefined;
  return { phase: "Succeed", reason: "Completed", message: `${complete.join(", ")} completed` };
}

/** `final` holds the failures that no restart will undo. */
export function failureOf(
  job: AITrainingJob,
  spec: Spec,
  members: readonly Member[],
  final: ReadonlySet<Member>,
): Ending | undefined {
  const counts = (member: Member): member is Member & { state: Failure } => hasFailed(member) && final.has(member);
  const culprits = spec.roles.map((role) => meeting(role.failPolicy, membersOf(role, members), counts));
  const [first] = culprits.flat().toSorted(byTimeOfFailure);
  if (!first || !isMet(spec.failPolicy, culprits.filter(({ length }) => length > 0).length, members)) return undefined;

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
  if (spec.timeLimit === undefined || !status?.startRunningTime) return Number.POSITIVE_INFINITY;
  return Date.parse(status.startRunningTime) + spec.timeLimit * 1000;
}

export function timeoutOf(job: AITrainingJob, now: Date): Ending | undefined {
  if (!(now.getTime() >= deadlineOf(job))) return undefined;
  return { phase: "Timeout", reason: "DeadlineExceeded", message: `the time limit of ${job.spec.timeLimit} s ran out` };
}

/** An ending that the original operator began or completed, which must not be run again. */
export function inheritedEnding({ metadata: { annotations = {} }, status }: AITrainingJob): Ending | undefined {
  const underWay = status?.phase === "Terminating" && !status.roles;
  const phase = AITJ_ENDINGS.find((name) => name === status?.phase || (underWay && name in annotations));
  return (
    phase && { phase, reason: phase, message: clip(annotations[phase] ?? status?.conditions?.at(-1)?.message ?? "") }
  );
}

export function keepsPods({ spec }: AITrainingJob, { phase }: Ending): boolean {
  return spec.cleanPodPolicy === "None" && (phase === "Succeed" || phase === "Failed");
}
