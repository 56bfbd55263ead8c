import { isDeleting, type LifecycleUpdate, type Pod } from "@remuda/core/resources";
import { firstPodProblem } from "@remuda/core/workload";
import { GROUP_NAME } from "../template/names.ts";
import { isInitializer, namesOf } from "../template/outline.ts";
import { crashToKeep } from "./crashes.ts";
import { SUSPENDED } from "./decisions.ts";
import { isUp, type Progress } from "./progress.ts";
import type { Run } from "./run.ts";

/** The phase of an unfinished job, and the one thing that most needs saying about it. */
export function phaseOf({ spec, status }: Run, progress: Progress): LifecycleUpdate {
  if (spec.suspend) return SUSPENDED;

  const unfinished = progress.groups.filter(({ complete }) => !complete);
  const due = unfinished.filter(({ awaits }) => awaits.length === 0);
  const isTraining = due.some(({ group }) => !isInitializer(group)) && due.every(isUp);
  // A rank that is being replaced does not make the job Pending again; a new attempt does.
  const phase = isTraining || status?.lifecycle?.phase === "Running" ? "Running" : "Pending";

  const current = progress.pods.filter((pod) => !isDeleting(pod) && isCurrent(pod, progress));
  const problem = firstPodProblem(current) ?? crashToKeep(status, progress);
  if (problem) return { phase, reason: problem.reason, message: problem.message };
  if (isTraining) return { phase };

  const [leftover] = progress.leftovers.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();
  if (leftover && due.some(({ group, jobs }) => jobs.length < group.replicas)) {
    // While its own old Jobs stop, the cause of the restart is the more useful message.
    const { reason, message } = status?.lifecycle ?? {};
    const stopping = progress.leftovers.some(({ kind }) => kind === "Job");
    if (stopping && (reason === "Restarting" || reason === "Interrupted" || reason === "Resumed"))
      return { phase, reason, message };
    return { phase, reason: "WaitingForOldPods", message: `waiting for ${leftover}, of an earlier run, to be gone` };
  }
  const initializers = due.map(({ group }) => group).filter(isInitializer);
  if (initializers.length > 0) {
    return { phase, reason: "Initializing", message: `waiting for ${namesOf(initializers)} to complete` };
  }
  const starting = due.filter((each) => !isUp(each)).map(({ group }) => group);
  return { phase, reason: "Starting", message: `waiting for the pods of ${namesOf(starting)} to be ready` };
}

/** A Job keeps a failed pod beside its replacement. Once the group is ready again, that failure is no longer reported. */
function isCurrent({ metadata, status }: Pod, { groups }: Progress): boolean {
  const group = groups.find((each) => each.group.name === metadata.labels?.[GROUP_NAME]);
  return status?.phase !== "Failed" || !group || !isUp(group);
}
