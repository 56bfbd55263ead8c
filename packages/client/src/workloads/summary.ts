import {
  type ClaimStatus,
  controllerOf,
  GpuClaim,
  isDeleting,
  isKind,
  type KubeObject,
  lifecycleOf,
  parseJson,
  SUSPENDED_BECAUSE,
  SWEEP_MAX_RUNNING,
  SWEEP_VALUES,
  stringMap,
  submitterOf,
  sweepOf,
  TrainJob,
  type TrainJobStatus,
  waitsForSweep,
} from "@remuda/core/resources";
import { label } from "./kinds.ts";

/** A workload's phases, the liveliest first, and the two states that its status cannot tell. */
export const STATES = ["Running", "Pending", "Queued", "Suspended", "Terminating", "Unknown", "Failed", "Succeeded"];

export interface Summary {
  kind: string;
  namespace: string | undefined;
  name: string;
  state: string;
  since: string | undefined;
  reason: string | undefined;
  message: string | undefined;
  queue: string | undefined;
  gpus: number;
  owner: string | undefined;
  user: string | undefined;
  sweep: string | undefined;
  /** The values that its sweep gave it. */
  values: Record<string, string> | undefined;
  created: string;
  /** The number of its present attempt, from 1. */
  attempt: number;
  /** What a TrainJob's pods last reported. */
  progress?: TrainJobStatus["trainerStatus"];
  /** What its cards do, from its claim. Absent without an exporter. */
  measured?: ClaimStatus["measured"];
  /** When it is expected to start, or why that cannot be told. Set only where that was asked for. */
  start?: { startsAt?: string | undefined; unknown?: string | undefined } | undefined;
}

export function summaryOf(object: KubeObject): Summary {
  const { namespace, name, creationTimestamp: created, annotations } = object.metadata;
  const { phase = "Unknown", since, reason, message, queue, gpus = 0, attempt = 1 } = lifecycleOf(object) ?? {};
  const controller = controllerOf(object);
  const owner = controller && label(controller.kind, controller.name);
  const sweep = sweepOf(object);
  const values = sweep ? parseJson(stringMap, annotations?.[SWEEP_VALUES]) : undefined;
  const status = { state: phase, since, reason, message, ...stateOutsideStatus(object, phase) };
  return {
    kind: object.kind,
    namespace,
    name,
    ...status,
    queue,
    gpus,
    owner,
    user: submitterOf(object),
    sweep,
    values,
    created,
    attempt,
    progress: isTrainJob(object) ? object.status?.trainerStatus : undefined,
    measured: isClaim(object) ? object.status?.measured : undefined,
  };
}

function isTrainJob(object: KubeObject): object is TrainJob {
  return isKind(TrainJob, object);
}

export function isClaim(object: KubeObject): object is GpuClaim {
  return isKind(GpuClaim, object);
}

/** The rows, each with what its claim has measured. A RayJob or a RayService has that of its cluster among them. */
export function withMeasured(rows: readonly Summary[], objects: readonly KubeObject[]): Summary[] {
  const measured = new Map<string, Summary["measured"]>();
  for (const claim of objects.filter(isClaim)) {
    const owner = claim.spec.workload ?? controllerOf(claim);
    if (owner && claim.status?.measured)
      measured.set(`${claim.metadata.namespace}/${label(owner.kind, owner.name)}`, claim.status.measured);
  }
  const keyOf = (row: Summary): string => `${row.namespace}/${label(row.kind, row.name)}`;
  for (const row of rows)
    if (row.owner && measured.has(keyOf(row))) measured.set(`${row.namespace}/${row.owner}`, measured.get(keyOf(row)));
  return rows.map((row) => (measured.has(keyOf(row)) ? { ...row, measured: measured.get(keyOf(row)) } : row));
}

function stateOutsideStatus(object: KubeObject, phase: string): Partial<Pick<Summary, "state" | "reason" | "message">> {
  if (isDeleting(object)) return { state: "Terminating" };
  const because = object.metadata.annotations?.[SUSPENDED_BECAUSE];
  if (because && phase === "Suspended") return { reason: "Idle", message: because };
  if (!waitsForSweep(object) || (phase !== "Suspended" && phase !== "Unknown")) return {};
  const most = object.metadata.annotations?.[SWEEP_MAX_RUNNING];
  return { state: "Queued", reason: "SweepLimit", message: `it waits its turn: its sweep runs ${most} at once` };
}
