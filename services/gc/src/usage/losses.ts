// Which changes of a workload mean that the work of its last attempt was in vain.
import { type GpuClaim, isTrue, type Job, type KubeObject, lifecycleOf } from "@remuda/core/resources";
import { QUEUE_DISRUPTIONS } from "@remuda/core/workload";

/** The work of one workload from a time on, in RFC 3339. */
export interface Loss {
  kind: string;
  name: string;
  since: string;
}

/** A Ray cluster or a service has no result to lose. */
const JOB_KINDS = new Set(["TrainJob", "JobSet", "RayJob", "AITrainingJob"]);
/** These restarts are part of how the job was meant to run. */
const INTENDED = new Set<string | undefined>(["Resized", "Resizing", "TimeLimitReached", "Idle", "SpecChanged"]);

export function lossOfWorkload(before: KubeObject, after: KubeObject): Loss | undefined {
  if (!JOB_KINDS.has(after.kind)) return undefined;
  const [was, is] = [lifecycleOf(before), lifecycleOf(after)];
  if (!was || !is || was.phase === "Failed" || is.phase === "Running" || is.phase === "Suspended") return undefined;
  const hasEnded = is.phase === "Failed" || (is.attempt !== was.attempt && !INTENDED.has(is.reason));
  return hasEnded ? { kind: after.kind, name: after.metadata.name, since: was.since } : undefined;
}

/** A plain Job that has failed. */
export function lossOfJob(before: Job, { metadata, status }: Job): Loss | undefined {
  const hasFailed = isTrue(status?.conditions, "Failed") && !isTrue(before.status?.conditions, "Failed");
  return hasFailed
    ? { kind: "Job", name: metadata.name, since: status?.startTime ?? metadata.creationTimestamp }
    : undefined;
}

/** A plain Job that has lost its cards. */
export function lossOfClaim(before: GpuClaim, { spec: { workload }, status }: GpuClaim): Loss | undefined {
  const { count, reason } = status?.eviction ?? {};
  const isEvicted =
    count !== before.status?.eviction?.count && (reason === "Preempted" || reason === QUEUE_DISRUPTIONS.Hardware);
  const since = before.status?.lifecycle?.since;
  return workload?.kind === "Job" && isEvicted && since ? { kind: "Job", name: workload.name, since } : undefined;
}
