import type { Problem } from "@remuda/core/controller";
import {
  clip,
  type LifecycleUpdate,
  nameSuffix,
  type Pod,
  type RayCluster,
  type RayJob,
  type RayJobStatus,
  timestamp,
} from "@remuda/core/resources";
import { type AttemptEnding, type Disruption, type JobResult, TIME_LIMIT_EXCEEDED } from "@remuda/core/workload";
import { headline } from "../dashboard/answers.ts";
import { SUBMISSION_MODE } from "../names.ts";
import { newClusterName } from "../owned-cluster.ts";
import type { Report } from "./tracking.ts";
import { selectedCluster } from "./validate.ts";

/** What a reconcile observed of a RayJob's current attempt. */
export interface Attempt {
  /** What is wrong with the spec, under KubeRay's reason `ValidationFailed`. */
  invalid?: Problem | undefined;
  /** Absent only if it is being deleted, or a live read found none. */
  cluster?: RayCluster | undefined;
  /** Whether the job owns that cluster. */
  own: boolean;
  /** Whether a preemption has taken workers from the job's own cluster. */
  wasShrunk?: boolean | undefined;
  /** The last drain or lost node among the pods of the job's own cluster. */
  disruption?: Disruption | undefined;
  head?: Pod | undefined;
  /** The end of the submitter Job or sidecar. A Job that has vanished has failed. */
  submitterEnd?: Pick<JobResult, "failed" | "message"> | undefined;
  submitterProblem?: Problem | undefined;
  /** From a poll that began after the submitter's end, if it has ended. */
  report?: Report | undefined;
  dashboardURL?: string | undefined;
  /** Whether the user chose the job's id, and nothing has been submitted under it yet. */
  checksId?: boolean | undefined;
  /** The name of another RayJob that uses that id on the same cluster. */
  idHolder?: string | undefined;
  /** Whether any cluster or submitter of the job still exists, or a pod of the attempt that is being removed. */
  hasLeftovers: boolean;
}

/** The next status of a RayJob, less `status.lifecycle`, and what should go into that. */
export interface Transition {
  status: RayJobStatus;
  lifecycle: LifecycleUpdate;
  /** Set if the attempt ends with this transition, and has not succeeded. */
  ending?: AttemptEnding | undefined;
  /** When time alone will change the outcome, in epoch milliseconds. */
  requeueAt?: number | undefined;
}

/** An attempt keeps the mode that its cluster was made for, whatever the spec is changed to. */
export function modeOf({ spec }: RayJob, { cluster, own }: Pick<Attempt, "cluster" | "own">): string {
  return (own && cluster?.metadata.labels?.[SUBMISSION_MODE]) || spec.submissionMode;
}

export function hasEnded({ jobDeploymentStatus }: Partial<RayJobStatus> = {}): boolean {
  return jobDeploymentStatus === "Complete" || jobDeploymentStatus === "Failed";
}

const STOPPING_MS = 60_000;

/** Until when, in epoch milliseconds, a Ray that does not answer is asked to stop the job of a RayJob that failed. */
export function stoppingUntil({ endTime }: RayJobStatus): number {
  return (Date.parse(endTime ?? "") || 0) + STOPPING_MS;
}

export function withoutAttempt({ succeeded, failed, lifecycle }: RayJobStatus): RayJobStatus {
  return { succeeded, failed, lifecycle };
}

export const PROVISIONING = { reason: "Provisioning", message: "waiting for its cluster to be ready" };

/** Starts an attempt by choosing its job id and cluster name. Nothing is created until they are stored. */
export function begin(job: RayJob, status: RayJobStatus, now: Date): Transition {
  const { metadata, spec } = job;
  const generatedId = `${metadata.name}-${nameSuffix(metadata.uid, metadata.resourceVersion, "id")}`;
  return {
    status: {
      ...withoutAttempt(status),
      jobDeploymentStatus: "Initializing",
      jobId: spec.jobId || (spec.submissionMode === "InteractiveMode" ? undefined : generatedId),
      rayClusterName: selectedCluster(spec) ?? newClusterName(job),
      startTime: timestamp(now),
    },
    lifecycle: { phase: "Pending", ...PROVISIONING },
  };
}

export function suspend(status: RayJobStatus): Transition {
  return {
    status: { ...status, jobDeploymentStatus: "Suspending" },
    lifecycle: { phase: "Suspended", reason: "Suspending", message: "removing its cluster" },
  };
}

/** Ends the attempt for a cause that is not the job's, and so costs it no retry. */
export function startOver(status: RayJobStatus, why: Problem): Transition {
  return {
    status: { ...status, jobDeploymentStatus: "Retrying", message: why.message },
    lifecycle: { phase: "Pending", ...why },
  };
}

export function complete(status: RayJobStatus, now: Date, reason?: string): Transition {
  const succeeded = status.succeeded + (status.jobStatus === "STOPPED" ? 0 : 1);
  return {
    status: { ...status, jobDeploymentStatus: "Complete", reason, endTime: timestamp(now), succeeded },
    lifecycle: finalLifecycle({ ...status, reason }),
  };
}

export interface Failure extends Problem {
  /** For `status.lifecycle`, where KubeRay's reason says too little. */
  cause?: string;
}

const NEVER_RETRIED = ["DeadlineExceeded", "JobStatusCheckTimeoutExceeded", TIME_LIMIT_EXCEEDED];

/** The head or the cluster went away with the job. */
export function jobLost(message: string): Failure {
  return { reason: "AppFailed", cause: "JobLost", message };
}

export function fail({ spec }: RayJob, status: RayJobStatus, failure: Failure, now: Date): Transition {
  const { reason, message, cause = reason } = failure;
  const failed = { ...status, reason, message: clip(message), failed: status.failed + 1 };
  const ending = endingOf(failure);
  // A job that selects an existing cluster has no retries, whatever an invalid edit says.
  const retry = failed.failed <= spec.backoffLimit && !NEVER_RETRIED.includes(reason) && !selectedCluster(spec);
  if (retry) {
    const lifecycle = { phase: "Pending", reason: cause, message, happened: "restarted" } as const;
    return { status: { ...failed, jobDeploymentStatus: "Retrying" }, lifecycle, ending };
  }
  return {
    status: { ...failed, jobDeploymentStatus: "Failed", endTime: timestamp(now) },
    lifecycle: { phase: "Failed", reason: cause, message },
    ending,
  };
}

/** Ray's message for a job that failed ends with the driver's last lines. */
function endingOf({ reason, cause, message }: Failure): AttemptEnding {
  const first = headline(message);
  if (reason === TIME_LIMIT_EXCEEDED || reason.endsWith("DeadlineExceeded"))
    return { cause: "TimeLimit", message: first };
  if (cause !== undefined || reason === "SubmissionFailed") return { cause: "Program", message: first };
  const code = /exit code (\d{1,3})\b/.exec(first)?.[1];
  return { cause: "Program", message: first, exitCode: code ? Number(code) : undefined, output: message };
}

/** KubeRay calls a stopped job Complete. It did not do its work, so its lifecycle and its event say Failed. */
export function finalLifecycle(status: RayJobStatus): LifecycleUpdate {
  const { jobDeploymentStatus, jobStatus, reason, message, endTime } = status;
  if (jobDeploymentStatus === "Failed") return { phase: "Failed", reason, message, since: endTime };
  if (jobStatus === "STOPPED") return { phase: "Failed", reason: "Stopped", message, since: endTime };
  return { phase: "Succeeded", reason, message, since: endTime };
}
