import { inParallel, type Kube } from "@remuda/core/kube";
import {
  controllerOf,
  isFinished,
  isSuspended,
  type KubeObject,
  lifecycleOf,
  SUSPENDED_BECAUSE,
  SWEEP_MAX_RUNNING,
  SWEEP_WAITING,
  waitsForSweep,
  workloadKinds,
} from "@remuda/core/resources";
import { kindOf, label, labelOf } from "./kinds.ts";
import type { Target } from "./target.ts";

export const WRITES_IN_FLIGHT = 16;

/** Stops the pods and gives up the GPUs. It gives how many workloads it changed. */
export function suspend(kube: Kube, target: Target): Promise<number> {
  const due = unfinished(target, "suspend").filter((each) => !isSuspended(each) || waitsForSweep(each));
  const patch = { metadata: { annotations: { [SWEEP_WAITING]: null } }, spec: { suspend: true } };
  return change(waitingFirst(due), (each) => kube.client(kindOf(each)).patch(each.metadata, patch));
}

/** A sweep's jobs go back to waiting their turn. One of them that is resumed by its own name starts at once. */
export function resume(kube: Kube, target: Target): Promise<number> {
  const inTurn = ({ metadata }: KubeObject): boolean =>
    Boolean(target.sweep && metadata.annotations?.[SWEEP_MAX_RUNNING]);
  const due = unfinished(target, "resume").filter(
    (each) => isSuspended(each) && !(inTurn(each) && waitsForSweep(each)),
  );
  // A job may start as soon as it waits again, so those whose turn it is must be waiting before any other.
  const room = Number(due[0]?.metadata.annotations?.[SWEEP_MAX_RUNNING]) || due.length;
  return change([due.slice(0, room), due.slice(room)], (each) => {
    const metadata = { annotations: { [SWEEP_WAITING]: inTurn(each) ? "true" : null, [SUSPENDED_BECAUSE]: null } };
    return kube.client(kindOf(each)).patch(each.metadata, { metadata, spec: { suspend: inTurn(each) } });
  });
}

/** Deletes the workloads, and with them their pods and the code that was sent for them. */
export function cancel(kube: Kube, target: Target): Promise<number> {
  refuseChildren(target, "cancel");
  return change(waitingFirst(target.workloads), (each) => kube.client(kindOf(each)).delete(each.metadata));
}

/** An owner would undo whatever is done to its child. */
export function refuseChildren({ workloads }: Target, verb: string): void {
  for (const workload of workloads) {
    const owner = controllerOf(workload);
    if (!owner || !workloadKinds.some(({ kind }) => kind === owner.kind)) continue;
    throw new Error(`${labelOf(workload)} belongs to ${label(owner.kind, owner.name)}; ${verb} that instead`);
  }
}

function unfinished(target: Target, verb: string): KubeObject[] {
  refuseChildren(target, verb);
  if (target.workloads.some(({ kind }) => kind === "AITrainingJob")) {
    throw new Error(`cannot ${verb} ${target.label}: an AITrainingJob has no spec.suspend`);
  }
  const left = target.workloads.filter((each) => !isFinished(lifecycleOf(each)));
  if (left.length === 0)
    throw new Error(`cannot ${verb} ${target.label}: it has ended; \`remuda rerun\` runs it again`);
  return left;
}

/** While any job of a sweep waits, each one that stops lets another start. */
function waitingFirst(workloads: readonly KubeObject[]): KubeObject[][] {
  return [workloads.filter(waitsForSweep), workloads.filter((each) => !waitsForSweep(each))];
}

/** The writes of one batch land in any order, and all of them before the next batch begins. */
async function change(batches: KubeObject[][], write: (each: KubeObject) => Promise<unknown>): Promise<number> {
  for (const batch of batches) await inParallel(batch, WRITES_IN_FLIGHT, write);
  return batches.flat().length;
}
