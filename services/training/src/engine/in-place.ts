import { InvalidSpec, type Pod, refuseIf, sumBy } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import type { Layout } from "../template/outline.ts";
import type { Progress } from "./progress.ts";
import type { RunState } from "./run.ts";

// `restartStrategy: InPlaceRestart`. JobSet's agent runs in each pod and annotates it with its attempt, which is one
// more than the status's current one whenever it starts. It lets its worker run once the current attempt is its own,
// and restarts the pod's containers once the previous attempt is.

const ATTEMPT = "jobset.sigs.k8s.io/in-place-restart-attempt";
const NO_BACKOFF_LIMIT = 2 ** 31 - 1;

type Barrier = Pick<RunState, "currentInPlaceRestartAttempt" | "previousInPlaceRestartAttempt">;

export function restartsInPlace({ spec }: Layout): boolean {
  return spec.failurePolicy?.restartStrategy === "InPlaceRestart";
}

export function checkInPlace(layout: Layout): void {
  if (!restartsInPlace(layout)) return;
  for (const { job, field, dependsOn } of layout.groups) {
    const { backoffLimit, podReplacementPolicy, parallelism, completions } = job.spec;
    const refuse = (name: string, right: string): never => {
      throw new InvalidSpec(`${field}.template.spec.${name}`, `must be ${right} with restartStrategy InPlaceRestart`);
    };
    if (backoffLimit !== NO_BACKOFF_LIMIT) refuse("backoffLimit", String(NO_BACKOFF_LIMIT));
    if (podReplacementPolicy !== "Failed") refuse("podReplacementPolicy", "Failed");
    if (completions === undefined || completions !== parallelism) refuse("completions", "set and equal to parallelism");
    const isLater = dependsOn.some(({ status }) => status === "Complete");
    refuseIf(
      isLater,
      `${field}.dependsOn`,
      "cannot wait for Complete with InPlaceRestart, which starts all pods at once",
    );
  }
}

export function inPlaceAttemptOf({ metadata }: Pod): number | undefined {
  const text = metadata.annotations?.[ATTEMPT] ?? "";
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function containerRestartsOf({ status }: Pod): number {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return Math.max(0, ...containers.map(({ restartCount }) => restartCount));
}

/** What the agents must be told, given the attempts that their pods show. */
export function barrierOf(state: RunState | undefined, progress: Progress): Barrier {
  const attempts = attemptsOf(progress);
  const latest = highest(attempts);
  if (attempts.length === podsLeft(progress) && attempts.every((attempt) => attempt === latest)) {
    return attempts.length > 0 ? { currentInPlaceRestartAttempt: latest } : {};
  }
  if (latest === 0) return {};
  return { previousInPlaceRestartAttempt: Math.max(latest - 1, state?.previousInPlaceRestartAttempt ?? 0) };
}

/** How the restarts in place have overspent `maxRestarts`, if they have. */
export function overspent({ spec }: Layout, state: RunState | undefined, progress: Progress): string | undefined {
  const most = spec.failurePolicy?.maxRestarts ?? 0;
  // A container that crashes before every pod has reached the barrier raises no attempt.
  const crashing = progress.pods.find((pod) => containerRestartsOf(pod) > most);
  if (crashing) return `pod ${crashing.metadata.name} was restarted in place too often; maxRestarts is ${most}`;
  const { restarts = 0, restartsCountTowardsMax = 0, inPlaceInterruptions = 0 } = state ?? {};
  const counted = highest(attemptsOf(progress)) - (restarts - restartsCountTowardsMax) - inPlaceInterruptions;
  return counted > most ? `its pods need restart ${counted}; maxRestarts is ${most}` : undefined;
}

/** Pods that replace those of the current attempt begin the next one, which must not count as a restart. */
export function interruptionsAfterStop(state: RunState | undefined, progress: Progress): number | undefined {
  const { currentInPlaceRestartAttempt: current, inPlaceInterruptions } = state ?? {};
  const attempts = attemptsOf(progress);
  const endsCurrent = attempts.length > 0 && highest(attempts) === current;
  return endsCurrent ? (inPlaceInterruptions ?? 0) + 1 : inPlaceInterruptions;
}

function attemptsOf({ pods }: Progress): number[] {
  return pods.filter((pod) => !isPodFinished(pod)).flatMap((pod) => inPlaceAttemptOf(pod) ?? []);
}

function highest(attempts: readonly number[]): number {
  return attempts.reduce((a, b) => Math.max(a, b), 0);
}

/** A pod that has succeeded never reaches another attempt, so the others do not wait for it. */
function podsLeft({ groups }: Progress): number {
  return sumBy(groups, ({ group, jobs, complete }) =>
    complete ? 0 : group.replicas * group.pods - sumBy(jobs, ({ status }) => status?.succeeded ?? 0),
  );
}
