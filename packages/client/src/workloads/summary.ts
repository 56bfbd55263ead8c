import {
  controllerOf,
  isDeleting,
  type KubeObject,
  lifecycleOf,
  parseJson,
  SWEEP_MAX_RUNNING,
  SWEEP_VALUES,
  stringMap,
  submitterOf,
  sweepOf,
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
  /** When it is expected to start, or why that cannot be told. Set only where that was asked for. */
  start?: { startsAt?: string | undefined; unknown?: string | undefined } | undefined;
}

export function summaryOf(object: KubeObject): Summary {
  const { namespace, name, creationTimestamp: created, annotations } = object.metadata;
  const { phase = "Unknown", since, reason, message, queue, gpus = 0 } = lifecycleOf(object) ?? {};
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
  };
}

function stateOutsideStatus(object: KubeObject, phase: string): Partial<Pick<Summary, "state" | "reason" | "message">> {
  if (isDeleting(object)) return { state: "Terminating" };
  if (!waitsForSweep(object) || (phase !== "Suspended" && phase !== "Unknown")) return {};
  const most = object.metadata.annotations?.[SWEEP_MAX_RUNNING];
  return { state: "Queued", reason: "SweepLimit", message: `it waits its turn: its sweep runs ${most} at once` };
}
