import { isRecord } from "../json.ts";
import { controllerOf, type KubeObject } from "../object.ts";
import { SWEEP, SWEEP_INDEX, SWEEP_WAITING } from "./marks.ts";

/** The sweep that a workload is a job of. A RayJob's cluster inherits the label, and is not one of the jobs. */
export function sweepOf(workload: KubeObject): string | undefined {
  return controllerOf(workload) ? undefined : workload.metadata.labels?.[SWEEP];
}

export function isSuspended(workload: KubeObject): boolean {
  return "spec" in workload && isRecord(workload.spec) && workload.spec.suspend === true;
}

/** Whether a job is suspended only because its sweep has no room for it yet. */
export function waitsForSweep(workload: KubeObject): boolean {
  return (
    isSuspended(workload) && sweepOf(workload) !== undefined && SWEEP_WAITING in (workload.metadata.annotations ?? {})
  );
}

export function bySweepIndex(a: KubeObject, b: KubeObject): number {
  const indexOf = ({ metadata }: KubeObject): number => Number(metadata.annotations?.[SWEEP_INDEX]) || 0;
  return indexOf(a) - indexOf(b) || (a.metadata.name < b.metadata.name ? -1 : 1);
}
