import type { Problem } from "@remuda/core/controller";
import { clip, isDeleting, type RayJob, type RayJobStatus, timestamp } from "@remuda/core/resources";
import { podProblem } from "@remuda/core/workload";
import { isDead } from "../cluster/replicas.ts";
import type { JobInfo } from "../dashboard/answers.ts";
import { clusterProblem } from "../owned-cluster.ts";
import {
  type Attempt,
  complete,
  type Failure,
  fail,
  jobLost,
  modeOf,
  stoppingUntil,
  type Transition,
} from "./attempt.ts";
import { isFinal } from "./tracking.ts";

export interface Timeouts {
  /** For a dashboard that does not answer. */
  statusMs: number;
  /** For a submitter that outlives its job. */
  submitterMs: number;
}

const GRACE_EXCEEDED = "JobDeploymentStatusTransitionGracePeriodExceeded";

/** The status with what Ray has just said. */
export function withReport(status: RayJobStatus, { report }: Attempt, now: Date): RayJobStatus {
  if (!report || isFinal(status.jobStatus)) return status;
  if (report.is === "unreachable") {
    return { ...status, jobStatusCheckFailureStartTime: status.jobStatusCheckFailureStartTime ?? timestamp(now) };
  }
  const answered = { ...status, jobStatusCheckFailureStartTime: undefined };
  if (report.is === "session") return { ...answered, raySession: status.raySession ?? report.name };
  return report.is === "known" ? { ...answered, ...fromRay(report.info, now) } : answered;
}

function fromRay(info: JobInfo, now: Date): Partial<RayJobStatus> {
  const { status, message, start_time: start, end_time: end } = info;
  const time = (ms: number | null | undefined): string | undefined => (ms ? timestamp(new Date(ms)) : undefined);
  // The submitter's grace period starts at this time, so it is capped at now in case the head's clock is ahead.
  const ended = isFinal(status) ? Math.min(end || Infinity, now.getTime()) : undefined;
  return {
    jobStatus: status,
    message: message ? clip(message) : undefined,
    rayJobInfo: { startTime: time(start), endTime: time(ended) },
  };
}

/** Ray has said how the job ended. Given `graceMs`, its submitter has that long to print the rest of the log. */
export function conclude(job: RayJob, status: RayJobStatus, seen: Attempt, now: Date, graceMs?: number): Transition {
  const mode = modeOf(job, seen);
  const hasSubmitter = mode === "K8sJobMode" || (mode === "SidecarMode" && !isHeadLost(seen));
  const lingers = hasSubmitter && !seen.submitterEnd && seen.cluster !== undefined && graceMs !== undefined;
  const requeueAt = Date.parse(status.rayJobInfo?.endTime ?? status.startTime ?? "") + (graceMs ?? 0);
  if (lingers && requeueAt > now.getTime()) return { status, lifecycle: { phase: "Running" }, requeueAt };

  const reason = lingers ? GRACE_EXCEEDED : undefined;
  if (status.jobStatus !== "FAILED") return complete(status, now, reason);
  return fail(job, status, { reason: reason ?? "AppFailed", message: status.message ?? "the job failed" }, now);
}

/** The job has not ended in Ray, as far as anyone knows. */
export function follow(job: RayJob, status: RayJobStatus, seen: Attempt, timeouts: Timeouts, now: Date): Transition {
  const { report, submitterEnd } = seen;
  const failing = (failure: Failure, jobStatus = status.jobStatus): Transition =>
    fail(job, { ...status, jobStatus }, failure, now);
  const lost = (message: string): Transition => failing(jobLost(message), "FAILED");
  if (!seen.cluster) return lost(`RayCluster ${status.rayClusterName} was deleted while the job ran`);
  const mode = modeOf(job, seen);
  if (mode === "SidecarMode" && isHeadLost(seen)) {
    const detail = seen.head ? `: ${podProblem(seen.head)?.message ?? "it was deleted"}` : "";
    return lost(`the head was lost while the job ran${detail}`);
  }

  const known = seen.invalid ?? clusterProblem(seen.cluster);
  const unanswered = report ? undefined : storedProblem(status);
  // Once Ray has the job, `message` is Ray's.
  const keepsMessage = status.jobStatus || unanswered;
  const running = (requeueAt?: number, problem = known): Transition => ({
    status: keepsMessage ? status : { ...status, message: problem?.message },
    lifecycle: { phase: "Running", ...(problem ?? unanswered) },
    requeueAt,
  });
  const waitingSince = (since: string | undefined, message: string): Transition => {
    const dueAt = Date.parse(since ?? "") + timeouts.statusMs;
    if (dueAt <= now.getTime()) return failing({ reason: "JobStatusCheckTimeoutExceeded", message });
    return running(dueAt, known ?? { reason: "JobStatusUnknown", message });
  };

  switch (report?.is) {
    case undefined:
    case "session":
    case "taken":
    // Once Ray has the job, its submitter only prints the log, and the job can do without that.
    case "known":
      return running();
    case "unreachable":
      return waitingSince(status.jobStatusCheckFailureStartTime, `Ray's dashboard does not answer: ${report.message}`);
    case "lost":
      return lost(
        `Ray does not know job ${status.jobId} any more, as happens when its head restarts; it may have run in part`,
      );
    case "rejected":
      return failing({ reason: "SubmissionFailed", message: `Ray refused the job:\n${report.message}` });
    case "unknown":
      if (mode === "InteractiveMode") return waitingSince(status.lifecycle?.since, `Ray has no job ${status.jobId}`);
      if (!submitterEnd) return running(undefined, seen.submitterProblem ?? known);
      if (!submitterEnd.failed) return lost(`the submitter has ended, and Ray does not know job ${status.jobId}`);
      return failing({
        reason: "SubmissionFailed",
        message: `the submitter failed: ${seen.submitterProblem?.message ?? submitterEnd.message}`,
      });
  }
}

/** What becomes of `jobStatus` once the RayJob has ended. It never stays PENDING or RUNNING. */
export function afterEnd(status: RayJobStatus, { cluster, report }: Attempt, now: Date): RayJobStatus {
  if (report?.is === "known" && isFinal(report.info.status))
    return { ...status, ...fromRay(report.info, now), message: status.message };
  if (!status.jobStatus || isFinal(status.jobStatus)) return status;
  // STOPPED, as when Ray is asked in time. FAILED would set off the deletion rules that are for a program's own failure.
  if (!cluster || report?.is === "lost")
    return { ...status, jobStatus: "STOPPED", rayJobInfo: { ...status.rayJobInfo, endTime: timestamp(now) } };
  const cannotAsk = !status.dashboardURL || (report?.is === "unreachable" && stoppingUntil(status) <= now.getTime());
  return cannotAsk ? { ...status, jobStatus: undefined } : status;
}

export function isHeadLost({ head, cluster }: Attempt): boolean {
  return head ? isDead(head) || isDeleting(head) : Boolean(cluster?.status?.incarnations?.headgroup);
}

/** Only Ray's answer can show that this problem has cleared, so it stays until Ray has been asked. */
function storedProblem({ lifecycle }: RayJobStatus): Problem | undefined {
  const { reason, message = "" } = lifecycle ?? {};
  return reason === "JobStatusUnknown" ? { reason, message } : undefined;
}
